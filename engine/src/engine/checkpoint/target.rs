//! The directory that a checkpoint goes into. An earlier one there stays whole until the new manifest is durable.

use crate::{
    base::{Error, Result, Seq},
    engine::directory::{DirLock, data_files, has_remains, lock_copy, unfinished},
    format::{
        DatabaseId, Locate, Origin,
        document::Document,
        envelope::Checker,
        manifest::{Manifest, NamedFile, VersionRecord},
        names::{MANIFEST, Numbered},
        tail::Tail,
    },
    io::{Lane, Location, Mode},
    manifest::{ManifestFile, write_manifest},
    memory::BLOCK,
    run::{PageCache, Store, StoreConfig},
};
use std::{collections::BTreeSet, sync::Arc};

/// The files that only a checkpoint has are numbered this far past the source's, so that the next checkpoint,
/// which replaces them, brings none of the same name.
const OWN_FILES_AHEAD: u64 = 1 << 20;

type FileName = (u64, Numbered);

pub(super) struct Target<'a> {
    lane: &'a Lane,
    pub dir: Location,
    pub database: DatabaseId,
    /// That of the files which are written here, and not brought from the source.
    origin: Origin,
    earlier: Option<Manifest>,
    _lock: DirLock,
}

fn path(dir: &Location, &(id, kind): &FileName) -> Location {
    dir.join(kind.name(id))
}

fn occupied(dir: &Location) -> Error {
    Error::invalid(format!(
        "{} holds a database that is not an unchanged checkpoint of this one",
        dir.display()
    ))
}

impl<'a> Target<'a> {
    /// Checks that the directory may be overwritten by a checkpoint of `source`.
    pub async fn claim(lane: &'a Lane, dir: &Location, source: DatabaseId) -> Result<Self> {
        let (dir, mut lock) = lock_copy(lane, dir).await?;
        let earlier = ManifestFile::open(lane, &dir).await?.map(|(_, manifest)| manifest);
        let database = match &earlier {
            Some(earlier) if earlier.head.checkpoint_of == Some(source) => earlier.head.database,
            Some(_) => return Err(occupied(&dir)),
            None if !unfinished::is_flagged(lane, &dir).await? && has_remains(lane, &dir).await? => {
                return Err(Error::missing(dir.join(MANIFEST).path()));
            }
            None => DatabaseId(lane.platform().random()?),
        };
        lock.complete(lane, &dir).await?;
        lane.restrict(&dir).await?;
        if earlier.is_none() {
            unfinished::flag(lane, &dir).await?;
        }
        Ok(Self { lane, dir, database, origin: Origin(lane.platform().random()?), earlier, _lock: lock })
    }

    /// Makes way for the files of `version` and the commits up to `last`. Returns the earlier checkpoint's sound files.
    pub async fn clear(&self, version: &VersionRecord, last: Seq) -> Result<BTreeSet<FileName>> {
        let (lane, dir) = (self.lane, &self.dir);
        let is_newer = self.earlier.as_ref().is_some_and(|earlier| earlier.version.flushed > last);
        let earlier = self.earlier.as_ref().map(|earlier| earlier.version.files()).unwrap_or_default();
        // A copy of the source has its id, but can be behind it or have given the same number to another file.
        let clashes =
            |(file, named): (&FileName, &NamedFile)| earlier.get(file).is_some_and(|other| other != named);
        if is_newer || version.files().iter().any(clashes) {
            return Err(occupied(dir));
        }
        let mut present = BTreeSet::new();
        for file in data_files(lane, dir).await? {
            let size = lane.open(&path(dir, &file), Mode::Read).await?.len;
            if earlier.get(&file).is_some_and(|named| named.size == size) {
                present.insert(file);
            } else {
                lane.remove(&path(dir, &file)).await?;
            }
        }
        Ok(present)
    }

    /// Where to write files that the source does not have.
    pub fn store(&self, source: &Store) -> Arc<Store> {
        let unused = self.earlier.as_ref().map_or(0, |earlier| earlier.head.next_file);
        let next_file = unused.max(source.next_file() + OWN_FILES_AHEAD);
        let config = StoreConfig {
            dir: self.dir.clone(),
            origin: self.origin,
            budget: source.budget,
            next_file,
            expired_through: source.expired_through(),
            page_cache: PageCache::Bypass,
        };
        Store::new(config, &source.resources, &source.memory)
    }

    /// Brings the files that are not `present`, and makes the directory the database of `manifest`.
    pub async fn fill(&self, source: &Store, manifest: &Manifest, present: BTreeSet<FileName>) -> Result<()> {
        let (lane, dir, wanted) = (self.lane, &self.dir, manifest.version.files());
        let may_link = self.may_link().await?;
        for (file, &named) in &wanted {
            let (from, to) = (path(&source.dir, file), path(dir, file));
            let is_here = present.contains(file) || named.header.origin == self.origin;
            if !(is_here || may_link && lane.link(&from, &to).await?) {
                copy(lane, &from, &to, named, source.budget.chunk).await?;
            }
        }
        lane.sync_dir(dir).await?;
        write_manifest(lane, dir, manifest).await?;
        for file in data_files(lane, dir).await?.iter().filter(|file| !wanted.contains_key(file)) {
            lane.remove(&path(dir, file)).await?;
        }
        unfinished::unflag(lane, dir).await
    }

    /// A link has the mode of its original, which may rely on its directory to keep others out.
    async fn may_link(&self) -> Result<bool> {
        let both = self.dir.permissions().zip(self.lane.inspect(&self.dir).await?);
        Ok(both.is_some_and(|(source, dir)| source.guards_as_well(dir)))
    }
}

/// Reads and checks each chunk while the one before is written, so that damage never replaces a good backup.
async fn copy(lane: &Lane, from: &Location, to: &Location, named: NamedFile, chunk: usize) -> Result<()> {
    let (from, to) = (lane.open(from, Mode::Read).await?, lane.open(to, Mode::Create).await?);
    let (_, start_of_file) = lane.read(&from, 0..named.size.min(BLOCK as u64)).await?;
    let envelopes = named.envelopes(&start_of_file);
    let mut checker = Checker::new(named.header.place(envelopes.start));
    let (mut tail, mut writing) = (Vec::new(), None);
    for offset in (0..named.size).step_by(chunk) {
        let (_, bytes) = lane.read(&from, offset..named.size.min(offset + chunk as u64)).await?;
        let in_chunk = |at: u64| bytes.len().min(at.saturating_sub(offset) as usize);
        let (start, end) = (in_chunk(envelopes.start), in_chunk(envelopes.end));
        checker.feed(&bytes[start..end]).at(&from.path, checker.place.offset)?;
        tail.extend(&bytes[end..]);
        if let Some(earlier) = writing.replace(lane.write(&to, offset, bytes)) {
            earlier.await?;
        }
    }
    if let Some(last) = writing {
        last.await?;
    }
    if named.kind == Numbered::Run {
        Tail::decode(&tail, &from.path, envelopes.end)?;
    }
    lane.sync(&to).await
}
