use super::{
    BlobFile,
    file::StoredFile,
    store::{OpeningId, Store},
};
use crate::{
    base::{AsOf, Direction, Error, Fences, Key, KeyRange, Result, Timestamp, Value},
    cache::{Hint, Page, PageId, Priority},
    format::{
        Damage, Locate,
        block::{self, Block, Lookup},
        document::{DataHeader, Document},
        envelope::Envelope,
        manifest::RunRecord,
        names::Numbered,
        row::BlobRef,
        section::Section,
        tail::{SampledKey, SectionPlace, Tail},
    },
    io::Lane,
    memory::prefetch,
    memory::{Charge, MemoryUse},
};
use std::{
    cell::Cell,
    ops::{Deref, Range},
    sync::{Arc, OnceLock},
};

/// After finding this many keys running, a thread expects to find the next.
const STREAK: u8 = 8;

thread_local! {
    /// A streak belongs to one opening, so that a simulation does not depend on what ran before it.
    static HITS: Cell<Option<(OpeningId, u8)>> = const { Cell::new(None) };
}

/// An open run: its tail in memory, and the rest read through the cache.
pub(crate) struct Run {
    /// The section indexes that have been kept pinned, to be read without touching a shared count.
    /// They come before the file, which keeps their cache alive until they are dropped.
    kept: Box<[OnceLock<KeptIndex>]>,
    pub record: RunRecord,
    pub samples: Box<[SampledKey]>,
    pub logical_bytes: u64,
    /// Each blob file that rows refer to, by ascending id, with the bytes referred to.
    pub blobs: Box<[(Arc<BlobFile>, u64)]>,
    pub(super) file: Arc<StoredFile>,
    pub(super) fences: Fences,
    pub(super) sections: Box<[SectionPlace]>,
    charge: Charge,
}

struct KeptIndex {
    page: Page,
    /// One for each block.
    hints: Box<[Hint]>,
}

/// What a run says of a key: its value and deadline, or that it is deleted or has expired.
pub(crate) enum Found {
    Value(Lent, Option<Timestamp>),
    Blob(BlobRef, Option<Timestamp>),
    Dead,
}

/// A value where it lies in its block. It must not outlive the run.
pub(crate) struct Lent {
    page: Page,
    range: Range<usize>,
}

/// Where a block is, on disk and in the cache.
pub(super) struct BlockPlace {
    pub id: PageId,
    pub extent: Range<u64>,
    pub rows: usize,
}

impl Run {
    pub async fn open(
        store: &Arc<Store>,
        lane: &Lane,
        record: RunRecord,
        blob_file: impl Fn(u64) -> Option<Arc<BlobFile>>,
    ) -> Result<Self> {
        let file = Arc::new(StoredFile::new(store, Numbered::Run, record.id, record.origin));
        let extent = record.tail_offset..record.size;
        let tail = Tail::decode(
            file.read(lane, extent.clone(), Priority::Index).await?.part(&extent),
            &file.path(),
            extent.start,
        )?;
        if tail.header != (DataHeader { origin: record.origin, file: record.id })
            || !tail.is_sound(extent.start)
        {
            return Err(Error::corrupt(
                &file.path(),
                extent.start,
                "it is not the run that the manifest names",
            ));
        }
        Self::new(Arc::into_inner(file).expect("the read has ended"), record, tail, blob_file)
    }

    pub(super) fn new(
        mut file: StoredFile,
        record: RunRecord,
        tail: Tail,
        blob_file: impl Fn(u64) -> Option<Arc<BlobFile>>,
    ) -> Result<Self> {
        let blobs =
            tail.blobs.iter().map(|&(id, bytes)| Some((blob_file(id)?, bytes))).collect::<Option<_>>();
        let blobs =
            blobs.ok_or(Damage("it refers to an unknown blob file")).at(&file.path(), record.tail_offset)?;
        let pages = tail.sections.last().map_or(0, |last| last.first_page + 1 + u32::from(last.shape.blocks));
        file.finish(record.size, pages);
        let kept = tail.sections.iter().map(|_| OnceLock::new()).collect();
        let (fences, sections, samples) =
            (Fences::new(tail.fences), tail.sections.into(), tail.samples.into());
        let mut run = Self {
            charge: file.store.memory.charge(MemoryUse::RunIndexes, 0),
            kept,
            record,
            samples,
            logical_bytes: tail.logical_bytes,
            blobs,
            file: Arc::new(file),
            fences,
            sections,
        };
        run.charge.resize(run.resident_bytes());
        Ok(run)
    }

