use crate::base::{Key, KeyRange};
use xxhash_rust::xxh3::xxh3_64;

/// Key ranges, each with an id, as a treap in which a node knows how far the ranges below it reach.
/// Adding, removing and finding a range each take logarithmic time, however the ranges overlap.
pub(super) struct IntervalTree<Id> {
    root: Link<Id>,
    inserted: u64,
}

type Link<Id> = Option<Box<Node<Id>>>;

/// Ordered by the range's start and then the id, with the greatest priority at the top.
struct Node<Id> {
    range: KeyRange,
    id: Id,
    priority: u64,
    /// The greatest end in its subtree.
    reach: Key,
    left: Link<Id>,
    right: Link<Id>,
}

impl<Id> Default for IntervalTree<Id> {
    fn default() -> Self {
        Self { root: None, inserted: 0 }
    }
}

impl<Id: Copy + Ord> IntervalTree<Id> {
    /// No two ranges may have the same start and id.
    pub fn insert(&mut self, range: &KeyRange, id: Id) {
        self.inserted += 1;
        let priority = xxh3_64(&self.inserted.to_le_bytes());
        let node =
            Node { range: range.clone(), id, priority, reach: range.end.clone(), left: None, right: None };
        let (before, after) = split(self.root.take(), &|other| other.position() < (&range.start, id));
        self.root = join(join(before, Some(Box::new(node))), after);
    }

    pub fn remove(&mut self, range: &KeyRange, id: Id) {
        let (before, rest) = split(self.root.take(), &|node| node.position() < (&range.start, id));
        let (removed, after) = split(rest, &|node| node.position() <= (&range.start, id));
        assert!(removed.is_some(), "only a range that was inserted is removed");
        self.root = join(before, after);
    }

    /// Adds to `found` the id of each range that overlaps `range`.
    pub fn find(&self, range: &KeyRange, found: &mut impl Extend<Id>) {
        find(&self.root, range, found);
    }
}

impl<Id: Copy> Node<Id> {
    fn position(&self) -> (&Key, Id) {
        (&self.range.start, self.id)
    }

    fn with_reach_updated(mut self: Box<Self>) -> Link<Id> {
        let below = [&self.left, &self.right].into_iter().flatten().map(|child| &child.reach);
        let reach = below.fold(&self.range.end, Ord::max);
        if *reach != self.reach {
            self.reach = reach.clone();
        }
        Some(self)
    }
}

/// The nodes that `is_before`, and the rest.
fn split<Id: Copy>(tree: Link<Id>, is_before: &impl Fn(&Node<Id>) -> bool) -> (Link<Id>, Link<Id>) {
    let Some(mut node) = tree else { return (None, None) };
    if is_before(&node) {
        let (before, after) = split(node.right.take(), is_before);
        node.right = before;
        (node.with_reach_updated(), after)
    } else {
        let (before, after) = split(node.left.take(), is_before);
        node.left = after;
        (before, node.with_reach_updated())
    }
}

fn join<Id: Copy>(before: Link<Id>, after: Link<Id>) -> Link<Id> {
    match (before, after) {
        (None, only) | (only, None) => only,
        (Some(mut before), Some(after)) if before.priority > after.priority => {
            before.right = join(before.right.take(), Some(after));
            before.with_reach_updated()
        }
        (before, Some(mut after)) => {
            after.left = join(before, after.left.take());
            after.with_reach_updated()
        }
    }
}

fn find<Id: Copy>(tree: &Link<Id>, range: &KeyRange, found: &mut impl Extend<Id>) {
    let Some(node) = tree.as_ref().filter(|node| range.start < node.reach) else { return };
    find(&node.left, range, found);
    if node.range.start < range.end {
        found.extend(node.range.overlaps(range).then_some(node.id));
        find(&node.right, range, found);
    }
}
