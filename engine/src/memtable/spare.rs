use crate::{
    base::{ProcessId, Result},
    memory::{HUGE_PAGE, Paging, Region},
};
use parking_lot::Mutex;
use std::sync::Arc;

/// Where one shard's memtables get their memory: from the last one that was freed, if it has been kept.
/// Fresh pages are dear, and commits wait for them.
pub(crate) struct SpareArena {
    paging: Paging,
    is_kept: bool,
    map: Mutex<Option<Region>>,
    /// A forked child keeps nothing, since the lock may have been held at the fork.
    process: ProcessId,
}

impl SpareArena {
    pub fn new(paging: Paging, is_kept: bool) -> Arc<Self> {
        Arc::new(Self { paging, is_kept, map: Mutex::new(None), process: ProcessId::current() })
    }

    /// At least `len` bytes, which hold anything. A map made for an oversized batch is not used again.
    pub(super) fn take(&self, len: usize) -> Result<Region> {
        let kept = self.map.lock().take().filter(|map| (len..2 * len).contains(&map.len()));
        kept.map_or_else(|| Region::reserve(len, self.paging), Ok)
    }

    /// Keeps the first `used` bytes of the map resident.
    pub(super) fn give(&self, map: Region, used: usize) {
        if self.is_kept && self.process.is_current() {
            // SAFETY: the map is ours alone, and nothing refers to its contents any more.
            unsafe { map.discard(used.next_multiple_of(HUGE_PAGE)..map.writable()) };
            let _older = self.map.lock().replace(map);
        }
    }

    pub fn release(&self) {
        let _map = self.map.lock().take();
    }
}