    fn resident_bytes(&self) -> usize {
        let keys = self.fences.keys().iter().chain(self.samples.iter().map(|sample| &sample.key));
        let keys: usize =
            keys.map(|key| size_of::<Key>() + 8 + if key.spilled() { key.len() } else { 0 }).sum();
        size_of::<Self>()
            + keys
            + size_of_val(&*self.kept)
            + size_of_val(&*self.sections)
            + size_of_val(&*self.blobs)
    }

    pub fn blob_file(&self, id: u64) -> Option<&Arc<BlobFile>> {
        self.blobs.binary_search_by_key(&id, |(file, _)| file.record.id).ok().map(|at| &self.blobs[at].0)
    }

    pub async fn read_blob(&self, lane: &Lane, blob: BlobRef, priority: Priority) -> Result<Value> {
        match self.blob_file(blob.file) {
            Some(file) => file.read(lane, blob, priority).await,
            None => Err(Damage("a row refers to an unknown blob file")).at(&self.file.path(), 0),
        }
    }

    /// The positions of the sampled keys in a range.
    pub fn samples_in(&self, range: &KeyRange) -> Range<usize> {
        let before = |key: &Key| self.samples.partition_point(|sample| sample.key < *key);
        before(&range.start)..before(&range.end)
    }

    /// Estimates the logical bytes of the rows before `key`, given that it is within `span`.
    pub fn bytes_before(&self, key: &[u8], span: &Range<u64>) -> u64 {
        let next = self.samples.partition_point(|sample| *sample.key < *key);
        let within = |logical_bytes: u64| logical_bytes.min(span.end).max(span.start);
        let high = within(self.samples.get(next).map_or(self.logical_bytes, |sample| sample.bytes_before));
        if self.samples.get(next).is_some_and(|sample| *sample.key == *key) {
            return high;
        }
        high.midpoint(within(next.checked_sub(1).map_or(0, |before| self.samples[before].bytes_before)))
    }

    /// With both pages cached, this takes three cache misses, one after another: the index, the block's
    /// bucket and the row. `is_oldest` says that a key which is stored at all must be here.
    #[inline]
    pub async fn get(
        &self,
        lane: &Lane,
        (key, hash): (&[u8], u64),
        at: AsOf,
        is_oldest: bool,
    ) -> Result<Option<Found>> {
        let Some(number) = self.fences.find(key, Direction::Forward) else { return Ok(None) };
        let unkept;
        let (index, hints) = match self.kept[number].get() {
            Some(kept) => (&kept.page, &*kept.hints),
            None => {
                unkept = match self.file.store.cache.get(self.index_id(number), 0..0) {
                    Some(page) => page,
                    None => Box::pin(self.load_index(lane, number, Priority::Index)).await?,
                };
                self.keep(number);
                (&unkept, &[][..])
            }
        };
        // The filter costs a cache miss too. When a hit is likely, it is asked only to spare a disk read.
        let opening = self.file.store.opening;
        let hits = HITS.get().filter(|&(of, _)| of == opening).map_or(0, |(_, hits)| hits);
        let (section, expects_hit) = (self.section(number, index), is_oldest && hits >= STREAK);
        let found = 'search: {
            if !expects_hit && !section.may_contain(hash) {
                break 'search None;
            }
            prefetch(hints.as_ptr().cast(), size_of_val(hints));
            let position = section.find(key, Direction::Forward);
            let block = self.block_place(number, section, position);
            let probe = Block::first_probe(hash, block.rows);
            let cached = self.file.store.cache.get_hinted(block.id, hints.get(position), probe..probe + 1);
            let (page, is_indexed) = match cached {
                Some(page) => (page, true),
                None if expects_hit && !section.may_contain(hash) => break 'search None,
                None => Box::pin(self.load_block(lane, &block)).await?,
            };
            let row = match is_indexed {
                true => Block { page: &page, rows: block.rows }.find(key, hash),
                false => {
                    block::search(&page, key).or_else(|damage| self.blame(damage, block.extent.start))?
                }
            };
            let row = row.and_then(|row| row.as_of(at.seq));
            let Some(row) = row else { break 'search None };
            Some(match row.blob() {
                _ if row.is_dead(|| lane.time_of(at)) => Found::Dead,
                Some(blob) => Found::Blob(blob, row.deadline()),
                None => {
                    let (value, deadline) = (row.plain().value, row.deadline());

                    let start = value.as_ptr().addr() - page.as_ptr().addr();
                    Found::Value(Lent { range: start..start + value.len(), page }, deadline)
                }
            })
        };
        if is_oldest {
            HITS.set(found.is_some().then_some((opening, hits.saturating_add(1))));
        }
        Ok(found)
    }

