//! What a failure of background work does to the database.

use crate::{
    base::{ErrorKind, Result},
    lifecycle::Lifecycle,
    space::{DiskEvent, DiskSpace},
};
use std::{sync::Arc, time::Duration};

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(250);
const MOST_DOUBLINGS: u32 = 8;

/// Longer each time, so that a database on a full or failing disk is as good as idle.
pub(crate) fn retry_delay(earlier_failures: u32) -> Duration {
    FIRST_RETRY_DELAY * (1 << earlier_failures.min(MOST_DOUBLINGS))
}

#[derive(Clone)]
pub(crate) struct ErrorHandler {
    lifecycle: Arc<Lifecycle>,
    disk: Arc<DiskSpace>,
}

impl ErrorHandler {
    pub fn new(lifecycle: Arc<Lifecycle>, disk: Arc<DiskSpace>) -> Self {
        Self { lifecycle, disk }
    }

    /// Passes on the outcome of a change to the database's files. A shortage loses nothing and may pass.
    /// Any other failure stops writes.
    pub fn handle<T>(&self, outcome: Result<T>) -> Result<T> {
        match &outcome {
            Err(error) if error.is_no_space() => self.disk.note(DiskEvent::NoSpaceError),
            Err(error) if error.may_pass() => tracing::warn!(%error, "background work will be tried again"),
            Err(error) if error.kind() != ErrorKind::Closed => self.lifecycle.fail(error),
            _ => {}
        }
        outcome
    }
}
