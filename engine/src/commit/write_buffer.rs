use crate::{
    format::frame::Position,
    memtable::Generation,
    ring::ShardId,
    run::{StoredValues, ValueFile},
};
use parking_lot::Mutex;
use std::{
    collections::BTreeMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

/// A generation of memtables, and the part of the log and the value files that hold the same commits.
pub(crate) struct WriteBuffer {
    pub generation: Arc<Generation>,
    log_bytes: AtomicUsize,
    log_end: Mutex<Position>,
    value_slots: Mutex<BTreeMap<ShardId, ValueSlot>>,
    stored_values: OnceLock<Arc<StoredValues>>,
}

/// Where one shard writes the generation's large values.
#[derive(Default)]
pub(super) enum ValueSlot {
    #[default]
    Unused,
    Open(Box<ValueFile>),
    /// There was no room. The flush copies any values that were in a file.
    Refused,
}

impl WriteBuffer {
    pub(super) fn new(generation: Generation) -> Arc<Self> {
        Arc::new(Self {
            generation: Arc::new(generation),
            log_bytes: 0.into(),
            log_end: Mutex::default(),
            value_slots: Mutex::default(),
            stored_values: OnceLock::new(),
        })
    }

    /// One of its groups has taken `bytes` of log and of value files, up to `end`.
    pub(super) fn note_logged(&self, bytes: usize, end: Position) {
        self.log_bytes.fetch_add(bytes, Relaxed);
        *self.log_end.lock() = end;
    }

    #[inline]
    pub(super) fn log_bytes(&self) -> usize {
        self.log_bytes.load(Relaxed)
    }

    pub(super) fn log_end(&self) -> Position {
        *self.log_end.lock()
    }

    pub(super) fn replace_value_slot(&self, shard: ShardId, slot: ValueSlot) -> ValueSlot {
        self.value_slots.lock().insert(shard, slot).unwrap_or_default()
    }

    /// Finishes its value files. It must take no more commits, and all must be durable.
    pub fn stored_values(&self) -> Arc<StoredValues> {
        let finish = || {
            let slots = std::mem::take(&mut *self.value_slots.lock()).into_values();
            let files =
                slots.filter_map(|slot| if let ValueSlot::Open(file) = slot { Some(*file) } else { None });
            Arc::new(StoredValues::of(files))
        };
        self.stored_values.get_or_init(finish).clone()
    }
}
