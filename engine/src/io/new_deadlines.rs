use crate::base::Timestamp;
use std::collections::{BTreeMap, btree_map::Entry};

const SPAN_MICROS: i128 = 10_000_000;
/// Past this, every deadline counts as new.
const MOST_SPANS: usize = 1 << 14;

/// The deadlines that have been given since a step of the clock. A row does not say when it was written,
/// so this tells them from older ones, unless one of those falls within seconds of a new one on each side.
#[derive(Default)]
pub(super) struct NewDeadlines {
    /// The first and the last in each span of time.
    spans: BTreeMap<i128, (Timestamp, Timestamp)>,
}

impl NewDeadlines {
    pub fn add(&mut self, deadline: Timestamp) {
        let has_room = self.spans.len() < MOST_SPANS;
        match self.spans.entry(deadline.micros() / SPAN_MICROS) {
            Entry::Occupied(span) => {
                let (first, last) = span.into_mut();
                (*first, *last) = (deadline.min(*first), deadline.max(*last));
            }
            Entry::Vacant(span) if has_room => _ = span.insert((deadline, deadline)),
            Entry::Vacant(_) => {}
        }
    }

    pub fn contains(&self, deadline: Timestamp) -> bool {
        let span = self.spans.get(&(deadline.micros() / SPAN_MICROS));
        self.spans.len() == MOST_SPANS
            || span.is_some_and(|&(first, last)| (first..=last).contains(&deadline))
    }
}