    fn keep(&self, section: usize) {
        let cache = &self.file.store.cache;
        let hints = || (0..self.sections[section].shape.blocks).map(|_| Hint::default()).collect();
        if let Some(page) = cache.keep(self.index_id(section))
            && self.kept[section].set(KeptIndex { page, hints: hints() }).is_err()
        {
            cache.release_kept(1);
        }
    }

    pub(super) async fn load_index(&self, lane: &Lane, number: usize, priority: Priority) -> Result<Page> {
        let place = &self.sections[number];
        let window = self.file.read(lane, place.index.clone(), priority).await?;
        self.unpack(window.part(&place.index), place.index.start, |envelope| {
            self.file.store.cache.insert(self.index_id(number), envelope.plain_len(), priority, |page| {
                envelope.unpack(page)?;
                self.section(number, page).check(place.index.start - place.start)
            })
        })
    }

    /// Says whether the block is indexed. One that serves a single lookup is just its rows.
    async fn load_block(&self, lane: &Lane, block: &BlockPlace) -> Result<(Page, bool)> {
        let window = self.file.read(lane, block.extent.clone(), Priority::Normal).await?;
        let bytes = window.part(&block.extent);
        if window.deserves_slot(&self.file.store.cache) {
            return Ok((self.unpack_block(block, bytes, Priority::Normal)?, true));
        }
        Ok((self.unpack(bytes, block.extent.start, |envelope| envelope.to_vec().map(Page::Private))?, false))
    }

    #[inline]
    pub(super) fn index_id(&self, section: usize) -> PageId {
        self.file.page(self.sections[section].first_page)
    }

    #[inline]
    pub(super) fn section<'a>(&'a self, number: usize, page: &'a [u8]) -> Section<'a> {
        Section { page, shape: self.sections[number].shape, fence: &self.fences.keys()[number] }
    }

    #[inline]
    pub(super) fn block_place(&self, number: usize, section: Section<'_>, block: usize) -> BlockPlace {
        let (place, extent) = (&self.sections[number], section.extent(block));
        BlockPlace {
            id: self.file.page(place.first_page + 1 + block as u32),
            extent: place.start + extent.start..place.start + extent.end,
            rows: section.rows(block),
        }
    }

    pub(super) fn unpack_block(&self, block: &BlockPlace, bytes: &[u8], priority: Priority) -> Result<Page> {
        let lookup = if priority == Priority::None { Lookup::ByPosition } else { Lookup::ByKey };
        self.unpack(bytes, block.extent.start, |envelope| {
            let len = block::unpacked_len(block.rows, envelope.plain_len());
            self.file.store.cache.insert(block.id, len, priority, |page| {
                envelope.unpack(&mut page[block::unpacked_len(block.rows, 0)..])?;
                block::index(page, block.rows, lookup)
            })
        })
    }

    fn unpack(
        &self,
        bytes: &[u8],
        offset: u64,
        into: impl FnOnce(Envelope<'_>) -> Result<Page, Damage>,
    ) -> Result<Page> {
        let page = Envelope::check(bytes, self.file.place(offset)).and_then(into);
        page.or_else(|damage| self.blame(damage, offset))
    }

    #[cold]
    fn blame<T>(&self, damage: Damage, offset: u64) -> Result<T> {
        Err(damage).at(&self.file.path(), offset)
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.file.store.cache.release_kept(self.kept.iter().filter_map(OnceLock::get).count());
    }
}

impl Deref for Lent {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.page[self.range.clone()]
    }
}
