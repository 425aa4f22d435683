use super::{file::StoredFile, store::Store};
use crate::{
    base::Result,
    format::document::{DataHeader, Document},
    io::{File, InFlight, Lane, Mode},
    memory::{BLOCK, Buffer},
    resources::Throttled,
};
use std::sync::Arc;

/// Writes a new file from start to end, filling one chunk while the one before is written.
pub(super) struct Appender {
    store: Arc<Store>,
    file: File,
    chunk: Buffer,
    chunk_offset: u64,
    filled: usize,
    writing: Option<InFlight>,
}

impl Appender {
    pub async fn create(lane: &Lane, stored: &StoredFile) -> Result<Self> {
        let chunk = lane.buffer(stored.store.chunk())?;
        let file = lane.open(&stored.location(), Mode::Create).await?;
        let mut appender =
            Self { store: stored.store.clone(), file, chunk, chunk_offset: 0, filled: 0, writing: None };
        appender.append(lane, &DataHeader { origin: stored.origin, file: stored.id }.encode()).await?;
        Ok(appender)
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
            self.write_chunk(lane).await?;
        }
    }

    async fn write_chunk(&mut self, lane: &Lane) -> Result<()> {
        self.wait_for_write().await?;
        let is_express = self.chunk_offset == 0 && self.filled < self.chunk.len();
        self.store.throttle(lane, Throttled { bytes: self.filled.next_multiple_of(BLOCK), is_express }).await;
        lane.give_way(&self.file, self.filled).await;
        let next = lane.buffer(self.chunk.len())?;
        let mut chunk = std::mem::replace(&mut self.chunk, next);
        chunk.pad_from(std::mem::take(&mut self.filled));
        let offset = self.chunk_offset;
        self.chunk_offset += chunk.len() as u64;
        self.writing = Some(lane.write(&self.file, offset, chunk));
        Ok(())
    }

    async fn wait_for_write(&mut self) -> Result<()> {
        match self.writing.take() {
            Some(write) => write.await.map(drop),
            None => Ok(()),
        }
    }

    /// Makes the contents durable, and returns the file's size.
    pub async fn finish(mut self, lane: &Lane) -> Result<u64> {
        self.write_chunk(lane).await?;
        self.wait_for_write().await?;
        lane.sync(&self.file).await?;
        Ok(self.chunk_offset)
    }
}
