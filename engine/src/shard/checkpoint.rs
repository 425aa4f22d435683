//! Copying a live database. A checkpoint is the files of one tree, and a manifest with an empty log.

use super::{
    Access, Engine, Paths, create_dirs,
    directory::{check_creation, data_files, invalid},
    lock,
};
use crate::{
    base::{Error, Result, Seq},
    format::{
        DatabaseId, Origin,
        document::{Document, Unfinished},
        log_record::LogRecord,
        manifest::{Manifest, TreeRecord},
        names::{MANIFEST, Numbered, UNFINISHED},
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

fn files(tree: &TreeRecord) -> BTreeMap<(u64, Numbered), Origin> {
    let runs = tree.runs.iter().map(|run| ((run.id, Numbered::Run), run.origin));
    runs.chain(tree.blob_files.iter().map(|file| ((file.id, Numbered::Blobs), file.origin))).collect()
}

/// The earlier checkpoint stays whole until the new manifest is durable.
async fn update(
    lane: &Lane,
    (from, to): (&Path, &Path),
    (earlier, manifest): (&TreeRecord, &Manifest),
    chunk: usize,
) -> Result<()> {
    let (earlier, wanted) = (files(earlier), files(&manifest.tree));
    // A copy of the source has its id, and can have given the same number to another file.
    if wanted.iter().any(|(file, origin)| earlier.get(file).is_some_and(|other| other != origin)) {
        return Err(occupied(to));
    }
    let path = |dir: &Path, &(id, kind): &(u64, Numbered)| dir.join(kind.name(id));
    let (kept, leftovers): (BTreeSet<_>, BTreeSet<_>) =
        data_files(lane, to).await?.into_iter().partition(|file| earlier.contains_key(file));
    for file in &leftovers {
        lane.remove(&path(to, file)).await?;
    }
    for file in wanted.keys().filter(|file| !kept.contains(file)) {
        if !lane.link(&path(from, file), &path(to, file)).await? {
            copy(lane, &path(from, file), &path(to, file), chunk).await?;
        }
    }
    lane.sync_dir(to).await?;
    write_manifest(lane, to, manifest).await?;
    for file in kept.iter().filter(|file| !wanted.contains_key(file)) {
        lane.remove(&path(to, file)).await?;
    }
    lane.remove(&to.join(UNFINISHED)).await
}

/// Reads each chunk while the one before is written. Files are whole blocks long.
async fn copy(lane: &Lane, from: &Path, to: &Path, chunk: usize) -> Result<()> {
    let (from, to) = (lane.open(from.into(), Mode::Read).await?, lane.open(to.into(), Mode::Create).await?);
    let mut writing = None;
    for offset in (0..from.len).step_by(4 * chunk) {
        let (_, bytes) = lane.read(&from, offset..from.len.min(offset + 4 * chunk as u64)).await?;
        if let Some(earlier) = writing.replace(lane.write(&to, offset, bytes)) {
            earlier.await?;
        }
    }
    if let Some(last) = writing {
        last.await?;
    }
    lane.sync(&to).await
}
