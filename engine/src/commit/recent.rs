use super::EncodedBatch;
use crate::{
    base::{Key, Seq, key_hash},
    format::row::{Kind, rows_in},
};

const SLOTS: usize = 1 << 13;
/// The table is given up after this many rows with no question, so that only transactions pay for it.
const UNASKED_ROWS: usize = SLOTS / 2;

/// The last commit to each hash of a key. It shows that most transactions have no conflict without a look at
/// the memtables, whose inserts can then wait until the log is being written.
#[derive(Default)]
pub(super) struct RecentWrites {
    slots: Vec<Seq>,
    /// It knows of every commit after this one.
    since: Option<Seq>,
    unasked_rows: usize,
}

impl RecentWrites {
    /// Whether no commit after `since` can have changed these keys. The last commit is `last`.
    pub fn rule_out(&mut self, keys: &[Key], since: Seq, last: Seq) -> bool {
        self.slots.resize(SLOTS, Seq::default());
        self.unasked_rows = 0;
        *self.since.get_or_insert(last) <= since && keys.iter().all(|key| self.slots[slot(key)] <= since)
    }

    #[inline]
    pub fn add(&mut self, encoded: &EncodedBatch, seq: Seq) {
        self.unasked_rows += encoded.operations();
        if self.since.is_none() || self.unasked_rows > UNASKED_ROWS || encoded.range_tombstones > 0 {
            return self.forget();
        }
        for row in rows_in(&encoded.rows).filter(|row| row.kind != Kind::Commit) {
            self.slots[slot(row.key)] = seq;
        }
    }

    #[inline]
    pub fn forget(&mut self) {
        self.since = None;
    }
}

fn slot(key: &[u8]) -> usize {
    key_hash(key) as usize % SLOTS
}
