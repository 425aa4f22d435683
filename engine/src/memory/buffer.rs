use super::{BLOCK, Charge, MemoryAccount, MemoryUse, map::map};
use crate::base::{ProcessId, Result};
use memmap2::MmapMut;
use parking_lot::Mutex;
use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

const SMALLEST: usize = 16 << 10;
const SIZE_CLASSES: usize = 8;
const LARGEST_KEPT: usize = SMALLEST << (SIZE_CLASSES - 1);

/// Keeps used buffers for the next transfer, because mapping one costs more than a read.
pub(crate) struct BufferPool {
    spare: Mutex<Spare>,
    process: ProcessId,
}

struct Spare {
    limit: usize,
    charge: Charge,
    by_class: [Vec<MmapMut>; SIZE_CLASSES],
}

fn class(capacity: usize) -> usize {
    (capacity / SMALLEST).ilog2() as usize
}

impl BufferPool {
    /// The spare buffers count in `memory`.
    pub fn new(limit: usize, memory: &Arc<MemoryAccount>) -> Arc<Self> {
        let spare =
            Spare { limit, charge: memory.charge(MemoryUse::IoBuffers, 0), by_class: Default::default() };
        Arc::new(Self { spare: Mutex::new(spare), process: ProcessId::current() })
    }

    /// A buffer of `len` bytes, whose contents are left from its last use. It counts in `memory`.
    pub fn take(self: &Arc<Self>, len: usize, memory: &Arc<MemoryAccount>) -> Result<Buffer> {
        let map = if len > LARGEST_KEPT { self.map(len)? } else { self.reuse_or_map(len)? };
        let charge = memory.charge(MemoryUse::IoBuffers, map.len());
        Ok(Buffer { map: Some(map), len, charge, pool: self.clone() })
    }

    fn reuse_or_map(&self, len: usize) -> Result<MmapMut> {
        let capacity = len.next_power_of_two().max(SMALLEST).max(rustix::param::page_size());
        let used = self.spare.lock().pop(class(capacity));
        used.map_or_else(|| self.map(capacity), Ok)
    }

    /// If memory is short, the spare buffers of other sizes make way.
    fn map(&self, len: usize) -> Result<MmapMut> {
        map(len).or_else(|_| {
            self.free_spares();
            map(len)
        })
    }

    pub fn free_spares(&self) {
        let _unmapped = self.spare.lock().trim(0);
    }

    pub fn set_limit(&self, limit: usize) {
        let (_unmapped, mut spare);
        spare = self.spare.lock();
        spare.limit = limit;
        _unmapped = spare.trim(limit);
    }
}

impl Spare {
    fn pop(&mut self, class: usize) -> Option<MmapMut> {
        self.by_class[class].pop().inspect(|map| self.charge.resize(self.charge.bytes() - map.len()))
    }

    /// Takes out what is beyond `limit`. The largest go first: mapping costs least for each byte that they transfer.
    fn trim(&mut self, limit: usize) -> Vec<MmapMut> {
        let mut taken = Vec::new();
        while self.charge.bytes() > limit {
            taken.extend((0..SIZE_CLASSES).rev().find_map(|class| self.pop(class)));
        }
        taken
    }
}

/// Page-aligned bytes for direct I/O, at an address that does not change when the buffer moves.
pub(crate) struct Buffer {
    map: Option<MmapMut>,
    len: usize,
    charge: Charge,
    pool: Arc<BufferPool>,
}

impl Buffer {
    pub fn count_as(&mut self, usage: MemoryUse) {
        self.charge.reassign(usage);
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Keeps the first `used` bytes, and zeros up to the next block boundary.
    pub fn pad_from(&mut self, used: usize) {
        self.truncate(used.next_multiple_of(BLOCK));
        self[used..].fill(0);
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.map.as_ref().map_or(&[], |map| &map[..self.len])
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.map.as_mut().map_or(&mut [], |map| &mut map[..self.len])
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // A forked child only unmaps it, since the lock may have been held at the fork.
        let Some(map) = self.map.take().filter(|_| self.pool.process.is_current()) else { return };
        let (_unmapped, mut spare);
        spare = self.pool.spare.lock();
        let (bytes, limit) = (spare.charge.bytes() + map.len(), spare.limit);
        let Some(class) = spare.by_class.get_mut(class(map.len())) else { return };
        class.push(map);
        spare.charge.resize(bytes);
        _unmapped = spare.trim(limit);
    }
}
