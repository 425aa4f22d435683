use crate::{format::frame::Position, memtable::Generation};
use parking_lot::Mutex;
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

/// A generation of memtables, and the part of the log that holds the same commits.
pub(super) struct WriteBuffer {
    pub generation: Arc<Generation>,
    log_bytes: AtomicUsize,
    log_end: Mutex<Position>,
}

impl WriteBuffer {
    pub fn new(generation: Generation) -> Arc<Self> {
        Arc::new(Self { generation: Arc::new(generation), log_bytes: 0.into(), log_end: Mutex::default() })
    }

    /// One of its groups has taken `bytes` of log, up to `end`.
    pub fn note_logged(&self, bytes: usize, end: Position) {
        self.log_bytes.fetch_add(bytes, Relaxed);
        *self.log_end.lock() = end;
    }

    #[inline]
    pub fn log_bytes(&self) -> usize {
        self.log_bytes.load(Relaxed)
    }

    pub fn log_end(&self) -> Position {
        *self.log_end.lock()
    }
}
