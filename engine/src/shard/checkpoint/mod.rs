//! Copying a live database. A checkpoint is the files of one tree, and a manifest with an empty log.

mod target;
mod unflushed;

use super::{Engine, manifest_of_copy, permissions_of};
use crate::{
    base::{Error, Result, Seq},
    commit::Commits,
    format::{DatabaseId, clock::EarlyExpiry},
    io::{Lane, Location, at_once},
    run::Store,
    upkeep::Upkeep,
    version::{ReadStates, Version},
};
use std::{path::PathBuf, sync::Arc};
use target::Target;

/// What a checkpoint needs of the engine, which a shard cannot borrow.
struct Source {
    database: DatabaseId,
    commits: Arc<Commits>,
    read_states: Arc<ReadStates>,
    store: Arc<Store>,
    upkeep: Arc<Upkeep>,
    is_read_only: bool,
    early_expiry: Option<EarlyExpiry>,
}

impl Engine {
    pub async fn checkpoint(&self, dir: PathBuf) -> Result<Seq> {
        let (source, key) = (self.source(), dir.clone());
        self.checkpoints
            .run(self.housekeeper(), key, async move |lane| source.checkpoint(&lane, dir).await)
            .await
    }

    pub fn prepare_checkpoint(&self, dir: PathBuf) -> Result<()> {
        at_once(self.source().claim(&self.caller, dir)).map(drop)
    }

    fn source(&self) -> Source {
        Source {
            database: self.log.database,
            commits: self.commits.clone(),
            read_states: self.read_states.clone(),
            store: self.store.clone(),
            upkeep: self.upkeep.clone(),
            is_read_only: self.is_read_only,
            early_expiry: self.early_expiry,
        }
    }
}

impl Source {
    async fn claim<'a>(&self, lane: &'a Lane, dir: PathBuf) -> Result<Target<'a>> {
        let dir = Location::from(&*dir);
        if dir.path() == self.store.dir.path() {
            return Err(Error::invalid("a database cannot be its own checkpoint"));
        }
        if !self.is_read_only && self.read_states.current()?.version.flushed < self.commits.last() {
            let unflushed =
                |error: Error| Error::new(error.kind(), format!("a checkpoint needs a flush, but {error}"));
            self.commits.check_writable().map_err(unflushed)?;
        }
        let permissions = permissions_of(lane, &self.store.dir).await?;
        Target::claim(lane, &dir.with_permissions(Some(permissions)), self.database).await
    }

    async fn checkpoint(&self, lane: &Lane, dir: PathBuf) -> Result<Seq> {
        let target = self.claim(lane, dir).await?;
        let (version, seq) = if self.is_read_only {
            (self.read_states.current()?.version.clone(), self.commits.last())
        } else {
            self.flush().await?
        };
        let present = target.clear(&version.to_record(), seq).await?;
        let (version, store) = if version.flushed < seq {
            let (read_state, store) = (self.read_states.current()?.clone(), target.store(&self.store)?);
            (unflushed::flush_into(&store, lane, &read_state, seq).await?, store)
        } else {
            (version, self.store.clone())
        };
        let retention = self.upkeep.log_record().retention();
        let mut manifest = manifest_of_copy(target.database, version.to_record(), &store, retention);
        manifest.head.checkpoint_of = Some(self.database);
        manifest.head.clock = lane.timeline().state().record;
        manifest.head.early_expiry = self.early_expiry;
        target.fill(&self.store, &manifest, present).await?;
        tracing::info!(dir = %target.dir.display(), %seq, "took a checkpoint");
        Ok(seq)
    }

    /// Returns a tree of exactly the commits so far, and the last of them.
    async fn flush(&self) -> Result<(Arc<Version>, Seq)> {
        let read_point = loop {
            match self.commits.cut() {
                Ok(read_point) => break read_point,
                Err(older) => self.upkeep.flush_through(older).await?,
            }
        };
        let seq = read_point.pin.seq;
        self.upkeep.flush_through(seq).await?;
        let version = self.read_states.read(Some(&read_point))?.0.version.clone();
        assert!(version.flushed == seq, "the generation was cut there");
        Ok((version, seq))
    }
}
