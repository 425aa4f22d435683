//! The new database, which is runs and a manifest. Its first opening gives it a log.

use crate::{
    base::{Error, ErrorKind, KeyRange, Result, Seq},
    engine::{DirLock, has_remains, lock_copy, manifest_of_copy, permissions_of, unfinished},
    examine::{files::Reader, inventory::Inventory, stack::Stack, survey::Survey},
    format::{DatabaseId, Origin, names::MANIFEST, row::Row},
    io::{Lane, Location, at_once},
    manifest::write_manifest,
    memory::Budget,
    run::{PageCache, RunWriter, Store, StoreConfig},
    version::{Content, Layer, Slice, Version, Vnode},
};
use std::{path::Path, sync::Arc};

/// Sizes the writers' buffers. Nothing is cached.
const BUDGET: usize = 64 << 20;
/// A run is about as large as a vnode, so that a compaction can free it.
const SAMPLES_PER_RUN: u64 = 32;

pub(super) struct Destination<'a> {
    lane: &'a Lane,
    store: Arc<Store>,
    shards: usize,
    sample_spacing: u64,
    largest_pile: usize,
    _lock: DirLock,
}

impl<'a> Destination<'a> {
    pub fn claim(survey: &'a Survey, original: &Inventory, dir: &Path, memory: usize) -> Result<Self> {
        let (lane, shown) = (&survey.lane, dir.display());
        if dir.starts_with(&original.dir) || dir.starts_with(original.log.location.path()) {
            return Err(Error::invalid(format!(
                "{shown} is inside the database, which salvage does not change"
            )));
        }
        let permissions = at_once(permissions_of(lane, &original.dir.as_path().into()))?;
        let (dir, lock) =
            at_once(take_vacant(lane, &Location::from(dir).with_permissions(Some(permissions))))?;

        let (platform, budget) = (lane.platform(), Budget::new(BUDGET, 1));
        let expired =
            original.manifest.as_ref().map(|manifest| manifest.head.expired_through).unwrap_or_default();
        let (origin, machine) = (Origin(platform.random()?), platform.machine());
        let config = StoreConfig {
            dir: dir.clone(),
            origin,
            budget,
            next_file: 1,
            expired_through: expired,
            page_cache: PageCache::Bypass,
        };
        let store = Store::standalone(config, lane.pools())?;
        let mut files = original.runs.values().chain(original.blob_files.values());
        let bytes = files
            .try_fold(0, |bytes, file| Reader::open(survey, &file.path, 0).map(|file| bytes + file.len))?;
        let sample_spacing =
            Version::of_layers(vec![]).sample_spacing(bytes, machine.cpus, budget.smallest_vnode);
        at_once(unfinished::flag(lane, &dir))?;
        // The log and the indexes each have one.
        Ok(Self { lane, store, shards: machine.cpus, sample_spacing, largest_pile: memory / 2, _lock: lock })
    }

    pub fn output(&self) -> Output<'_> {
        Output { destination: self, writer: None, logical_bytes: 0, slices: Vec::new() }
    }

    pub fn spill_if_full(&self, stack: &mut Stack<'_>) -> Result<()> {
        if stack.pile.size > self.largest_pile {
            let mut output = self.output();
            stack.pile.rows(&KeyRange::all()).try_for_each(|row| output.add(row))?;
            stack.replace_pile(self.store.dir.path(), output.finish()?);
        }
        Ok(())
    }

    /// Makes a database of `slices`, no two of which share a key, as of commit `last`.
    pub fn finish(&self, slices: Vec<Slice>, last: Seq, original: &Inventory) -> Result<()> {
        let (lane, store) = (self.lane, &self.store);
        let layers =
            slices.into_iter().map(|slice| Layer { last_commit: last, content: Content::Rows(slice) });
        let whole = Vnode::new(KeyRange::all(), layers.collect());
        let vnodes = Version::reshape(vec![whole], &[], self.shards, store.budget.smallest_vnode);
        let version = Version::new(last, vnodes, self.shards);
        let retention = original.manifest.as_ref().map_or(0, |manifest| manifest.head.log.retention());
        let early_expiry = original.manifest.as_ref().and_then(|manifest| manifest.head.early_expiry);
        let database = DatabaseId(lane.platform().random()?);
        let mut manifest = manifest_of_copy(database, version.to_record(), store, retention);
        manifest.head.clock = original.clock();
        manifest.head.early_expiry = early_expiry;
        at_once(async {
            self.delete_unused_files().await?;
            lane.sync_dir(&store.dir).await?;
            write_manifest(lane, &store.dir, &manifest).await?;
            unfinished::unflag(lane, &store.dir).await
        })
    }

    async fn delete_unused_files(&self) -> Result<()> {
        while let Some((id, kind)) = self.store.evict_released(self.lane).await {
            self.lane.remove(&self.store.dir.join(kind.name(id))).await?;
        }
        Ok(())
    }

    pub fn unreliable(&self) -> Error {
        let message = format!("what was just written to {} cannot be read back", self.store.dir.display());
        Error::new(ErrorKind::Io, message)
    }

    /// Empties the directory, in an order that never leaves part of a database looking whole.
    pub fn abandon(&self) {
        let (lane, dir) = (self.lane, &self.store.dir);
        let _: Result<()> = at_once(async {
            lane.remove(&dir.join(MANIFEST)).await?;
            self.delete_unused_files().await?;
            unfinished::unflag(lane, dir).await
        });
    }
}

/// Takes any directory in which a new database could be made.
async fn take_vacant(lane: &Lane, dir: &Location) -> Result<(Location, DirLock)> {
    let (dir, mut lock) = lock_copy(lane, dir).await?;
    if lane.inspect(&dir.join(MANIFEST)).await?.is_some()
        || unfinished::is_flagged(lane, &dir).await?
        || has_remains(lane, &dir).await?
    {
        return Err(Error::invalid(format!("{} is not empty: it holds a database's files", dir.display())));
    }
    lock.complete(lane, &dir).await?;
    lane.restrict(&dir).await?;
    Ok((dir, lock))
}

/// Writes ascending rows as a series of runs.
pub(super) struct Output<'a> {
    destination: &'a Destination<'a>,
    writer: Option<RunWriter<'a>>,
    logical_bytes: u64,
    slices: Vec<Slice>,
}

impl Output<'_> {
    pub fn add(&mut self, row: Row<'_>) -> Result<()> {
        let Destination { lane, store, sample_spacing, .. } = self.destination;
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => none.insert(at_once(RunWriter::create(store, lane, *sample_spacing))?),
        };
        at_once(writer.add(row))?;
        self.logical_bytes += (row.key.len() + row.value.len()) as u64;
        if self.logical_bytes >= SAMPLES_PER_RUN * sample_spacing { self.end_run() } else { Ok(()) }
    }

    fn end_run(&mut self) -> Result<()> {
        self.logical_bytes = 0;
        if let Some((part, writer)) =
            self.writer.take().and_then(|mut writer| Some((writer.end_part()?, writer)))
        {
            self.slices.push(Slice { run: Arc::new(at_once(writer.finish(|_| None))?), part });
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Slice>> {
        self.end_run().map(|()| self.slices)
    }
}
