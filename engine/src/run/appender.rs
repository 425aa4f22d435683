use super::{file::StoredFile, store::Store};
use crate::{
    base::Result,
    format::document::Document,
    io::{File, InFlight, Lane, Mode},
    memory::{BLOCK, Buffer},
    resources::Throttled,
};
use std::sync::Arc;

/// Whether writes count towards the limit on background work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    Background,
    Commit,
}

/// Writes a new file from start to end, filling one chunk while the one before is written.
pub(super) struct Appender {
    target: Target,
    chunk: Buffer,
    chunk_offset: u64,
    filled: usize,
    writing: Option<InFlight>,
}

impl Appender {
    pub async fn create(lane: &Lane, stored: &StoredFile) -> Result<Self> {
        let chunk = lane.buffer(stored.store.chunk())?;
        let file = lane.open(&stored.location(), Mode::Create).await?;
        let mut appender = Self::at(&stored.store, file, 0, chunk, Pace::Background);
        appender.append(lane, &stored.header().encode()).await?;
        Ok(appender)
    }

    /// Goes on from a block boundary, in chunks as long as this one.
    pub fn at(store: &Arc<Store>, file: File, offset: u64, chunk: Buffer, pace: Pace) -> Self {
        let target = Target { store: store.clone(), file, pace };
        Self { target, chunk, chunk_offset: offset, filled: 0, writing: None }
    }

    pub fn offset(&self) -> u64 {
        self.chunk_offset + self.filled as u64
    }

    pub async fn append(&mut self, lane: &Lane, mut bytes: &[u8]) -> Result<()> {
        loop {
            let (now, later) = bytes.split_at(bytes.len().min(self.chunk.len() - self.filled));
            self.chunk[self.filled..][..now.len()].copy_from_slice(now);
            self.filled += now.len();
            if later.is_empty() {
                return Ok(());
            }
            bytes = later;
            self.wait_for_write().await?;
            let next = lane.buffer(self.chunk.len())?;
            let chunk = std::mem::replace(&mut self.chunk, next);
            let len = std::mem::take(&mut self.filled);
            self.writing = Some(self.target.start_write(lane, self.chunk_offset, chunk, len).await);
            self.chunk_offset += len as u64;
        }
    }

    async fn wait_for_write(&mut self) -> Result<()> {
        match self.writing.take() {
            Some(write) => write.await.map(drop),
            None => Ok(()),
        }
    }

    /// Writes what is left, and returns the file's size.
    pub async fn write_rest(mut self, lane: &Lane) -> Result<u64> {
        self.wait_for_write().await?;
        let writing = self.target.start_write(lane, self.chunk_offset, self.chunk, self.filled).await;
        writing.await?;
        Ok(self.chunk_offset + self.filled.next_multiple_of(BLOCK) as u64)
    }

    /// Makes the contents durable, and returns the file's size.
    pub async fn finish(self, lane: &Lane) -> Result<u64> {
        let file = self.target.file.clone();
        let size = self.write_rest(lane).await?;
        lane.sync(&file).await.map(|()| size)
    }
}

struct Target {
    store: Arc<Store>,
    file: File,
    pace: Pace,
}

impl Target {
    /// Waits for its turn, and begins to write the first `len` bytes of the chunk.
    async fn start_write(&self, lane: &Lane, offset: u64, mut chunk: Buffer, len: usize) -> InFlight {
        if self.pace == Pace::Background {
            let is_express = offset == 0 && len < chunk.len();
            self.store.throttle(lane, Throttled { bytes: len.next_multiple_of(BLOCK), is_express }).await;
        }
        lane.give_way(&self.file, len).await;
        chunk.pad_from(len);
        lane.write(&self.file, offset, chunk)
    }
}
