use super::{BlobFile, Run, appender::Appender, blobs::BlobWriter, file::StoredFile, store::Store};
use crate::{
    base::{Key, KeyRange, Result, Seq, after, key_hash, separator},
    cache::Priority,
    format::{
        Damage,
        block::{self, Lookup, PAGE},
        document::Document,
        envelope::{self, Compression, Content, Packer},
        manifest::{Expiry, Part, RunRecord},
        names::Numbered,
        row::{Kind, Row},
        section::SectionBuilder,
        tail::{SampledKey, SectionPlace, Tail},
    },
    io::Lane,
};
use std::{collections::BTreeMap, sync::Arc};

/// Sampled keys stay in memory, so those longer than this are spaced further apart…
const LONG_KEY: usize = 256;
/// …by so many logical bytes for each byte more.
const SPACING_PER_LONG_KEY_BYTE: u64 = 64;
/// At the simulator's tiny sizes, sections end this early so that runs have several.
const TINY_SECTION_BLOCKS: usize = 4;

/// Writes ascending rows as a run, and their large values as a blob file.
/// If it is dropped unfinished, its files are released.
pub(crate) struct RunWriter<'a> {
    lane: &'a Lane,
    out: Appender,
    file: StoredFile,
    packer: Packer,
    block: BlockBuilder,
    section: SectionBuilder,
    section_start: u64,
    tail: Tail,
    last_key: Key,
    /// The rows since the last [`end_part`](Self::end_part).
    part: Option<Part>,
    sample_spacing: u64,
    /// The row that takes the logical bytes past this gives the next sampled key.
    next_sample: u64,
    blobs: Option<BlobWriter>,
    blob_bytes: BTreeMap<u64, u64>,
    warms_cache: bool,
}

#[derive(Default)]
struct BlockBuilder {
    fence: Key,
    rows: Vec<u8>,
    hashes: Vec<u64>,
}

impl<'a> RunWriter<'a> {
    pub async fn create(store: &Arc<Store>, lane: &'a Lane, sample_spacing: u64) -> Result<Self> {
        let file = StoredFile::create(store, Numbered::Run);
        let out = Appender::create(lane, &file).await?;
        let id = file.id;
        let header = file.header();
        Ok(Self {
            lane,
            section_start: out.offset(),
            out,
            file,
            packer: Packer::default(),
            block: BlockBuilder::default(),
            section: SectionBuilder::default(),
            tail: Tail {
                header,
                fences: vec![],
                sections: vec![],
                samples: vec![],
                logical_bytes: 0,
                blobs: vec![],
            },
            last_key: Key::new(),
            part: None,
            sample_spacing,
            // Each run begins at another point, so that even runs smaller than the spacing get their share.
            next_sample: key_hash(&id.to_le_bytes()) % sample_spacing,
            blobs: None,
            blob_bytes: BTreeMap::new(),
            warms_cache: store.is_in_demand(),
        })
    }

    /// Adds a put, a delete, or a reference to a blob that stays where it is.
    #[inline]
    pub async fn add(&mut self, row: Row<'_>) -> Result<()> {
        let logical_bytes = row.key.len() + row.value_len();
        let mut buffer = Vec::new();
        let row =
            if Self::involves_blob(row) { Box::pin(self.place_blob(row, &mut buffer)).await? } else { row };
        if self.overflows(row) {
            Box::pin(self.write_block()).await?;
        }
        self.push(row, logical_bytes, row);
        Ok(())
    }

