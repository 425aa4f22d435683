//! Large values. Each is written once, in its own envelope, and merges move only the reference to it.

use super::{appender::Appender, file::StoredFile, store::Store};
use crate::{
    base::{Result, Value},
    cache::Claim,
    format::{
        Locate,
        envelope::{Compression, Content, Envelope, Packer},
        manifest::BlobFileRecord,
        names::Numbered,
        row::BlobRef,
    },
    io::Lane,
};
use std::sync::Arc;

/// Values of this many bytes or more go to blob files.
pub(super) const LARGE_VALUE: usize = 2048;

pub(crate) struct BlobFile {
    pub record: BlobFileRecord,
    file: StoredFile,
}

impl BlobFile {
    pub fn open(store: &Arc<Store>, record: BlobFileRecord) -> Self {
        Self::new(StoredFile::new(store, Numbered::Blobs, record.id, record.origin), record)
    }

    fn new(mut file: StoredFile, record: BlobFileRecord) -> Self {
        file.seal(record.size, 0);
        Self { record, file }
    }

    pub async fn read(&self, lane: &Lane, blob: BlobRef, claim: Claim) -> Result<Value> {
        let (cache, id) = (&self.file.store.cache, (self.file.id, blob.offset));
        if let Some(value) = (claim != Claim::None).then(|| cache.get_value(id)).flatten() {
            return Ok(value);
        }
        let extent = blob.offset..blob.offset.saturating_add(blob.len.into());
        let window = Box::pin(self.file.read(lane, extent.clone(), claim)).await?;
        let envelope = Envelope::check(window.part(&extent), self.file.place(blob.offset));
        let value = Value::shared(
            envelope.and_then(|envelope| envelope.to_vec()).at(&self.file.path(), blob.offset)?,
        );
        if claim != Claim::None {
            cache.insert_value(id, &value);
        }
        Ok(value)
    }
}

pub(super) struct BlobWriter {
    out: Appender,
    file: StoredFile,
    blob_bytes: u64,
}

impl BlobWriter {
    pub async fn create(store: &Arc<Store>, lane: &Lane) -> Result<Self> {
        let file = StoredFile::create(store, Numbered::Blobs);
        Ok(Self { out: Appender::create(lane, &file).await?, file, blob_bytes: 0 })
    }

    pub async fn add(&mut self, lane: &Lane, packer: &mut Packer, value: &[u8]) -> Result<BlobRef> {
        // Compressing is one uninterrupted step, during which the shard cannot see to commits.
        const LARGEST_COMPRESSED: usize = 1 << 20;
        let compression =
            if value.len() <= LARGEST_COMPRESSED { Compression::Lz4 } else { Compression::None };
        let offset = self.out.offset();
        let (header, body) = packer.pack(value, Content::Value, compression, self.file.place(offset));
        self.out.append(lane, &header).await?;
        self.out.append(lane, body).await?;
        let len = self.out.offset() - offset;
        self.blob_bytes += len;
        lane.pause().await;
        Ok(BlobRef { file: self.file.id, offset, len: len as u32, plain_len: value.len() as u32 })
    }

    pub async fn finish(self, lane: &Lane) -> Result<BlobFile> {
        let size = self.out.finish(lane).await?;
        let record =
            BlobFileRecord { id: self.file.id, origin: self.file.origin, blob_bytes: self.blob_bytes, size };
        Ok(BlobFile::new(self.file, record))
    }
}
