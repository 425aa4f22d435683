//! Copying a live database. A checkpoint is the files of one tree, and a manifest with an empty log.

use super::{
    Access, Engine, Paths, create_dirs,
    directory::{check_creation, data_files, invalid},
    lock,
};
use crate::{
    base::{Error, Result, Seq},
    format::{
        DatabaseId, Locate,
        document::{DataHeader, Document, Unfinished},
        envelope::Checker,
        log_record::LogRecord,
        manifest::{Manifest, TreeRecord},
        names::{MANIFEST, Numbered, UNFINISHED},
        tail::Tail,
    },
    io::{Lane, Mode, Sharing},
    upkeep::write_manifest,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

impl Engine {
    /// A shard does the work, which goes on even if the future is dropped.
    pub fn checkpoint(&self, dir: PathBuf) -> impl Future<Output = Result<Seq>> + use<> {
        let (commits, views, store, upkeep) =
            (self.commits.clone(), self.views.clone(), self.store.clone(), self.upkeep.clone());
        let source = self.log.database;
        self.errands[self.errands.len() - 1].run(async move |lane| {
            if dir == store.dir {
                return Err(invalid("a database cannot be its own checkpoint".into()));
            }
            if views.current()?.tree.flushed < commits.last() {
                let unflushed = |error: Error| {
                    Error::new(error.kind(), format!("a checkpoint needs a flush, but {error}"))
                };
                commits.check_writable().map_err(unflushed)?;
            }
            create_dirs(&lane, &dir).await?;
            let _lock = lock(&lane, &dir, Sharing::Nobody).await?;
            let earlier = claim(&lane, &dir, source).await?;

            let instant = loop {
                match commits.cut() {
                    Ok(instant) => break instant,
                    Err(older) => upkeep.flush_through(older).await?,
                }
            };
            let seq = instant.moment.seq;
            upkeep.flush_through(seq).await?;
            let tree = views.read(Some(&instant))?.0.tree.clone();
            assert!(tree.flushed == seq, "the generation was cut there");
            drop(instant);

            let mut log = LogRecord::default();
            log.set_retention(upkeep.log_record().feed.as_ref().map_or(0, |feed| feed.retention), seq);
            let manifest = Manifest {
                database: earlier
                    .as_ref()
                    .map_or(DatabaseId(lane.platform().random()?), |earlier| earlier.database),
                log_dir: None,
                log,
                next_file: store.next_file(),
                expired_through: store.expired_through(),
                checkpoint_of: Some(source),
                last_writer: Vec::new(),
                tree: tree.to_record(),
            };
            let earlier = earlier.map(|earlier| earlier.tree).unwrap_or_default();
            update(&lane, (&store.dir, &dir), (&earlier, &manifest), store.budget.chunk).await?;
            tracing::info!(dir = %dir.display(), %seq, "took a checkpoint");
            Ok(seq)
        })
    }
}

/// Checks that the directory may be overwritten, and returns the manifest of the checkpoint in it.
async fn claim(lane: &Lane, dir: &Path, source: DatabaseId) -> Result<Option<Manifest>> {
    if let Some(bytes) = lane.read_file(&dir.join(MANIFEST)).await? {
        // An earlier attempt may have died between its rename and its sync.
        lane.sync_dir(dir).await?;
        let manifest = Manifest::decode(&bytes, &dir.join(MANIFEST), 0)?;
        return if manifest.checkpoint_of == Some(source) { Ok(Some(manifest)) } else { Err(occupied(dir)) };
    }
    let marker = dir.join(UNFINISHED);
    if lane.try_open(marker.clone(), Mode::Read).await?.is_none() {
        let paths = Paths { data: dir.into(), log: None, access: Access::Create };
        check_creation(lane, &paths, &data_files(lane, dir).await?).await?;
    }
    // Without the marker, what a crash leaves here would look like a database that has lost its manifest.
    lane.replace((&marker.with_extension("new"), &marker), &Unfinished.encode(), 0).await.map(|()| None)
}

fn occupied(dir: &Path) -> Error {
    invalid(format!("{} holds a database that is not an unchanged checkpoint of this one", dir.display()))
}

/// What a manifest says of one file.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Named {
    header: DataHeader,
    /// Where its envelopes end.
    end: u64,
    size: u64,
}

