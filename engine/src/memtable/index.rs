//! A memtable: a B+ tree from each key to its entries, with one writer and lock-free readers.
//!
//! A full node is split into two new ones and itself left as it was. A reader that is still in it finds
//! every row that was visible when the read began, so readers never wait and never start over.

use super::{
    SpareArena,
    arena::{Allocator, Arena, Entry, WriteOrder},
    node::{EntryId, Keys, NodeId, SLOTS, Step},
};
use crate::{
    base::{Direction, KeyRange, Result, common_prefix, head, sync::AtomicU32},
    format::row::Row,
};
use arrayvec::ArrayVec;
use smallvec::SmallVec;
use std::sync::{
    Arc,
    atomic::Ordering::{Acquire, Release},
};

/// How many rows go down the tree together, so that their cache misses overlap.
const ROWS_TOGETHER: usize = 16;

pub(crate) struct Memtable {
    pub(super) arena: Arena,
    /// Always a branch.
    root: AtomicU32,
}

/// One key of a node that is being split, and in a branch the child to its right.
#[derive(Clone, Copy)]
struct Item {
    head: u64,
    entry: EntryId,
    child: Option<NodeId>,
}

struct Halves {
    left: NodeId,
    fence: EntryId,
    right: NodeId,
}

impl Memtable {
    /// Can grow to hold rows that come to `capacity` bytes, each counted with [`super::ROW_OVERHEAD`].
    pub fn new(capacity: usize, spare: &Arc<SpareArena>) -> Result<Self> {
        let arena = Arena::new(capacity, spare)?;
        let mut allocator = arena.allocator();
        let (leaf, root) = (allocator.node(0, 0), allocator.node(1, 0));
        drop(allocator);
        arena.branch(root).expect("its height is one").set_child(0, leaf);
        Ok(Self { arena, root: AtomicU32::new(root.0) })
    }

    /// Gets the memory for `more` bytes of rows, counted likewise. Inserting cannot fail, so this comes first.
    pub fn secure(&self, more: usize) -> Result<()> {
        self.arena.secure(more)
    }

    pub(super) fn root(&self) -> NodeId {
        NodeId(self.root.load(Acquire))
    }

    /// The memory in use.
    pub fn size(&self) -> usize {
        self.arena.used()
    }

    /// Cuts the key space into at most `pieces` that hold about as many keys each. Needs the writer to
    /// have finished.
    pub fn even_ranges(&self, pieces: usize) -> Vec<KeyRange> {
        // The nodes of one level, each with the key at which it begins.
        let mut level = vec![(&[][..], self.root())];
        while level.len() < 16 * pieces && self.arena.branch(level[0].1).is_some() {
            let branches = level.iter().filter_map(|&(start, id)| Some((start, self.arena.branch(id)?)));
            let children = branches.flat_map(|(start, branch)| {
                let order = branch.node.order();
                let key = move |rank| self.arena.key(branch.node.entry(order.slot(rank)));
                (0..=order.len())
                    .map(move |at| (at.checked_sub(1).map_or(start, key), branch.child(order, at)))
            });
            level = children.collect();
        }
        let starts = (0..pieces).map(|piece| level[piece * level.len() / pieces].0);
        let bounds: Vec<&[u8]> = starts.chain([KeyRange::END]).collect();
        bounds
            .windows(2)
            .map(|ends| KeyRange::new(ends[0], ends[1]))
            .filter(|range| !range.is_empty())
            .collect()
    }

