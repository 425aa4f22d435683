//! A slab of consecutive commits of one group.

use super::slab::{self, Filled, Mark, Owner, Routed, Target};
use crate::{
    base::Seq,
    commit::{encoded::EncodedBatch, write_buffer::WriteBuffer},
    format::row::{Kind, Row},
    io::{Lane, Latch},
    log::Extent,
    memtable::WriteOrder,
};
use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

const LARGEST_SHARED: usize = 64 << 10;
/// A longer batch is not worth copying into a chunk that has to be made for it.
const LONGEST_COPIED: usize = 8 << 10;
/// A chunk has this fraction more room than is expected to be needed.
const SLACK_DIVISOR: usize = 4;
/// It has an entry for at least each so many bytes, in case smaller rows follow.
const BYTES_PER_ENTRY: usize = 128;

pub(super) type Chunk = Owner<ChunkContext>;
pub(super) type Reservation = slab::Reservation<ChunkContext>;
pub(super) type Prefix = slab::Prefix<ChunkContext>;

pub(super) struct ChunkContext {
    /// The last commit before it.
    pub after: Seq,
    pub buffer: Arc<WriteBuffer>,
    /// Its group's.
    pub latch: Arc<Latch>,
    /// Its place in the deferred file, once a deferred write has needed one.
    pub extent: OnceLock<Extent>,
}

impl ChunkContext {
    pub fn new(after: Seq, buffer: Arc<WriteBuffer>, latch: Arc<Latch>) -> Self {
        Self { after, buffer, latch, extent: OnceLock::new() }
    }

    /// How many of the chunk's commits are no later than `seq`. It may be more than there are.
    #[inline]
    pub fn commits_through(&self, seq: Seq) -> u32 {
        u64::from(seq).saturating_sub(self.after.into()).try_into().unwrap_or(u32::MAX)
    }

    #[inline]
    pub fn order_of(&self, routed: &Routed<'_>) -> WriteOrder {
        WriteOrder { seq: self.after.plus(routed.commit.into()), step: routed.offset }
    }

    /// The shard that owns a row. Range deletes have no one owner, and go to the target after the last shard.
    #[inline]
    pub fn route(&self, row: Row<'_>) -> Target {
        let generation = &self.buffer.generation;
        if row.kind == Kind::RangeDelete { generation.shards() } else { generation.owner(row.key) }
    }
}

/// Some of a chunk's commits, ready to be read.
pub(super) struct Part<'a> {
    pub context: &'a ChunkContext,
    pub filled: Filled<'a>,
    pub last: Seq,
}

impl<'a> Part<'a> {
    /// Waits for the commits after `seq`.
    pub fn of_chunk(chunk: &'a Chunk, seq: Seq) -> Self {
        let context = chunk.context();
        Self { context, filled: chunk.after(context.commits_through(seq)), last: last_of(chunk) }
    }

    #[inline]
    pub fn of_prefix(prefix: &'a Prefix, seq: Seq) -> Self {
        let context = &prefix.slab.context;
        let last = context.after.plus(prefix.commits().into());
        Self { context, filled: prefix.after(context.commits_through(seq)), last }
    }
}

#[inline]
pub(super) fn last_of(chunk: &Chunk) -> Seq {
    chunk.context().after.plus(chunk.end().commits.into())
}

#[inline]
pub(super) fn size_of(batch: &EncodedBatch) -> Mark {
    let commits = batch.commits() as u32;
    Mark { bytes: batch.rows().len() as u32, entries: batch.operations() as u32 + commits, commits }
}

/// Makes a chunk for so many batches like the first. One that will be alone in it gives up its rows.
pub(super) fn begin(
    first: &mut EncodedBatch,
    context: ChunkContext,
    batches: usize,
    most_bytes: usize,
) -> (Chunk, Reservation) {
    let (size, len) = (size_of(first), first.rows().len());
    let batches = (batches + batches / SLACK_DIVISOR).min(most_bytes.min(LARGEST_SHARED) / len);
    if batches <= 1 || len > LONGEST_COPIED {
        return Owner::adopt(first.take_rows(), size, context);
    }
    let bytes = batches * len;
    let entries = (batches * size.entries as usize).max(bytes / BYTES_PER_ENTRY);
    let commits = (entries / 2).max(batches);
    let capacity = Mark { bytes: bytes as u32, entries: entries as u32, commits: commits as u32 };
    let mut chunk = Owner::with_capacity(capacity, context);
    let reservation = chunk.reserve(size).expect("it has room for two");
    (chunk, reservation)
}

/// Keeps a shard from blocking while the writer of a huge batch routes it. It does block for a few rows.
pub(super) async fn wait_for_routing(lane: &Lane, rows_left: impl Fn() -> usize) {
    const FEW_ROWS: usize = 4096;
    const PAUSE: Duration = Duration::from_micros(200);
    while rows_left() > FEW_ROWS {
        Box::pin(lane.sleep_until(lane.now() + PAUSE)).await;
    }
}
