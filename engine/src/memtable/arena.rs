//! The memory of one memtable. It only grows, and nothing in it moves.
//!
//! An id is made only by allocating, and is used only with the arena that made it. Whatever it names is
//! written in full before the id is stored, with release ordering, where a reader can load it.

use super::{
    SpareArena,
    node::{Branch, EntryId, Keys, Node, NodeId},
};
use crate::{
    base::{Result, Seq},
    format::row::{Kind, Row},
    memory::{Growth, HUGE_PAGE, MEMTABLE_HEADROOM, Region, prefetch},
};
use parking_lot::{Mutex, MutexGuard};
use std::{
    mem::ManuallyDrop,
    ptr, slice,
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

/// What a row takes in a memtable beyond its key and value: its header and its share of the index.
pub(crate) const ROW_OVERHEAD: usize = 72;

/// Ids count in units of this many bytes, so that 32 bits reach 32 GiB.
const UNIT: usize = 8;
/// Room for the nodes of an index that is nearly empty.
const FIRST_NODES: usize = 4096;

/// The most that rows of this charge take. At worst a row takes 31 bytes of header and padding, and 76 of nodes.
fn room_for(charge: usize) -> usize {
    charge + charge / 2 + FIRST_NODES
}

/// Orders the operations of all commits, and those within one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WriteOrder {
    pub seq: Seq,
    /// Grows from one operation of a commit to the next.
    pub step: u32,
}

/// Followed by the key and the value.
#[derive(Clone, Copy)]
#[repr(C)]
struct Header {
    seq: Seq,
    step: u32,
    older: EntryId,
    /// Three little-endian bytes, which leaves one for the kind.
    key_len: [u8; 3],
    kind: Kind,
    value_len: u32,
}

/// One write of one key.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub row: Row<'a>,
    pub order: WriteOrder,
    older: EntryId,
    arena: &'a Arena,
}

impl Entry<'_> {
    /// The newest of this and the older entries of its key that a reader at `seq` can see.
    #[inline]
    pub fn as_of(mut self, seq: Seq) -> Option<Self> {
        while self.order.seq > seq {
            self = self.older.present().map(|older| self.arena.entry(older))?;
        }
        Some(self)
    }
}

pub(super) struct Arena {
    map: ManuallyDrop<Region>,
    /// Weak, so that an iterator which outlives the database keeps only its own memtables.
    spare: Weak<SpareArena>,
    fill: Mutex<Fill>,
    /// `Fill::charge` as the last allocator left it, for those who must not wait for the next.
    charge: AtomicUsize,
}

struct Fill {
    used: usize,
    /// The keys and values of its rows, with [`ROW_OVERHEAD`] for each.
    charge: usize,
    growth: Growth,
}

impl Arena {
    /// Has address space for rows that come to a charge of `capacity`, and memory for none.
    pub fn new(capacity: usize, spare: &Arc<SpareArena>) -> Result<Self> {
        assert!(room_for(capacity) / UNIT <= u32::MAX as usize);
        let arena = Self {
            map: ManuallyDrop::new(spare.take(room_for(capacity))?),
            spare: Arc::downgrade(spare),
            fill: Mutex::new(Fill { used: UNIT, charge: 0, growth: Growth::new() }),
            charge: AtomicUsize::new(0),
        };
        arena.secure(0).map(|()| arena)
    }

    /// Gets the memory for rows of this much charge beyond those that it holds.
    pub fn secure(&self, more: usize) -> Result<()> {
        self.map.extend_to(room_for(self.charge.load(Relaxed) + more), MEMTABLE_HEADROOM)
    }