    /// The newest entry of `key`.
    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<Entry<'_>> {
        let mut id = self.root();
        while let Some(branch) = self.arena.branch(id) {
            id = branch.step(key, Direction::Forward, &self.arena).child;
            self.arena.prefetch_node(id);
        }
        let leaf = self.arena.node(id);
        let order = leaf.order();
        let spot = leaf.search(order, key, &self.arena);
        spot.is_present.then(|| self.arena.entry(leaf.entry(order.slot(spot.rank))))
    }

    /// Adds puts and deletes, whose orders ascend from one call to the next.
    pub fn insert<'a>(&self, mut rows: impl Iterator<Item = (Row<'a>, WriteOrder)>) {
        let mut allocator = self.arena.allocator();
        loop {
            let root = self.root();
            let mut together: ArrayVec<_, ROWS_TOGETHER> =
                rows.by_ref().take(ROWS_TOGETHER).map(|row| (row, root)).collect();
            if together.is_empty() {
                return;
            }
            if together.is_full() && together.is_sorted_by_key(|((row, _), _)| row.key) {
                self.insert_ascending(&mut allocator, together.into_iter().map(|(row, _)| row));
                continue;
            }
            for _ in 0..self.arena.node(root).height() {
                for ((row, _), id) in &mut together {
                    let branch = self.arena.branch(*id).expect("all leaves are at one depth");
                    *id = branch.step(row.key, Direction::Forward, &self.arena).child;
                    self.arena.prefetch_node(*id);
                }
            }
            for ((row, written_at), leaf) in together {
                // Only full leaves are ever replaced, so one with room is still the right one.
                if self.arena.node(leaf).order().len() < SLOTS {
                    self.put_in_leaf(&mut allocator, leaf, row, written_at);
                } else {
                    self.put_from_root(&mut allocator, row, written_at);
                }
            }
        }
    }

    /// Each row is likely to go in the leaf of the one before, which saves going down the tree.
    fn insert_ascending<'a>(
        &self,
        allocator: &mut Allocator<'_>,
        rows: impl Iterator<Item = (Row<'a>, WriteOrder)>,
    ) {
        let mut last: Option<(NodeId, Option<EntryId>)> = None;
        for (row, written_at) in rows {
            let takes_row = |&(leaf, end): &(NodeId, Option<EntryId>)| {
                self.arena.node(leaf).order().len() < SLOTS
                    && end.is_none_or(|end| row.key < self.arena.key(end))
            };
            match last.filter(takes_row) {
                Some((leaf, _)) if self.append(allocator, leaf, row, written_at) => {}
                Some((leaf, _)) => _ = self.put_in_leaf(allocator, leaf, row, written_at),
                None => last = Some(self.put_from_root(allocator, row, written_at)),
            }
        }
    }

    /// Adds a row to a leaf with room, if it belongs last there.
    #[inline]
    fn append(
        &self,
        allocator: &mut Allocator<'_>,
        leaf: NodeId,
        row: Row<'_>,
        written_at: WriteOrder,
    ) -> bool {
        let leaf = self.arena.node(leaf);
        let order = leaf.order();
        let last = order.len().checked_sub(1).map(|rank| self.arena.key(leaf.entry(order.slot(rank))));
        let is_last = last < Some(row.key);
        if is_last {
            leaf.insert(
                order.len(),
                head(row.key, leaf.skip()),
                allocator.entry(row, written_at, EntryId::default()),
            );
        }
        is_last
    }

    /// Returns the new entry and its rank if the leaf has no room for them.
    #[inline]
    fn put_in_leaf(
        &self,
        allocator: &mut Allocator<'_>,
        leaf: NodeId,
        row: Row<'_>,
        written_at: WriteOrder,
    ) -> Option<(usize, EntryId)> {
        let leaf = self.arena.node(leaf);
        let order = leaf.order();
        let spot = leaf.search(order, row.key, &self.arena);
        if spot.is_present {
            let slot = order.slot(spot.rank);
            leaf.replace_entry(slot, allocator.entry(row, written_at, leaf.entry(slot)));
            return None;
        }
        let entry = allocator.entry(row, written_at, EntryId::default());
        if order.len() == SLOTS {
            return Some((spot.rank, entry));
        }
        leaf.insert(spot.rank, head(row.key, leaf.skip()), entry);
        None
    }

    /// Returns the leaf that the row went in, and the key at which that ends.
    fn put_from_root(
        &self,
        allocator: &mut Allocator<'_>,
        row: Row<'_>,
        written_at: WriteOrder,
    ) -> (NodeId, Option<EntryId>) {
        let arena = &self.arena;
        // Each branch on the way down, with the step taken and the fences of the child it led to.
        let mut path = SmallVec::<[(NodeId, Step, [Option<EntryId>; 2]); 8]>::new();
        let (mut id, mut fences) = (self.root(), [None; 2]);
        while let Some(branch) = arena.branch(id) {
            let step = branch.step(row.key, Direction::Forward, arena);
            let [low, high] = branch.fences(step);
            fences = [low.or(fences[0]), high.or(fences[1])];
            path.push((id, step, fences));
            id = step.child;
        }
        let mut leaf = (id, fences[1]);
        let Some((rank, entry)) = self.put_in_leaf(allocator, id, row, written_at) else { return leaf };
        let mut halves = self.split(allocator, id, fences, rank, entry, None);
        leaf = if row.key < arena.key(halves.fence) {
            (halves.left, Some(halves.fence))
        } else {
            (halves.right, leaf.1)
        };
        while let Some((id, step, _)) = path.pop() {
            if step.order.len() < SLOTS {
                self.link(id, step.position, halves);
                return leaf;
            }
            let fences = path.last().map_or([None; 2], |&(.., fences)| fences);
            halves = self.split(allocator, id, fences, step.position, halves.fence, Some(halves));
        }
        let root = allocator.node(arena.node(halves.left).height() + 1, 0);
        self.link(root, 0, halves);
        self.root.store(root.0, Release);
        leaf
    }

    /// Puts two halves in the place of a branch's child.
    fn link(&self, branch: NodeId, position: usize, halves: Halves) {
        let branch = self.arena.branch(branch).expect("a parent is a branch");
        let head = head(self.arena.key(halves.fence), branch.node.skip());
        // The right half goes first: until the left is swapped in, the old child still answers for it.
        branch.insert(position, head, halves.fence, halves.right);
        branch.set_child(position, halves.left);
    }

    /// Makes two nodes of a full one and a further key. In a branch, that key divides `below`.
    fn split(
        &self,
        allocator: &mut Allocator<'_>,
        id: NodeId,
        [low, high]: [Option<EntryId>; 2],
        rank: usize,
        entry: EntryId,
        below: Option<Halves>,
    ) -> Halves {
        let (node, branch) = (self.arena.node(id), self.arena.branch(id));
        let order = node.order();
        let child = |position| match &below {
            Some(halves) if position == rank => Some(halves.left),
            _ => branch.map(|branch| branch.child(order, position)),
        };
        let item = |at| Item {
            head: node.head(order.slot(at)),
            entry: node.entry(order.slot(at)),
            child: child(at + 1),
        };
        let mut items: ArrayVec<Item, { SLOTS + 1 }> = (0..SLOTS).map(item).collect();
        let head = head(self.arena.key(entry), node.skip());
        items.insert(rank, Item { head, entry, child: below.as_ref().map(|halves| halves.right) });

        // Ascending keys never come back to the left half, so it may as well be full.
        let middle = if rank == SLOTS && high.is_none() { SLOTS } else { items.len() / 2 };
        let fence = items[middle];
        self.arena.prefetch_entry(fence.entry, 64);
        let right_items = &items[middle + usize::from(branch.is_some())..];
        Halves {
            left: self.build(allocator, id, [low, Some(fence.entry)], child(0), &items[..middle]),
            fence: fence.entry,
            right: self.build(allocator, id, [Some(fence.entry), high], fence.child, right_items),
        }
    }

    fn build(
        &self,
        allocator: &mut Allocator<'_>,
        like: NodeId,
        fences: [Option<EntryId>; 2],
        first_child: Option<NodeId>,
        items: &[Item],
    ) -> NodeId {
        let (arena, like) = (&self.arena, self.arena.node(like));
        // New heads cost a cache miss for each key, so they wait until the old ones barely differ.
        let is_blunt =
            items.first().zip(items.last()).is_some_and(|(first, last)| (first.head ^ last.head) >> 24 == 0);
        let skip = match fences {
            [Some(low), Some(high)] if is_blunt => {
                items.iter().for_each(|item| arena.prefetch_entry(item.entry, 64));
                common_prefix(arena.key(low), arena.key(high))
            }
            _ => like.skip(),
        };
        let id = allocator.node(like.height(), skip);
        let (node, branch) = (arena.node(id), arena.branch(id));
        if let Some((branch, child)) = branch.zip(first_child) {
            branch.set_child(0, child);
        }
        for (rank, item) in items.iter().enumerate() {
            let head =
                if node.skip() == like.skip() { item.head } else { head(arena.key(item.entry), node.skip()) };
            match branch.zip(item.child) {
                Some((branch, child)) => branch.insert(rank, head, item.entry, child),
                None => node.insert(rank, head, item.entry),
            }
        }
        id
    }
}
