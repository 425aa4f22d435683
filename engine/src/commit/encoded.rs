use crate::{
    base::{KeyRange, Seq, TableId, Timestamp},
    format::{
        Damage,
        row::{Kind, Row, check_group},
    },
    memtable::{RANGE_TOMBSTONE_OVERHEAD, ROW_OVERHEAD},
};
use smallvec::SmallVec;
use std::sync::{Arc, atomic::AtomicU64};

/// Operations in the form that the log takes, with what admission needs to know of them.
#[derive(Clone, Default)]
pub(crate) struct EncodedBatch {
    pub(super) rows: Vec<u8>,
    pub(super) commits: u64,
    pub(super) puts: usize,
    /// Those of the puts that have a deadline.
    pub(super) expiring: usize,
    pub(super) deletes: usize,
    pub(super) range_tombstones: usize,
    /// The tables that must exist, ascending.
    pub(super) tables: SmallVec<[TableId; 2]>,
    /// The tables that cease to exist with this commit, and where to note its number before it is visible.
    pub(super) dropped: Option<Box<(Vec<TableId>, Arc<AtomicU64>)>>,
    pub(super) stamps: Vec<Stamp>,
}

/// Fills in what the rows cannot say until the commit has its number. It runs in commit order.
pub(crate) type Stamp = Arc<dyn Fn(&mut [u8], Seq) + Send + Sync>;

impl EncodedBatch {
    pub fn in_buffer(mut rows: Vec<u8>) -> Self {
        rows.clear();
        Self { rows, ..Self::default() }
    }

    #[inline]
    pub fn push(&mut self, kind: Kind, key: [&[u8]; 2], value: &[u8]) {
        Row::encode_parts(kind, key, [&[], value], &mut self.rows);
        self.count(kind);
    }

    /// Adds a put that may expire.
    #[inline]
    pub fn put(&mut self, key: [&[u8]; 2], value: &[u8], deadline: Option<Timestamp>) {
        let Some(deadline) = deadline else { return self.push(Kind::Put, key, value) };
        Row::encode_parts(Kind::Expiring, key, [&deadline.to_bytes(), value], &mut self.rows);
        self.count(Kind::Expiring);
    }

    /// Adds the operations of a batch that is made of nothing else.
    pub fn append(&mut self, other: &Self) {
        self.rows.extend(&other.rows);
        self.puts += other.puts;
        self.expiring += other.expiring;
        self.deletes += other.deletes;
        self.range_tombstones += other.range_tombstones;
        other.tables.iter().for_each(|&table| self.require_table(table));
    }

    pub fn rows(&self) -> &[u8] {
        &self.rows
    }

    pub fn into_rows(self) -> Vec<u8> {
        self.rows
    }

    pub fn add_stamp(&mut self, stamp: Stamp) {
        self.stamps.push(stamp);
    }

    pub fn delete_range(&mut self, range: &KeyRange) {
        if !range.is_empty() {
            self.push(Kind::RangeDelete, [&[], &range.start], &range.end);
        }
    }

    #[inline]
    pub fn require_table(&mut self, table: TableId) {
        if let Err(at) = self.tables.binary_search(&table) {
            self.tables.insert(at, table);
        }
    }

    pub fn drop_tables(&mut self, tables: Vec<TableId>, dropped_at: Arc<AtomicU64>) {
        tables.iter().for_each(|table| self.delete_range(&table.range()));
        // The note that it leaves for the change feed must not get it refused on a full disk.
        self.deletes += std::mem::take(&mut self.puts);
        self.dropped = Some(Box::new((tables, dropped_at)));
    }

    /// Ends the batch.
    #[inline]
    pub(super) fn seal(&mut self) {
        Row::COMMIT.encode(&mut self.rows);
        self.count(Kind::Commit);
    }

    #[inline]
    fn count(&mut self, kind: Kind) {
        match kind {
            Kind::Put => self.puts += 1,
            Kind::Expiring => {
                self.puts += 1;
                self.expiring += 1;
            }
            Kind::Delete => self.deletes += 1,
            Kind::RangeDelete => self.range_tombstones += 1,
            _ => self.commits += 1,
        }
    }

    /// Checks and adds a group that was read from the log.
    pub fn extend_from_log(&mut self, group: Vec<u8>) -> Result<(), Damage> {
        check_group(&group, |kind| self.count(kind))?;
        if self.rows.is_empty() {
            self.rows = group
        } else {
            self.rows.extend(group)
        }
        Ok(())
    }

    pub fn commits(&self) -> u64 {
        self.commits
    }

    pub(super) fn operations(&self) -> usize {
        self.puts + self.deletes + self.range_tombstones
    }

    /// The memory that it will take in memtables.
    pub(super) fn charge(&self) -> usize {
        self.rows.len()
            + ROW_OVERHEAD * (self.puts + self.deletes)
            + RANGE_TOMBSTONE_OVERHEAD * self.range_tombstones
    }
}
