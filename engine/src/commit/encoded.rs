use crate::{
    base::{KeyRange, Seq, TableId, Timestamp},
    format::{
        Damage,
        row::{Kind, LARGE_VALUE, Row, check_group, rows_in},
    },
    memtable::{RANGE_TOMBSTONE_OVERHEAD, ROW_OVERHEAD},
};
use smallvec::SmallVec;
use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

/// Operations in the form that the log takes, with what admission needs to know of them.
#[derive(Clone, Default)]
pub(crate) struct EncodedBatch {
    rows: Vec<u8>,
    commits: u64,
    puts: usize,
    /// Those of the puts that have a deadline.
    expiring: usize,
    deletes: usize,
    range_deletes: usize,
    /// The bytes of the values that belong in blob files.
    large_bytes: usize,
    /// The tables that must exist, ascending.
    tables: SmallVec<[TableId; 2]>,
    dropped: Option<Box<DroppedTables>>,
    fillers: Vec<Filler>,
}

/// Tables that cease to exist with a commit.
#[derive(Clone)]
struct DroppedTables {
    ids: Vec<TableId>,
    /// Gets the commit's number before that is visible.
    dropped_at: Arc<AtomicU64>,
}

/// Fills in what the rows cannot say until the commit has its number. It runs in commit order.
pub(crate) type Filler = Arc<dyn Fn(&mut [u8], Seq) + Send + Sync>;

impl EncodedBatch {
    pub fn in_buffer(mut rows: Vec<u8>) -> Self {
        rows.clear();
        Self { rows, ..Self::default() }
    }

    #[inline]
    pub fn push(&mut self, kind: Kind, key: [&[u8]; 2], value: &[u8]) {
        Row::encode_parts(kind, key, [&[], value], &mut self.rows);
        self.count(kind);
        if kind == Kind::Put {
            self.count_value(value);
        }
    }

    /// Adds a put that may expire.
    #[inline]
    pub fn put(&mut self, key: [&[u8]; 2], value: &[u8], deadline: Option<Timestamp>) {
        let Some(deadline) = deadline else { return self.push(Kind::Put, key, value) };
        Row::encode_parts(Kind::Expiring, key, [&deadline.to_bytes(), value], &mut self.rows);
        self.count(Kind::Expiring);
        self.count_value(value);
    }

    #[inline]
    fn count_value(&mut self, value: &[u8]) {
        self.large_bytes += if value.len() >= LARGE_VALUE { value.len() } else { 0 };
    }

    /// Adds the operations of a batch that is made of nothing else.
    pub fn append(&mut self, other: &Self) {
        self.rows.extend(&other.rows);
        self.puts += other.puts;
        self.expiring += other.expiring;
        self.large_bytes += other.large_bytes;
        self.deletes += other.deletes;
        self.range_deletes += other.range_deletes;
        other.tables.iter().for_each(|&table| self.require_table(table));
    }

    pub fn rows(&self) -> &[u8] {
        &self.rows
    }

    pub fn into_rows(self) -> Vec<u8> {
        self.rows
    }

    pub fn fill_on_admission(&mut self, filler: Filler) {
        self.fillers.push(filler);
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
        self.allow_on_full_disk();
        self.dropped = Some(Box::new(DroppedTables { ids: tables, dropped_at }));
    }

    /// Has its puts admitted as deletes are, which may use the reserve.
    pub fn allow_on_full_disk(&mut self) {
        self.deletes += std::mem::take(&mut self.puts);
    }

    /// Ends the batch, unless it was read back whole.
    #[inline]
    pub(super) fn end(&mut self) {
        if self.commits == 0 {
            Row::COMMIT.encode(&mut self.rows);
            self.count(Kind::Commit);
        }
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
            Kind::RangeDelete => self.range_deletes += 1,
            Kind::Commit => self.commits += 1,
            Kind::Blob | Kind::ExpiringBlob | Kind::SnapshotRows => {
                unreachable!("a batch has its values in place")
            }
        }
    }

    /// Checks and adds a group that was read from the log, and names no values.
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

    #[inline]
    pub(super) fn operations(&self) -> usize {
        self.puts + self.deletes + self.range_deletes
    }

    /// The memory that it will take in memtables.
    #[inline]
    pub(super) fn charge(&self) -> usize {
        self.rows.len()
            + ROW_OVERHEAD * (self.puts + self.deletes)
            + RANGE_TOMBSTONE_OVERHEAD * self.range_deletes
    }

    pub(super) fn large_bytes(&self) -> usize {
        self.large_bytes
    }

    pub(super) fn has_puts(&self) -> bool {
        self.puts > 0
    }

    pub(super) fn has_deadlines(&self) -> bool {
        self.expiring > 0
    }

    pub(super) fn range_deletes(&self) -> usize {
        self.range_deletes
    }

    /// Whether admitting it takes no more than counting it.
    #[inline]
    pub(super) fn is_ordinary(&self) -> bool {
        self.range_deletes == 0 && self.large_bytes == 0 && self.dropped.is_none() && self.fillers.is_empty()
    }

    pub(super) fn has_fillers(&self) -> bool {
        !self.fillers.is_empty()
    }

    pub(super) fn tables(&self) -> &[TableId] {
        &self.tables
    }

    pub(super) fn dropped_tables(&self) -> &[TableId] {
        self.dropped.as_ref().map_or(&[], |dropped| &dropped.ids)
    }

    /// The keys of each operation.
    pub(super) fn written_ranges(&self) -> impl Iterator<Item = KeyRange> {
        rows_in(&self.rows).filter_map(|row| match row.kind {
            Kind::Commit => None,
            Kind::RangeDelete => Some(KeyRange::new(row.key, row.value)),
            _ => Some(KeyRange::of_key(row.key)),
        })
    }

    /// The batch has been given its number.
    #[inline]
    pub(super) fn note_seq(&mut self, seq: Seq) {
        if let Some(dropped) = &self.dropped {
            dropped.dropped_at.store(seq.into(), Relaxed);
        }
        self.fillers.iter().for_each(|fill| fill(&mut self.rows, seq));
    }

    pub(super) fn take_rows(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.rows)
    }
}