fn files(tree: &TreeRecord) -> BTreeMap<(u64, Numbered), Named> {
    let runs = tree.runs.iter().map(|run| {
        let header = DataHeader { origin: run.origin, file: run.id };
        ((run.id, Numbered::Run), Named { header, end: run.tail_offset, size: run.size })
    });
    let blob_files = tree.blob_files.iter().map(|file| {
        let header = DataHeader { origin: file.origin, file: file.id };
        ((file.id, Numbered::Blobs), Named { header, end: header.end() + file.blob_bytes, size: file.size })
    });
    runs.chain(blob_files).collect()
}

/// The earlier checkpoint stays whole until the new manifest is durable.
async fn update(
    lane: &Lane,
    (from, to): (&Path, &Path),
    (earlier, manifest): (&TreeRecord, &Manifest),
    chunk: usize,
) -> Result<()> {
    let is_newer = earlier.flushed > manifest.tree.flushed;
    let (earlier, wanted) = (files(earlier), files(&manifest.tree));
    // A copy of the source has its id, but can be behind it or have given the same number to another file.
    if is_newer || wanted.iter().any(|(file, named)| earlier.get(file).is_some_and(|other| other != named)) {
        return Err(occupied(to));
    }
    let path = |dir: &Path, &(id, kind): &(u64, Numbered)| dir.join(kind.name(id));
    let mut kept = BTreeSet::new();
    for file in data_files(lane, to).await? {
        let size = lane.open(path(to, &file), Mode::Read).await?.len;
        if earlier.get(&file).is_some_and(|named| named.size == size) {
            kept.insert(file);
        } else {
            lane.remove(&path(to, &file)).await?;
        }
    }
    for (file, &named) in wanted.iter().filter(|(file, _)| !kept.contains(file)) {
        if !lane.link(&path(from, file), &path(to, file)).await? {
            copy(lane, (&path(from, file), &path(to, file)), (file.1, named), chunk).await?;
        }
    }
    lane.sync_dir(to).await?;
    write_manifest(lane, to, manifest).await?;
    for file in kept.iter().filter(|file| !wanted.contains_key(file)) {
        lane.remove(&path(to, file)).await?;
    }
    lane.remove(&to.join(UNFINISHED)).await
}

/// Reads and checks each chunk while the one before is written, so that damage never replaces a good backup.
async fn copy(
    lane: &Lane,
    (from, to): (&Path, &Path),
    (kind, named): (Numbered, Named),
    chunk: usize,
) -> Result<()> {
    let (from, to) = (lane.open(from.into(), Mode::Read).await?, lane.open(to.into(), Mode::Create).await?);
    let (mut checker, mut tail, mut writing) =
        (Checker::new(named.header.place(named.header.end())), Vec::new(), None);
    for offset in (0..named.size).step_by(chunk) {
        let (_, bytes) = lane.read(&from, offset..named.size.min(offset + chunk as u64)).await?;
        let [start, end] =
            [named.header.end(), named.end].map(|at| bytes.len().min(at.saturating_sub(offset) as usize));
        checker.feed(&bytes[start..end]).at(&from.path, checker.place.offset)?;
        tail.extend(&bytes[end..]);
        if let Some(earlier) = writing.replace(lane.write(&to, offset, bytes)) {
            earlier.await?;
        }
    }
    if let Some(last) = writing {
        last.await?;
    }
    if kind == Numbered::Run {
        Tail::decode(&tail, &from.path, named.end)?;
    }
    lane.sync(&to).await
}