    /// There is one allocator at a time, and holding it is the right to change the index.
    pub fn allocator(&self) -> Allocator<'_> {
        Allocator { arena: self, fill: self.fill.lock() }
    }

    pub fn used(&self) -> usize {
        self.fill.lock().used
    }

    #[inline]
    fn address(&self, id: u32) -> *mut u8 {
        self.map.start().wrapping_add(id as usize * UNIT)
    }

    #[inline]
    pub fn entry(&self, id: EntryId) -> Entry<'_> {
        let address = self.address(id.0);
        #[cfg(all(test, loom))]
        crate::base::sync::note_read(address);
        // SAFETY: the id names an aligned header in the map, which is never written again.
        let header = unsafe { address.cast::<Header>().read() };
        let [low, middle, high] = header.key_len;
        let key_len = u32::from_le_bytes([low, middle, high, 0]) as usize;
        let len = key_len + header.value_len as usize;
        // SAFETY: the key and value were allocated and written with the header, and never change.
        let bytes = unsafe { slice::from_raw_parts(address.add(size_of::<Header>()), len) };
        let (key, value) = bytes.split_at(key_len);
        let order = WriteOrder { seq: header.seq, step: header.step };
        Entry { row: Row { kind: header.kind, key, value }, order, older: header.older, arena: self }
    }

    #[inline]
    pub fn node(&self, id: NodeId) -> &Node {
        // SAFETY: the id names an aligned node in the map. Its fields are atomics, valid whatever their bits.
        unsafe { &*self.address(id.0).cast() }
    }

    /// The node with its children, unless it is a leaf.
    #[inline]
    pub fn branch(&self, id: NodeId) -> Option<&Branch> {
        // SAFETY: as for `node`; and `Allocator::node` allocates a whole branch for any height above zero.
        (self.node(id).height() > 0).then(|| unsafe { &*self.address(id.0).cast() })
    }

    #[inline]
    pub fn prefetch_node(&self, id: NodeId) {
        prefetch(self.address(id.0), size_of::<Branch>());
    }

    #[inline]
    pub fn prefetch_entry(&self, id: EntryId, len: usize) {
        prefetch(self.address(id.0), len);
    }
}

impl Keys for Arena {
    #[inline]
    fn key(&self, id: EntryId) -> &[u8] {
        self.entry(id).row.key
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let map = unsafe { ManuallyDrop::take(&mut self.map) };
        if let Some(spare) = self.spare.upgrade() {
            spare.give(map, self.fill.get_mut().used);
        }
    }
}

pub(super) struct Allocator<'a> {
    arena: &'a Arena,
    fill: MutexGuard<'a, Fill>,
}

impl Drop for Allocator<'_> {
    fn drop(&mut self) {
        self.arena.charge.store(self.fill.charge, Relaxed);
    }
}

impl Allocator<'_> {
    #[inline]
    fn allocate(&mut self, len: usize, alignment: usize) -> u32 {
        let Fill { used, growth, .. } = &mut *self.fill;
        let start = used.next_multiple_of(alignment);
        if *used / HUGE_PAGE != (start + len) / HUGE_PAGE {
            growth.step(&self.arena.map, used.next_multiple_of(HUGE_PAGE));
        }
        *used = start + len;
        assert!(*used <= self.arena.map.writable(), "admission secures the memory for every row");
        (start / UNIT) as u32
    }

    #[inline]
    pub fn entry(&mut self, row: Row<'_>, order: WriteOrder, older: EntryId) -> EntryId {
        let id = self.allocate(size_of::<Header>() + row.key.len() + row.value.len(), UNIT);
        self.fill.charge += row.key.len() + row.value.len() + ROW_OVERHEAD;
        let [key_len @ .., _] = (row.key.len() as u32).to_le_bytes();
        let header = Header {
            seq: order.seq,
            step: order.step,
            older,
            key_len,
            kind: row.kind,
            value_len: row.value.len() as u32,
        };
        let address = self.arena.address(id);
        #[cfg(all(test, loom))]
        crate::base::sync::note_write(address);
        // SAFETY: the bytes were just allocated, aligned and within the map, and nobody else has their id.
        unsafe {
            address.cast::<Header>().write(header);
            let key = address.add(size_of::<Header>());
            ptr::copy_nonoverlapping(row.key.as_ptr(), key, row.key.len());
            ptr::copy_nonoverlapping(row.value.as_ptr(), key.add(row.key.len()), row.value.len());
        }
        EntryId(id)
    }

    /// An empty node whose keys all share their first `skip` bytes.
    pub fn node(&mut self, height: u16, skip: usize) -> NodeId {
        let len = if height == 0 { size_of::<Node>() } else { size_of::<Branch>() };
        let id = NodeId(self.allocate(len, align_of::<Node>()));
        self.arena.node(id).initialize(height, skip);
        id
    }
}
