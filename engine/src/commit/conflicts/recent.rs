use crate::{
    base::{Key, Seq, key_hash},
    commit::encoded::EncodedBatch,
    format::row::{Kind, rows_in},
};

const SLOTS: usize = 1 << 13;
/// The table is given up after this many rows with no question, so that only transactions pay for it.
const MOST_UNASKED_ROWS: usize = SLOTS / 2;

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
        let knows_enough = *self.since.get_or_insert(last) <= since;
        knows_enough && keys.iter().all(|key| self.slots[slot(key)] <= since)
    }

    #[inline]
    pub fn add(&mut self, batch: &EncodedBatch, seq: Seq) {
        if self.since.is_none() {
            return;
        }
        self.unasked_rows += batch.operations();
        if self.unasked_rows > MOST_UNASKED_ROWS || batch.range_deletes() > 0 {
            return self.forget();
        }
        for row in rows_in(batch.rows()).filter(|row| row.kind != Kind::Commit) {
            self.slots[slot(row.key)] = seq;
        }
    }

    pub fn is_recording(&self) -> bool {
        self.since.is_some()
    }

    pub fn forget(&mut self) {
        self.since = None;
    }
}

fn slot(key: &[u8]) -> usize {
    key_hash(key) as usize % SLOTS
}
