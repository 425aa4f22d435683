use super::work::Work;
use crate::{
    base::{Error, Result},
    commit::ReadSet,
    db::{Batch, Snapshot},
};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use std::sync::Arc;

/// What a transaction shares with its iterators and futures.
pub(super) struct Shared {
    pub snapshot: Snapshot,
    /// `None` once it has ended.
    work: Mutex<Option<Work>>,
}

impl Shared {
    pub fn new(snapshot: Snapshot) -> Arc<Self> {
        Arc::new(Self { snapshot, work: Mutex::new(Some(Work::default())) })
    }

    pub fn work(&self) -> Result<MappedMutexGuard<'_, Work>> {
        MutexGuard::try_map(self.work.lock(), Option::as_mut).map_err(|_| ended())
    }

    pub fn end(&self) -> Result<(Batch, ReadSet)> {
        self.work.lock().take().map(Work::into_parts).ok_or_else(ended)
    }
}

fn ended() -> Error {
    Error::invalid("the transaction has ended")
}
