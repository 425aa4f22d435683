use super::{target::Target, unflushed::flush_into};
use crate::{
    background::Owners,
    base::{Error, Result, Seq},
    engine::directory::{Access, manifest_of_copy, permissions_of},
    io::{Lane, Location},
    scheduler::Goal,
    version::ReadState,
};
use std::{path::PathBuf, sync::Arc};

/// The database that checkpoints are taken of.
#[derive(Clone)]
pub(in crate::engine) struct Source {
    owners: Arc<Owners>,
    access: Access,
}

impl Source {
    pub fn new(owners: Arc<Owners>, access: Access) -> Self {
        Self { owners, access }
    }

    /// Makes the directory, and checks that a checkpoint may go there.
    pub async fn prepare(&self, lane: &Lane, dir: PathBuf) -> Result<()> {
        self.claim(lane, dir).await.map(drop)
    }

    pub async fn checkpoint(&self, lane: &Lane, dir: PathBuf) -> Result<Seq> {
        let Owners { read_states, versions, store, log, .. } = &*self.owners;
        let target = self.claim(lane, dir).await?;
        let (read_state, seq) = if self.may_flush() {
            self.flush().await?
        } else {
            let durable = read_states.durable();
            let read_state = read_states.current()?.clone();
            let seq = durable.max(read_state.version.flushed);
            (read_state, seq)
        };
        let present = target.clear(&read_state.version.to_record(), seq).await?;
        let (version, numbering_store) = if read_state.version.flushed < seq {
            let own_store = target.store(store);
            (flush_into(&own_store, lane, &read_state, seq).await?, own_store)
        } else {
            (read_state.version.clone(), store.clone())
        };
        drop(read_state);
        let mut manifest = manifest_of_copy(
            target.database,
            version.to_record(),
            &numbering_store,
            versions.log().retention(),
        );
        manifest.head.checkpoint_of = Some(log.database);
        manifest.head.clock = lane.timeline().state().record;
        manifest.head.early_expiry = versions.early_expiry();
        target.fill(store, &manifest, present).await?;
        tracing::info!(dir = %target.dir.display(), %seq, "took a checkpoint");
        Ok(seq)
    }

    /// Otherwise the checkpoint gets runs of its own for the commits that are only in the log.
    fn may_flush(&self) -> bool {
        self.access != Access::Read && !self.owners.versions.is_pristine()
    }

    async fn claim<'a>(&self, lane: &'a Lane, dir: PathBuf) -> Result<Target<'a>> {
        let Owners { read_states, pipeline, lifecycle, store, log, .. } = &*self.owners;
        let dir = Location::from(&*dir);
        if dir.path() == store.dir.path() {
            return Err(Error::invalid("a database cannot be its own checkpoint"));
        }
        if self.may_flush() && read_states.current()?.version.flushed < pipeline.last() {
            let unflushed =
                |error: Error| Error::new(error.kind(), format!("a checkpoint needs a flush, but {error}"));
            lifecycle.check_writable().map_err(unflushed)?;
        }
        let permissions = permissions_of(lane, &store.dir).await?;
        Target::claim(lane, &dir.with_permissions(Some(permissions)), log.database).await
    }

    /// Returns a version of exactly the commits so far, and the last of them.
    async fn flush(&self) -> Result<(Arc<ReadState>, Seq)> {
        let Owners { gate, goals, read_states, .. } = &*self.owners;
        let read_point = loop {
            match gate.cut_generation() {
                Ok(read_point) => break read_point,
                Err(older) => goals.reach(Goal::Flushed(older)).await?,
            }
        };
        let seq = read_point.pin.seq;
        goals.reach(Goal::Flushed(seq)).await?;
        let version = read_states.read(Some(&read_point))?.0.version.clone();
        assert!(version.flushed == seq, "the generation was cut there");
        Ok((ReadState::of(version), seq))
    }
}
