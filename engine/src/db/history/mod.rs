//! Tables that keep their old values.
//!
//! Each commit to such a table also writes, to a table of its own, what it replaced. Those rows expire like
//! any others. The past is the present with the first later undo row of each key laid over it.

mod past;
mod recording;
mod revisions;
mod rows;

pub use past::PastTable;
pub use revisions::{Revision, Revisions};
pub(crate) use rows::commit_of;

use super::keyspace::Keyspace;
use crate::{
    base::{AsOf, Error, Result, TableId, Timestamp},
    io::Lane,
    version::{HistoryLength, ReadState},
};
use parking_lot::Mutex;
use rows::{Entry, Layout};
use std::{sync::Arc, time::Duration};

/// A thousand years. A longer stamp could saturate, and a shorter length could then not tell its rows apart.
const LONGEST_STAMP: Duration = Duration::from_secs(1000 * 365 * 86_400);

pub(super) struct History {
    id: TableId,
    layout: Layout,
    /// From a commit to its rows' deadline, whatever the length has become.
    stamped: Duration,
    /// The last commit admitted, once this opening has looked.
    last: Arc<Mutex<Option<Entry>>>,
}

impl History {
    pub fn new(id: TableId, stamped: Duration) -> Self {
        Self { id, layout: Layout::new(id), stamped: stamped.min(LONGEST_STAMP), last: Arc::default() }
    }

    pub fn id(&self) -> TableId {
        self.id
    }

    /// The latest deadline of its rows that have expired at `now`.
    fn cutoff(length: Option<HistoryLength>, now: Timestamp) -> Timestamp {
        length.map_or(now, |length| length.cutoff(now))
    }

    /// What `before` becomes if the length is changed to `wanted` now. What has expired stays so.
    pub fn changed(&self, before: Option<HistoryLength>, wanted: Duration, now: Timestamp) -> HistoryLength {
        HistoryLength {
            stamped: self.stamped,
            wanted,
            gone_through: Self::cutoff(before, now),
            changed_at: now,
        }
    }

    async fn last_entry(&self, (read_state, at): (&ReadState, AsOf), lane: &Lane) -> Result<Entry> {
        read_state
            .get(lane, self.layout.last_entry(), at)
            .await?
            .map_or(Ok(Entry::default()), |bytes| Entry::decode(&bytes))
    }
}

impl Keyspace {
    fn history(&self) -> Result<&History> {
        let none = || Error::invalid(format!("table {:?} keeps no history", self.name));
        self.history.as_ref().ok_or_else(none)
    }
}
