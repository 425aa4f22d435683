//! Batches that share one write to the log.

use super::chunk::{self, Chunk, ChunkContext, Reservation};
use crate::{
    base::Seq,
    commit::{encoded::EncodedBatch, write_buffer::WriteBuffer},
    io::{Latch, Time},
};
use smallvec::SmallVec;
use std::sync::{
    Arc,
    atomic::{
        AtomicUsize,
        Ordering::{AcqRel, Acquire},
    },
};

/// Its first two fields are all that change when a batch joins its last chunk.
#[repr(C)]
pub(super) struct Group {
    last_chunk: Chunk,
    /// How many callers wait for it to be durable.
    pub waiters: u32,
    /// While nobody does, it is not written before this time.
    pub deferred_until: Option<Time>,
    /// The last commit before the group.
    pub after: Seq,
    /// The bytes of the values that belong in blob files.
    pub large_bytes: usize,
    earlier_chunks: Vec<Chunk>,
    earlier_len: usize,
    earlier_rows: usize,
}

impl Group {
    /// `expected` is how many batches like the first there may be in all.
    pub fn new(first: &mut EncodedBatch, context: ChunkContext, expected: GroupSize) -> (Self, Reservation) {
        let after = context.after;
        let (last_chunk, reservation) = chunk::begin(first, context, expected.batches, expected.most_bytes);
        let group = Self {
            last_chunk,
            waiters: 0,
            deferred_until: None,
            after,
            large_bytes: 0,
            earlier_chunks: Vec::new(),
            earlier_len: 0,
            earlier_rows: 0,
        };
        (group, reservation)
    }

    /// A place in its last chunk, if that has one.
    #[inline]
    pub fn reserve(&mut self, batch: &EncodedBatch) -> Option<Reservation> {
        self.last_chunk.reserve(chunk::size_of(batch))
    }

    /// Begins another chunk with the batch. A group that outgrows what was expected of it doubles.
    pub fn add_chunk(&mut self, batch: &mut EncodedBatch, expected: GroupSize) -> Reservation {
        let context = ChunkContext::new(self.last(), self.buffer().clone(), self.latch().clone());
        let so_far = self.commits() as usize;
        let batches = expected.batches.saturating_sub(so_far).max(so_far);
        (self.earlier_len, self.earlier_rows) = (self.len(), self.rows());
        let (chunk, reservation) =
            chunk::begin(batch, context, batches, expected.most_bytes - self.earlier_len);
        self.earlier_chunks.push(std::mem::replace(&mut self.last_chunk, chunk));
        reservation
    }

    pub fn chunks(&self) -> impl Iterator<Item = &Chunk> {
        self.earlier_chunks.iter().chain([&self.last_chunk])
    }

    /// Waits for any writer that is still copying.
    pub fn pieces(&self) -> SmallVec<[&[u8]; 2]> {
        self.chunks().map(Chunk::bytes).collect()
    }

    pub fn buffer(&self) -> &Arc<WriteBuffer> {
        &self.last_chunk.context().buffer
    }

    pub fn latch(&self) -> &Arc<Latch> {
        &self.last_chunk.context().latch
    }

    #[inline]
    pub fn last(&self) -> Seq {
        chunk::last_of(&self.last_chunk)
    }

    pub fn commits(&self) -> u64 {
        u64::from(self.last()) - u64::from(self.after)
    }

    /// The bytes of its rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.earlier_len + self.last_chunk.end().bytes as usize
    }

    /// Its puts and deletes.
    #[inline]
    pub fn rows(&self) -> usize {
        let end = self.last_chunk.end();
        self.earlier_rows + (end.entries - end.commits) as usize
    }
}

/// How large a group may get.
#[derive(Clone, Copy)]
pub(super) struct GroupSize {
    pub batches: usize,
    pub most_bytes: usize,
}

/// A group that takes no more batches, and has not been published.
pub(super) struct GroupInFlight {
    pub group: Group,
    /// Its write, and each shard's share of its rows that has not been applied.
    unfinished: AtomicUsize,
}

impl GroupInFlight {
    pub fn new(group: Group) -> Arc<Self> {
        Arc::new(Self { group, unfinished: 1.into() })
    }

    pub fn add_share(&self) {
        self.unfinished.fetch_add(1, AcqRel);
    }

    /// Until its write is counted as done.
    pub fn has_unapplied_shares(&self) -> bool {
        self.unfinished.load(Acquire) > 1
    }

    /// Counts its write or an applied share as done, and says whether that was the last.
    pub fn finish_part(&self) -> bool {
        self.unfinished.fetch_sub(1, AcqRel) == 1
    }

    pub fn is_finished(&self) -> bool {
        self.unfinished.load(Acquire) == 0
    }
}
