use super::{
    Entry, Memtable,
    node::{EntryId, Keys, NodeId, SLOTS},
};
use crate::base::{Direction, KeyRange};
use arrayvec::ArrayVec;
use std::sync::Arc;

/// How much of an entry is fetched ahead: the whole of a typical one.
const PREFETCHED_BYTES: usize = 192;

/// Visits the keys of a range in one direction. It finds every key that was there when it was made.
pub(crate) struct MemtableCursor {
    memtable: Arc<Memtable>,
    range: KeyRange,
    direction: Direction,
    /// What is left of the current leaf, and of its siblings. The next is last in both.
    entries: ArrayVec<EntryId, SLOTS>,
    leaves: ArrayVec<NodeId, { SLOTS + 1 }>,
    /// The key at which those siblings end, unless they are the last.
    resume: Option<EntryId>,
    passed: Option<EntryId>,
}

/// How a cursor came to a leaf.
#[derive(Clone, Copy)]
enum Arrival {
    FromSibling,
    /// By a search, so the leaf may hold keys that are behind the one sought.
    FromRoot {
        fence: Option<EntryId>,
    },
}

impl MemtableCursor {
    pub fn new(memtable: Arc<Memtable>, range: KeyRange, direction: Direction) -> Self {
        let (entries, leaves) = (ArrayVec::new(), ArrayVec::new());
        let mut cursor = Self { memtable, range, direction, entries, leaves, resume: None, passed: None };
        cursor.descend(None);
        cursor.find_entry();
        cursor
    }

    /// The newest entry of the current key.
    #[inline]
    pub fn entry(&self) -> Option<Entry<'_>> {
        self.entries.last().map(|&id| self.memtable.arena.entry(id))
    }

    #[inline]
    pub fn advance(&mut self) {
        self.passed = self.entries.pop();
        self.find_entry();
    }

    /// Passes over the keys up to `edge`, which is not behind the current one.
    pub fn skip_to(&mut self, edge: &[u8]) {
        self.range.skip_to(edge, self.direction);
        self.descend(None);
        self.find_entry();
    }

    /// Goes on to a leaf that has an entry left, and ends the cursor if that is out of range.
    #[inline]
    fn find_entry(&mut self) {
        while self.entries.is_empty() {
            match (self.leaves.pop(), self.resume) {
                (Some(leaf), _) => self.enter(leaf, Arrival::FromSibling),
                (None, Some(fence)) => self.descend(Some(fence)),
                (None, None) => return,
            }
        }
        let in_range = self.entry().is_some_and(|entry| match self.direction {
            Direction::Forward => *entry.row.key < *self.range.end,
            Direction::Backward => *entry.row.key >= *self.range.start,
        });
        if !in_range {
            self.entries.clear();
            self.leaves.clear();
            self.resume = None;
        }
    }

    /// Goes to the leaf in which a scan from `fence`, or else from the range's edge, begins.
    fn descend(&mut self, fence: Option<EntryId>) {
        let (arena, direction) = (&self.memtable.arena, self.direction);
        let key = fence.map_or(self.range.edge(direction), |fence| arena.key(fence));
        let mut id = self.memtable.root();
        self.resume = None;
        while let Some(branch) = arena.branch(id) {
            let step = branch.step(key, direction, arena);
            if branch.node.height() > 1 {
                self.resume =
                    branch.fences(step)[usize::from(direction == Direction::Forward)].or(self.resume);
            } else {
                let sibling = |position| branch.child(step.order, position);
                self.leaves = match direction {
                    Direction::Forward => (step.position + 1..=step.order.len()).rev().map(sibling).collect(),
                    Direction::Backward => (0..step.position).map(sibling).collect(),
                };
                // As in `step`: a sibling may have been split under us.
                if branch.node.order() != step.order {
                    continue;
                }
            }
            id = step.child;
        }
        self.leaves.iter().rev().take(2).for_each(|&leaf| arena.prefetch_node(leaf));
        self.enter(id, Arrival::FromRoot { fence });
    }

    /// The key of `fence`, or else the range's edge.
    fn sought_key(&self, fence: Option<EntryId>) -> &[u8] {
        fence.map_or(self.range.edge(self.direction), |fence| self.memtable.arena.key(fence))
    }

    fn enter(&mut self, leaf: NodeId, arrival: Arrival) {
        let arena = &self.memtable.arena;
        let leaf = arena.node(leaf);
        let order = leaf.order();
        let rank = match arrival {
            Arrival::FromSibling => None,
            Arrival::FromRoot { fence } => Some(leaf.search(order, self.sought_key(fence), arena).rank),
        };
        let entry = |rank| leaf.entry(order.slot(rank));
        self.entries = match self.direction {
            Direction::Forward => (rank.unwrap_or(0)..order.len()).rev().map(entry).collect(),
            Direction::Backward => (0..rank.unwrap_or(order.len())).map(entry).collect(),
        };
        // In the middle of a split, the old node and its new right half are both in the tree.
        if let Some(passed) = self.passed.map(|passed| arena.key(passed)) {
            let is_behind = |&id: &EntryId| match self.direction {
                Direction::Forward => arena.key(id) <= passed,
                Direction::Backward => arena.key(id) >= passed,
            };
            while self.entries.last().is_some_and(is_behind) {
                self.entries.pop();
            }
        }
        // Entries lie in arrival order, so each is a cache miss. They are fetched a leaf ahead.
        if let Arrival::FromRoot { .. } = arrival {
            self.entries.iter().rev().for_each(|&entry| arena.prefetch_entry(entry, PREFETCHED_BYTES));
        }
        let mut ahead = self.leaves.iter().rev();
        if let Some(next) = ahead.next().map(|&next| arena.node(next)) {
            (0..next.order().len()).for_each(|slot| arena.prefetch_entry(next.entry(slot), PREFETCHED_BYTES));
        }
        ahead.take(2).for_each(|&leaf| arena.prefetch_node(leaf));
    }
}
