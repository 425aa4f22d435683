use crate::{
    base::{ProcessId, Result},
    memory::{Budget, Charge, HUGE_PAGE, MemoryAccount, MemoryUse, Paging, Region},
};
use parking_lot::Mutex;
use std::sync::Arc;

/// Where one shard's memtables get their memory: from the last one that was freed, if it has been kept.
/// Fresh pages are dear, and commits wait for them.
pub(crate) struct SpareArena {
    state: Mutex<State>,
    memory: Arc<MemoryAccount>,
    /// A forked child keeps nothing, since the lock may have been held at the fork.
    process: ProcessId,
}

struct State {
    paging: Paging,
    keeps: bool,
    kept: Option<(Region, Charge)>,
}

impl SpareArena {
    pub fn new(memory: &Arc<MemoryAccount>) -> Arc<Self> {
        let state = Mutex::new(State { paging: Paging::Small, keeps: false, kept: None });
        Arc::new(Self { state, memory: memory.clone(), process: ProcessId::current() })
    }

    /// Uses huge pages, and keeps maps, if there is room for that in `budget`.
    pub fn adapt_to(&self, budget: &Budget) {
        let mut state = self.state.lock();
        state.paging = budget.memtable_paging;
        state.keeps = budget.keeps_arenas;
    }

    /// At least `len` bytes, which hold anything. A map made for an oversized batch is not used again.
    pub(super) fn take(&self, len: usize) -> Result<Region> {
        let mut state = self.state.lock();
        let (kept, paging) = (state.kept.take(), state.paging);
        drop(state);
        let fitting = kept.map(|(map, _)| map).filter(|map| (len..2 * len).contains(&map.len()));
        fitting.map_or_else(|| Region::reserve(len, paging), Ok)
    }

    /// Keeps the first `used` bytes of the map resident.
    pub(super) fn give(&self, map: Region, used: usize) {
        if self.process.is_current() && self.state.lock().keeps {
            // SAFETY: the map is ours alone, and nothing refers to its contents any more.
            unsafe { map.discard(used.next_multiple_of(HUGE_PAGE)..map.writable()) };
            let _older =
                self.state.lock().kept.replace((map, self.memory.charge(MemoryUse::WriteBuffers, used)));
        }
    }

    /// Frees the map that is kept, and keeps none until the next generation begins.
    pub fn release(&self) {
        let (_map, mut state);
        state = self.state.lock();
        state.keeps = false;
        _map = state.kept.take();
    }
}
