//! Large values. Each is written once, in its own envelope, and compactions move only the reference to it.

use super::{appender::Appender, file::StoredFile, store::Store};
use crate::{
    base::{Result, Value},
    cache::Priority,
    format::{
        Damage, Locate,
        block::PAGE,
        envelope::{Compression, Content, Envelope, Packer},
        manifest::BlobFileRecord,
        names::Numbered,
        row::BlobRef,
    },
    io::Lane,
};
use std::{ops::Range, sync::Arc};

/// From this length a value is cached whole. A shorter one is not worth a map of its own.
const LONG_VALUE: usize = 64 << 10;

pub(crate) struct BlobFile {
    pub record: BlobFileRecord,
    file: Arc<StoredFile>,
}

impl BlobFile {
    pub fn open(store: &Arc<Store>, record: BlobFileRecord) -> Self {
        Self::new(StoredFile::new(store, Numbered::Blobs, record.id, record.origin), record)
    }

    pub(super) fn new(mut file: StoredFile, record: BlobFileRecord) -> Self {
        file.finish(record.size, record.size.div_ceil(PAGE as u64) as u32);
        Self { record, file: Arc::new(file) }
    }

    pub async fn read(&self, lane: &Lane, blob: BlobRef, priority: Priority) -> Result<Value> {
        let extent = blob.extent();
        if priority == Priority::None || extent.end > self.record.size {
            let window = Box::pin(self.file.read(lane, extent.clone(), Priority::None)).await?;
            self.unpack(window.part(&extent), extent.start)
        } else if blob.plain_len as usize >= LONG_VALUE {
            self.read_whole(lane, extent).await
        } else {
            self.read_by_pages(lane, extent).await
        }
    }

    async fn read_whole(&self, lane: &Lane, extent: Range<u64>) -> Result<Value> {
        let (cache, id) = (&self.file.store.cache, (self.file.shared_id.0, extent.start));
        if let Some(value) = cache.get_value(id) {
            return Ok(value);
        }
        let window = Box::pin(self.file.read(lane, extent.clone(), Priority::Normal)).await?;
        let value =
            Envelope::check(window.part(&extent), self.file.place(extent.start)).and_then(|envelope| {
                match cache.room_for_value(envelope.plain_len(), window.is_cheap()) {
                    Some(mut room) => envelope.unpack(&mut room).map(|()| cache.insert_value(id, room)),
                    None => envelope.to_vec().map(Value::from),
                }
            });
        value.at(&self.file.path(), extent.start)
    }

    /// The cache holds the file's own bytes, page by page, so every read checks and unpacks the envelope.
    async fn read_by_pages(&self, lane: &Lane, extent: Range<u64>) -> Result<Value> {
        let is_damaged = match self.cached(&extent).map(|bytes| self.unpack(&bytes, extent.start)) {
            Some(Ok(value)) => return Ok(value),
            failed => failed.is_some(),
        };
        let (cache, pages) = (&self.file.store.cache, Self::pages(&extent));
        let wanted = self.extent(pages.start).start..self.extent(pages.end - 1).end;
        let window = Box::pin(self.file.read(lane, wanted, Priority::Normal)).await?;
        let value = self.unpack(window.part(&extent), extent.start)?;
        if !window.deserves_slot(cache) {
            return Ok(value);
        }
        // A neighbouring value may have brought a page in.
        for page in pages.filter(|&page| is_damaged || !cache.holds(self.file.page(page))) {
            let bytes = window.part(&self.extent(page));
            let _ = cache.insert(self.file.page(page), bytes.len(), Priority::Normal, |slot| {
                slot.copy_from_slice(bytes);
                Ok::<_, Damage>(())
            });
        }
        Ok(value)
    }

    fn unpack(&self, bytes: &[u8], offset: u64) -> Result<Value> {
        let value = Envelope::check(bytes, self.file.place(offset)).and_then(|envelope| envelope.to_vec());
        value.map(Value::from).or_else(|damage| Err(damage).at(&self.file.path(), offset))
    }

    fn cached(&self, extent: &Range<u64>) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity((extent.end - extent.start) as usize);
        for number in Self::pages(extent) {
            let page = self.file.store.cache.get(self.file.page(number), 0..0)?;
            let Range { start, end } = self.extent(number);
            bytes.extend(
                &page[(extent.start.max(start) - start) as usize..(extent.end.min(end) - start) as usize],
            );
        }
        Some(bytes)
    }

    fn pages(extent: &Range<u64>) -> Range<u32> {
        (extent.start / PAGE as u64) as u32..extent.end.div_ceil(PAGE as u64).max(1) as u32
    }

    fn extent(&self, page: u32) -> Range<u64> {
        let start = u64::from(page) * PAGE as u64;
        start..self.record.size.min(start + PAGE as u64)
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
        let blob = append_value(&mut self.out, lane, &self.file, packer, value).await?;
        self.blob_bytes += u64::from(blob.len);
        Ok(blob)
    }

    pub async fn finish(self, lane: &Lane) -> Result<BlobFile> {
        let size = self.out.finish(lane).await?;
        let record =
            BlobFileRecord { id: self.file.id, origin: self.file.origin, blob_bytes: self.blob_bytes, size };
        Ok(BlobFile::new(self.file, record))
    }
}

/// Adds a value's envelope to `file`, which `out` is writing.
pub(super) async fn append_value(
    out: &mut Appender,
    lane: &Lane,
    file: &StoredFile,
    packer: &mut Packer,
    value: &[u8],
) -> Result<BlobRef> {
    // Compressing is one uninterrupted step, during which the shard cannot see to commits.
    const LARGEST_COMPRESSED: usize = 1 << 20;
    let compression = if value.len() <= LARGEST_COMPRESSED { Compression::Lz4 } else { Compression::None };
    let offset = out.offset();
    let (header, body) = packer.pack(value, Content::Value, compression, file.place(offset));
    out.append(lane, &header).await?;
    out.append(lane, body).await?;
    lane.yield_now().await;
    Ok(BlobRef { file: file.id, offset, len: (out.offset() - offset) as u32, plain_len: value.len() as u32 })
}
