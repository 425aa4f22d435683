//! The filter and block index for consecutive blocks of a run, together in one page, so that they are cached
//! and evicted like any block and a run of any size needs little resident memory.
//!
//! ```text
//! | filter: lines × 64 | heads: blocks × u64 | entries: blocks × 10 | fences |
//! entry: | block's end, from the section's start: u32 | rows: u16 | fence's end: u32 |
//! ```
//!
//! A block's fence sorts after every earlier row, and not after the block's first. The first block's
//! fence is the section's own, kept in the run's tail. The others are stored without the prefix that all
//! of the section's fences share, and a head is the first eight bytes of what is left.

use super::{Damage, block::PAGE, field, filter};
use crate::{
    base::{Direction, Key, common_prefix, head, rank},
    memory::prefetch,
};
use serde::{Deserialize, Serialize};
use std::ops::Range;

const HEAD: usize = 8;
const ENTRY: usize = 10;
const PER_BLOCK: usize = HEAD + ENTRY;
/// Where an entry's fields are, after the block's end.
const ROWS_AT: usize = 4;
const FENCE_END_AT: usize = 6;
/// A section's own fence stays in memory. So a section may outgrow its page, and go uncached, to have
/// a block for every so many bytes of that fence, up to the most.
const FENCE_PER_BLOCK: usize = 128;
const MOST_FORCED_BLOCKS: usize = 32;

/// What the run's tail says of a section's page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub blocks: u16,
    pub filter_lines: u16,
    pub shared_prefix: u32,
}

impl Shape {
    fn heads(&self) -> usize {
        usize::from(self.filter_lines) * filter::LINE
    }

    fn entries(&self) -> usize {
        self.heads() + HEAD * usize::from(self.blocks)
    }

    fn fences(&self) -> usize {
        self.heads() + PER_BLOCK * usize::from(self.blocks)
    }
}

#[derive(Default)]
pub(crate) struct SectionBuilder {
    blocks: Vec<BlockEntry>,
    fence_bytes: usize,
    hashes: Vec<u64>,
}

struct BlockEntry {
    fence: Key,
    /// From the section's start.
    end: u32,
    rows: u16,
}

impl SectionBuilder {
    pub fn blocks(&self) -> usize {
        self.blocks.len()
    }

    /// Whether the page has room for one more block. It always has for the first.
    pub fn fits(&self, fence: &[u8], rows: usize) -> bool {
        let filter = filter::lines_for(self.hashes.len() + rows) * filter::LINE;
        let Some(first) = self.blocks.first() else { return true };
        let fences = self.fence_bytes + fence.len() - self.blocks() * common_prefix(&first.fence, fence);
        filter + PER_BLOCK * (self.blocks() + 1) + fences <= PAGE
            || self.blocks() < (fence.len() / FENCE_PER_BLOCK).min(MOST_FORCED_BLOCKS)
    }

    pub fn push(&mut self, fence: &[u8], stored_len: usize, hashes: &[u64]) {
        // The first block's fence is not in the page.
        if !self.blocks.is_empty() {
            self.fence_bytes += fence.len();
        }
        let end = self.blocks.last().map_or(0, |last| last.end) + stored_len as u32;
        self.blocks.push(BlockEntry { fence: fence.into(), end, rows: hashes.len() as u16 });
        self.hashes.extend_from_slice(hashes);
    }

    /// Returns the section's fence, shape and page, and begins the next section.
    pub fn finish(&mut self) -> (Key, Shape, Vec<u8>) {
        let first = self.blocks[0].fence.clone();
        let shared = common_prefix(&first, &self.blocks[self.blocks() - 1].fence);
        let shape = Shape {
            blocks: self.blocks() as u16,
            filter_lines: filter::lines_for(self.hashes.len()) as u16,
            shared_prefix: shared as u32,
        };
        let mut page = vec![0; shape.heads()];
        for hash in self.hashes.drain(..) {
            filter::insert(&mut page, hash);
        }
        page.extend(self.blocks.iter().flat_map(|block| head(&block.fence, shared).to_le_bytes()));
        let mut fences = Vec::new();
        for (index, BlockEntry { fence, end, rows }) in self.blocks.drain(..).enumerate() {
            fences.extend_from_slice(if index > 0 { &fence[shared..] } else { &[] });
            page.extend(end.to_le_bytes());
            page.extend(rows.to_le_bytes());
            page.extend((fences.len() as u32).to_le_bytes());
        }
        page.extend(fences);
        self.fence_bytes = 0;
        (first, shape, page)
    }
}

/// A section's page, with what the tail says of it.
#[derive(Clone, Copy)]
pub(crate) struct Section<'a> {
    pub page: &'a [u8],
    pub shape: Shape,
    pub fence: &'a [u8],
}

impl<'a> Section<'a> {
    /// Checks all that the other methods rely on. The blocks must take `blocks_len` bytes.
    pub fn check(&self, blocks_len: u64) -> Result<(), Damage> {
        let Shape { blocks, filter_lines, shared_prefix } = self.shape;
        let last = usize::from(blocks).saturating_sub(1);
        let sound = blocks > 0
            && filter_lines > 0
            && shared_prefix as usize <= self.fence.len()
            && self.shape.fences() <= self.page.len()
            && (0..=last).is_sorted_by_key(|block| self.end(block))
            && (0..=last).is_sorted_by_key(|block| self.fence_end(block))
            && self.end(last) == blocks_len
            && self.fence_end(last) == self.page.len();
        if sound { Ok(()) } else { Err(Damage::MALFORMED) }
    }

    #[inline]
    pub fn may_contain(&self, hash: u64) -> bool {
        filter::may_contain(&self.page[..self.shape.heads()], hash)
    }

    /// The block in which a scan from `key` begins.
    #[inline]
    pub fn find(&self, key: &[u8], direction: Direction) -> usize {
        prefetch(self.page[self.shape.heads()..].as_ptr(), self.shape.fences() - self.shape.heads());
        let heads = self.page[self.shape.heads()..self.shape.entries()].as_chunks().0;
        let fences = (heads.len(), &self.fence[..self.shape.shared_prefix as usize]);
        rank((key, direction), fences, |at| u64::from_le_bytes(heads[at]), |at| self.fence(at))
            .saturating_sub(1)
    }

    #[inline]
    pub fn rows(&self, block: usize) -> usize {
        u16::from_le_bytes(field(self.page, self.shape.entries() + ENTRY * block + ROWS_AT)).into()
    }

    /// Where a block is stored, from the section's start.
    pub fn extent(&self, block: usize) -> Range<u64> {
        block.checked_sub(1).map_or(0, |before| self.end(before))..self.end(block)
    }

    fn end(&self, block: usize) -> u64 {
        u32::from_le_bytes(field(self.page, self.shape.entries() + ENTRY * block)).into()
    }

    fn fence_end(&self, block: usize) -> usize {
        let end = u32::from_le_bytes(field(self.page, self.shape.entries() + ENTRY * block + FENCE_END_AT));
        self.shape.fences() + end as usize
    }

    /// A block's fence, less the shared prefix.
    fn fence(&self, block: usize) -> &'a [u8] {
        let own = &self.fence[self.shape.shared_prefix as usize..];
        block.checked_sub(1).map_or(own, |before| &self.page[self.fence_end(before)..self.fence_end(block)])
    }
}
