//! The hidden table in which a table with history keeps what its commits replaced.

use super::history_rows::{Entry, Layout};
use crate::{
    base::{AsOf, Result, Seq, TableId, Timestamp},
    io::Lane,
    version::{HistoryLength, ReadState},
};
use parking_lot::Mutex;
use std::{sync::Arc, time::Duration};

/// A thousand years. A deadline further off could saturate, and a shorter length could then not tell its rows apart.
const LONGEST_ROW_LIFETIME: Duration = Duration::from_secs(1000 * 365 * 86_400);

pub(super) struct HistoryTable {
    id: TableId,
    layout: Layout,
    /// From a commit to its rows' deadline, whatever the length has become.
    row_lifetime: Duration,
    /// The last commit admitted, once this opening has looked.
    last: Arc<Mutex<Option<Entry>>>,
}

impl HistoryTable {
    pub fn new(id: TableId, row_lifetime: Duration) -> Self {
        Self {
            id,
            layout: Layout::new(id),
            row_lifetime: row_lifetime.min(LONGEST_ROW_LIFETIME),
            last: Arc::default(),
        }
    }

    pub fn id(&self) -> TableId {
        self.id
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The latest deadline of its rows that have expired at `now`.
    pub fn cutoff(length: Option<HistoryLength>, now: Timestamp) -> Timestamp {
        length.map_or(now, |length| length.cutoff(now))
    }

    /// What `before` becomes if the length is changed to `wanted` now. What has expired stays so.
    pub fn changed(&self, before: Option<HistoryLength>, wanted: Duration, now: Timestamp) -> HistoryLength {
        HistoryLength {
            row_lifetime: self.row_lifetime,
            wanted,
            gone_through: Self::cutoff(before, now),
            changed_at: now,
        }
    }

    /// The entry of the last commit that a reader at `at` sees.
    pub async fn stored_entry(&self, read_state: &ReadState, at: AsOf, lane: &Lane) -> Result<Entry> {
        match read_state.get(lane, self.layout.last_entry(), at).await? {
            Some(bytes) => Entry::decode(&bytes),
            None => Ok(Entry::default()),
        }
    }

    /// The source of its entries. Until this opening has admitted one, the stored entry is the last.
    pub async fn entries(&self, read_state: &ReadState, at: AsOf, lane: &Lane) -> Result<Entries> {
        if self.last.lock().is_none() {
            let stored = self.stored_entry(read_state, at, lane).await?;
            self.last.lock().get_or_insert(stored);
        }
        Ok(Entries { last: self.last.clone(), row_lifetime: self.row_lifetime, clock: lane.clone() })
    }
}

/// Gives each commit to the table its entry, as it is admitted.
pub(super) struct Entries {
    last: Arc<Mutex<Option<Entry>>>,
    row_lifetime: Duration,
    clock: Lane,
}

impl Entries {
    /// Returns the entry before, and the new one.
    pub fn admit(&self, seq: Seq) -> (Entry, Entry) {
        let mut last = self.last.lock();
        let before = last.unwrap_or_default();
        let time = self.clock.timeline().now().max(before.time);
        let deadline = time.plus(self.row_lifetime).max(before.deadline);
        (before, *last.insert(Entry { seq, time, deadline }))
    }
}
