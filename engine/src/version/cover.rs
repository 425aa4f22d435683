//! What the range tombstones of a read state hide of each source of a scan.

use super::{Layer, ReadState};
use crate::{
    base::{Direction, KeyRange, Seq},
    memtable::WriteOrder,
};

/// The part of a read state that holds some rows or range tombstones.
#[derive(Clone, Copy)]
pub(super) enum Holder {
    /// By position, newest first.
    Generation(usize),
    /// By height in the vnode, oldest first.
    Layer(usize),
}

/// How range tombstones affect one source, in `span`.
pub(super) enum Cover {
    /// A tombstone that is newer than the source hides all of it.
    Hidden { span: KeyRange, by: Holder },
    /// None does, but a memtable's own generation hides the entries from before `deleted`.
    Clear { span: KeyRange, deleted: Option<WriteOrder> },
}

/// The range tombstones that one reader sees in one vnode.
pub(super) struct Tombstones<'a> {
    pub read_state: &'a ReadState,
    pub vnode: usize,
    pub seq: Seq,
}

impl Tombstones<'_> {
    fn layers(&self) -> &[Layer] {
        &self.read_state.version.vnodes[self.vnode].layers
    }

    pub fn are_absent(&self) -> bool {
        self.read_state.generations.iter().all(|generation| generation.range_tombstones().is_empty())
            && self.read_state.version.snapshot_tombstones().is_none()
            && self.layers().iter().all(|layer| layer.deleted().is_none())
    }

    /// The cover of the first keys that a scan of `rest` meets in a source, as far as it stays the same.
    pub fn cover(&self, source: Holder, rest: &KeyRange, direction: Direction) -> Cover {
        let ReadState { generations, version, .. } = self.read_state;
        let mut clear = rest.clone();
        // Each set is asked about all of `rest`, so that small tombstones do not cut a large one short.
        let mut ask = |by: Holder, narrow: &dyn Fn(&mut KeyRange) -> bool| {
            let mut span = rest.clone();
            if narrow(&mut span) {
                return Some(Cover::Hidden { span, by });
            }
            clear.raise_start(&span.start);
            clear.lower_end(&span.end);
            None
        };

        // Oldest first, because flushed tombstones that touch have been joined, and so reach further.
        if let Holder::Layer(height) = source {
            for (above, layer) in self.layers().iter().enumerate().skip(height + 1) {
                if let Some(deleted) = layer.deleted()
                    && let Some(hidden) = ask(Holder::Layer(above), &|span| deleted.narrow(span, direction))
                {
                    return hidden;
                }
            }
            if let Some(tombstones) = version.snapshot_tombstones()
                && self.layers()[height].last_commit < version.flushed
                && let Some(hidden) =
                    ask(source, &|span| tombstones.narrow(span, direction, self.seq).is_some())
            {
                return hidden;
            }
        }
        let newer_generations = match source {
            Holder::Generation(own) => own,
            Holder::Layer(_) => generations.len(),
        };
        for newer in (0..newer_generations).rev() {
            let tombstones = generations[newer].range_tombstones();
            let narrow = |span: &mut KeyRange| tombstones.narrow(span, direction, self.seq).is_some();
            if let Some(hidden) = ask(Holder::Generation(newer), &narrow) {
                return hidden;
            }
        }
        let deleted = match source {
            Holder::Generation(own) => {
                generations[own].range_tombstones().narrow(&mut clear, direction, self.seq)
            }
            Holder::Layer(_) => None,
        };
        debug_assert!(!clear.is_empty() && clear.edge(direction) == rest.edge(direction));
        Cover::Clear { span: clear, deleted }
    }
}