    /// Adds a key that snapshots see differently: newest first, what readers see from each `Seq` on.
    pub async fn add_snapshot_rows(&mut self, key: &[u8], snapshot_rows: &[(Seq, Row<'_>)]) -> Result<()> {
        let (mut value, mut buffer, mut logical_bytes) = (Vec::new(), Vec::new(), key.len());
        for &(seq, row) in snapshot_rows {
            logical_bytes += row.value_len();
            let row = if Self::involves_blob(row) { self.place_blob(row, &mut buffer).await? } else { row };
            Row { key: &seq.to_bytes(), ..row }.encode(&mut value);
        }
        let row = Row { kind: Kind::SnapshotRows, key, value: &value };
        if self.overflows(row) {
            self.write_block().await?;
        }
        self.push(row, logical_bytes, snapshot_rows[0].1);
        Ok(())
    }

    fn involves_blob(row: Row<'_>) -> bool {
        matches!(row.kind, Kind::Blob | Kind::ExpiringBlob) || row.has_large_value()
    }

    /// Moves a large value to the blob file and returns the row that refers to it. Counts the bytes referred to.
    async fn place_blob<'b>(&mut self, row: Row<'b>, buffer: &'b mut Vec<u8>) -> Result<Row<'b>> {
        let blob = match (row.blob(), &mut self.blobs) {
            (Some(blob), _) => blob,
            (_, Some(blobs)) => blobs.add(self.lane, &mut self.packer, row.plain().value).await?,
            (_, none) => {
                let blobs = none.insert(BlobWriter::create(&self.file.store, self.lane).await?);
                blobs.add(self.lane, &mut self.packer, row.plain().value).await?
            }
        };
        *self.blob_bytes.entry(blob.file).or_default() += u64::from(blob.len);
        Ok(row.with_value(Kind::Blob, &blob.encode(), buffer))
    }

    #[inline]
    fn overflows(&self, row: Row<'_>) -> bool {
        let rows = self.block.hashes.len();
        let bytes = self.block.rows.len() + Row::MAX_HEADER + row.key.len() + row.value.len();
        rows > 0 && (block::unpacked_len(rows + 1, bytes) > PAGE || bytes > self.file.store.budget.block)
    }

    /// `newest` is the row, or the first of those that it holds for snapshots.
    #[inline]
    fn push(&mut self, row: Row<'_>, logical_bytes: usize, newest: Row<'_>) {
        debug_assert!(*self.last_key < *row.key);
        if self.block.hashes.is_empty() {
            // The first key's shortest separator is one byte, which would leave the fences no prefix to share.
            let is_first = self.last_key.is_empty();
            self.block.fence = if is_first { row.key } else { separator(&self.last_key, row.key) }.into();
        }
        let bytes_before = self.tail.logical_bytes;
        self.tail.logical_bytes += logical_bytes as u64;
        if self.tail.logical_bytes > self.next_sample {
            let least = SPACING_PER_LONG_KEY_BYTE * row.key.len().saturating_sub(LONG_KEY) as u64;
            let stands_for =
                (self.tail.logical_bytes - self.next_sample).max(least).next_multiple_of(self.sample_spacing);
            self.tail.samples.push(SampledKey {
                key: row.key.into(),
                bytes_before,
                stands_for,
                deadline: newest.deadline(),
            });
            self.next_sample += stands_for;
        }
        let part = self.part.get_or_insert_with(|| Part {
            range: KeyRange::new(row.key, &[]),
            span: bytes_before..bytes_before,
            ..Part::default()
        });
        part.rows += 1;
        part.tombstones += u64::from(newest.kind == Kind::Delete);
        if let Some(deadline) = newest.deadline() {
            part.add_expiry(Expiry { rows: 1, first: deadline, last: deadline });
        }
        row.encode(&mut self.block.rows);
        self.block.hashes.push(key_hash(row.key));
        self.last_key.clear();
        self.last_key.extend_from_slice(row.key);
    }

    /// Describes the rows added since the last call, if there are any.
    pub fn end_part(&mut self) -> Option<Part> {
        let mut part = self.part.take()?;
        part.range.end = after(&self.last_key);
        part.span.end = self.tail.logical_bytes;
        Some(part)
    }

    async fn write_block(&mut self) -> Result<()> {
        let rows = self.block.hashes.len();
        let is_test_size =
            self.file.store.budget.block < PAGE && self.section.blocks() == TINY_SECTION_BLOCKS;
        if !self.section.fits(&self.block.fence, rows) || is_test_size {
            self.write_section().await?;
        }
        let plain = &self.block.rows;
        let (header, body) =
            self.packer.pack(plain, Content::Rows, Compression::Lz4, self.file.place(self.out.offset()));
        self.out.append(self.lane, &header).await?;
        self.out.append(self.lane, body).await?;
        self.section.push(&self.block.fence, envelope::HEADER + body.len(), &self.block.hashes);
        // Each section's first page number is left for its index.
        self.file.pages += 1 + u32::from(self.section.blocks() == 1);
        self.warm(self.file.pages - 1, block::unpacked_len(rows, self.block.rows.len()), |page| {
            page[block::unpacked_len(rows, 0)..].copy_from_slice(&self.block.rows);
            block::index(page, rows, Lookup::ByKey)
        });
        self.block.rows.clear();
        self.block.hashes.clear();
        self.lane.yield_now().await;
        Ok(())
    }

    async fn write_section(&mut self) -> Result<()> {
        let (fence, shape, page) = self.section.finish();
        let offset = self.out.offset();
        let (header, body) =
            self.packer.pack(&page, Content::Index, Compression::None, self.file.place(offset));
        self.out.append(self.lane, &header).await?;
        self.out.append(self.lane, body).await?;
        let first_page = self.file.pages - u32::from(shape.blocks) - 1;
        self.warm(first_page, page.len(), |slot| {
            slot.copy_from_slice(&page);
            Ok(())
        });
        let start = std::mem::replace(&mut self.section_start, self.out.offset());
        self.tail.fences.push(fence);
        self.tail.sections.push(SectionPlace { start, index: offset..self.section_start, first_page, shape });
        Ok(())
    }

    /// Without this, every compaction would send the readers of its rows back to the disk.
    fn warm(&self, page: u32, len: usize, fill: impl FnOnce(&mut [u8]) -> Result<(), Damage>) {
        let cache = &self.file.store.cache;
        if self.warms_cache && cache.has_spare_slots() {
            let _ = cache.insert(self.file.page(page), len, Priority::Spare, fill);
        }
    }

    /// Makes the files durable, though not yet their names. Needs at least one row.
    /// `older` finds the blob files that the references passed to [`add`](Self::add) point into.
    pub async fn finish(mut self, older: impl Fn(u64) -> Option<Arc<BlobFile>>) -> Result<Run> {
        self.write_block().await?;
        self.write_section().await?;
        let own = match self.blobs {
            Some(blobs) => Some(Arc::new(blobs.finish(self.lane).await?)),
            None => None,
        };
        self.tail.blobs = self.blob_bytes.into_iter().collect();
        let tail_offset = self.out.offset();
        self.out.append(self.lane, &self.tail.encode()).await?;
        let record = RunRecord {
            id: self.file.id,
            origin: self.file.origin,
            tail_offset,
            size: self.out.finish(self.lane).await?,
        };
        Run::new(self.file, record, self.tail, |id| {
            own.clone().filter(|own| own.record.id == id).or_else(|| older(id))
        })
    }
}
