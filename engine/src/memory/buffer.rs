use super::map::map;
use crate::base::{ProcessId, Result};
use memmap2::MmapMut;
use parking_lot::Mutex;
use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

/// Every write begins and ends on a multiple of this, whatever the device's own block size.
pub(crate) const BLOCK: usize = 4096;

const SMALLEST: usize = 16 << 10;
const SIZE_CLASSES: usize = 8;
const LARGEST_KEPT: usize = SMALLEST << (SIZE_CLASSES - 1);

/// Keeps used buffers for the next transfer, because mapping one costs more than a read.
pub(crate) struct BufferPool {
    spare: Mutex<Spare>,
    process: ProcessId,
}

#[derive(Default)]
struct Spare {
    limit: usize,
    bytes: usize,
    by_class: [Vec<MmapMut>; SIZE_CLASSES],
}

fn class(capacity: usize) -> usize {
    (capacity / SMALLEST).ilog2() as usize
}

impl BufferPool {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self {
            spare: Mutex::new(Spare { limit, ..Spare::default() }),
            process: ProcessId::current(),
        })
    }

    /// A buffer of `len` bytes, whose contents are left from its last use.
    pub fn take(self: &Arc<Self>, len: usize) -> Result<Buffer> {
        if len > LARGEST_KEPT {
            return Ok(Buffer { map: Some(self.map(len)?), len, pool: self.clone() });
        }
        let capacity = len.next_power_of_two().max(SMALLEST).max(rustix::param::page_size());
        let mut spare = self.spare.lock();
        let used = spare.by_class[class(capacity)].pop();
        spare.bytes -= used.as_ref().map_or(0, |map| map.len());
        drop(spare);
        let map = used.map_or_else(|| self.map(capacity), Ok)?;
        Ok(Buffer { map: Some(map), len, pool: self.clone() })
    }

    /// If memory is short, the spare buffers of other sizes make way.
    fn map(&self, len: usize) -> Result<MmapMut> {
        map(len).or_else(|_| {
            self.free_spares();
            map(len)
        })
    }

    fn free_spares(&self) {
        let mut spare = self.spare.lock();
        spare.bytes = 0;
        let _unmapped = std::mem::take(&mut spare.by_class);
        drop(spare);
    }

    /// Frees the spare buffers, and keeps none from now on.
    pub fn close(&self) {
        self.spare.lock().limit = 0;
        self.free_spares();
    }
}

/// Page-aligned bytes for direct I/O, at an address that does not change when the buffer moves.
pub(crate) struct Buffer {
    map: Option<MmapMut>,
    len: usize,
    pool: Arc<BufferPool>,
}

impl Buffer {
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
        let (mut unmapped, mut spare) = (Vec::new(), self.pool.spare.lock());
        let Some(class) = spare.by_class.get_mut(class(map.len())) else { return };
        let len = map.len();
        class.push(map);
        spare.bytes += len;
        // The largest go first: mapping costs least for each byte that they transfer.
        while spare.bytes > spare.limit
            && let Some(largest) = spare.by_class.iter_mut().rev().find_map(Vec::pop)
        {
            spare.bytes -= largest.len();
            unmapped.push(largest);
        }
    }
}
