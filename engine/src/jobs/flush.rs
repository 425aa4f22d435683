use super::pause::ROWS_PER_YIELD;
use crate::{
    base::{Direction, KeyRange, Result, Seq},
    format::row::{Kind, Row},
    io::Lane,
    memtable::{Entry, Generation, MemtableCursor, ROW_OVERHEAD},
    ring::ShardId,
    run::{RunWriter, Store, StoredValues},
    version::{Flushed, RangeSet, Slice},
};
use smallvec::SmallVec;
use std::sync::Arc;

/// No memtable is shared out in pieces smaller than this fraction of a full generation.
const MOST_SHARES: usize = 8;
/// A flush tells of its progress this often in a full generation.
const PROGRESS_REPORTS: usize = 128;

/// What readers see of one key, newest first, each with the oldest reader that sees it.
type SnapshotRows<'a> = SmallVec<[(Seq, Row<'a>); 1]>;

/// Writes a generation's memtables as runs: one for each shard, which its vnodes share by range.
pub(crate) struct FlushJob {
    pub store: Arc<Store>,
    pub generation: Arc<Generation>,
    /// Those of its large values that are in blob files already.
    pub values: Arc<StoredValues>,
    /// The generation's last commit, then each snapshot inside the generation, newest first.
    pub readers: Vec<Seq>,
    pub sample_spacing: u64,
    /// Ranges that later generations have deleted for every reader. Their rows are left out.
    pub deleted_later: RangeSet,
    /// Into how many runs each share of the work is cut. Vnodes that share a run can free it only together.
    pub runs_per_share: usize,
}

/// The rows for one run: those of one memtable in a range.
pub(crate) struct FlushPiece {
    memtable: ShardId,
    range: KeyRange,
}

impl FlushJob {
    /// The pieces, each with the shard that should write it. That is its owner, except that a memtable
    /// with most of the rows, as under ascending keys, is shared with the shards that have fewest.
    pub fn pieces(&self, shards: usize) -> Vec<(ShardId, FlushPiece)> {
        let mut sizes = vec![0; shards];
        self.generation.memtables().for_each(|(shard, memtable)| sizes[shard] = memtable.size());
        let share = (self.generation.size() / shards).max(self.store.budget.generation / MOST_SHARES);
        let mut lightest: Vec<ShardId> = (0..shards).collect();
        lightest.sort_by_key(|&shard| sizes[shard]);
        let (mut helpers, mut pieces) = (lightest.into_iter().cycle(), Vec::new());
        for (memtable, _) in self.generation.memtables() {
            let shares = ((sizes[memtable] + share / 2) / share).max(1);
            let ranges = self.generation.memtable(memtable).even_ranges(shares * self.runs_per_share);
            let writers = [memtable].into_iter().chain(&mut helpers);
            for (ranges, writer) in ranges.chunks(self.runs_per_share).zip(writers) {
                for range in ranges {
                    pieces.push((writer, FlushPiece { memtable, range: range.clone() }));
                }
            }
        }
        pieces
    }

    /// Tells `progress` of the bytes of memtable that it gets through.
    pub async fn run(
        &self,
        lane: &Lane,
        piece: FlushPiece,
        progress: impl Fn(usize),
    ) -> Result<Vec<Flushed>> {
        let ring = &self.generation.ring;
        let (mut writer, mut parts) = (None, Vec::new());
        let (mut keys, mut unreported) = (0, 0);
        let owned = (0..ring.len()).filter(|&vnode| ring.owner(vnode) == piece.memtable);
        for range in owned.filter_map(|vnode| ring.range(vnode).intersection(&piece.range)) {
            let memtable = self.generation.memtable(piece.memtable).clone();
            let (mut cursor, mut stale) = (MemtableCursor::new(memtable, range, Direction::Forward), 0);
            while let Some(entry) = cursor.entry() {
                let snapshot_rows = self.snapshot_rows(entry);
                if let Some(&(oldest_reader, row)) = snapshot_rows.last() {
                    let writer = match &mut writer {
                        Some(writer) => writer,
                        None => {
                            writer.insert(RunWriter::create(&self.store, lane, self.sample_spacing).await?)
                        }
                    };
                    let is_same_for_all =
                        snapshot_rows.len() == 1 && Some(&oldest_reader) == self.readers.last();
                    if is_same_for_all {
                        writer.add(row).await?;
                    } else {
                        stale +=
                            snapshot_rows[1..].iter().map(|(_, row)| 1 + row.value_len() as u64).sum::<u64>();
                        Box::pin(writer.add_snapshot_rows(row.key, &snapshot_rows)).await?;
                    }
                }
                keys += 1;
                unreported += ROW_OVERHEAD + entry.row.key.len() + entry.row.value.len();
                if unreported >= self.store.budget.generation / PROGRESS_REPORTS {
                    progress(std::mem::take(&mut unreported));
                }
                if keys % ROWS_PER_YIELD == 0 {
                    lane.yield_now().await;
                }
                drop(snapshot_rows);
                cursor.advance();
            }
            if let Some(part) = writer.as_mut().and_then(RunWriter::end_part) {
                parts.push((part, stale));
            }
        }
        let Some(writer) = writer else { return Ok(Vec::new()) };
        let run = Arc::new(writer.finish(|id| self.values.file(id)).await?);
        Ok(parts
            .into_iter()
            .map(|(part, stale)| Flushed { slice: Slice { run: run.clone(), part }, stale })
            .collect())
    }

    /// Empty if the key need not be written.
    #[inline]
    fn snapshot_rows<'a>(&'a self, newest: Entry<'a>) -> SnapshotRows<'a> {
        let key = newest.row.key;
        let mut snapshot_rows = SnapshotRows::new();
        let (mut entry, mut readers) = (newest, &*self.readers);
        let mut is_needed = false;
        while let Some(&reader) = readers.first()
            && let Some(visible) = entry.as_of(reader)
        {
            entry = visible;
            let (row, since) = match self.generation.range_tombstones().covering(key, reader) {
                Some(deleted) if deleted > entry.order => {
                    (Row { kind: Kind::Delete, key, value: &[] }, deleted.seq)
                }
                // A range tombstone goes into the version as well, so only other rows make the key needed.
                _ => {
                    is_needed = true;
                    (self.values.named(entry.row, entry.order), entry.order.seq)
                }
            };
            // Every reader back to the commit that made it so sees the same, and `reader` is one of them.
            let (alike, older) = readers.split_at(readers.partition_point(|&reader| reader >= since));
            let oldest_alike = *alike.last().expect("it holds `reader`");
            snapshot_rows.push((oldest_alike, row));
            readers = older;
        }
        if is_needed && !self.deleted_later.contains(key) { snapshot_rows } else { SnapshotRows::new() }
    }
}
