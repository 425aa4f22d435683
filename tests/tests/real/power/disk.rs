//! A disk with a volatile write cache.

use rand::{Rng, RngExt};
use std::{collections::BTreeMap, ops::Range, sync::Arc};

pub const BLOCK: usize = 4096;

type Block = Arc<[u8; BLOCK]>;

/// Clones share their blocks, so keeping a disk as it was at some moment is cheap.
#[derive(Clone)]
pub struct Disk {
    stored: Vec<Block>,
    cached: BTreeMap<usize, Block>,
}

/// Splits a range of bytes into the number of each block and the range within it.
fn pieces(bytes: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    (bytes.start / BLOCK..bytes.end.div_ceil(BLOCK)).map(move |number| {
        let start = number * BLOCK;
        (number, bytes.start.saturating_sub(start)..(bytes.end - start).min(BLOCK))
    })
}

impl Disk {
    pub fn blank(size: usize) -> Self {
        Self {
            stored: std::iter::repeat_n(Arc::new([0; BLOCK]), size / BLOCK).collect(),
            cached: BTreeMap::new(),
        }
    }

    pub fn size(&self) -> usize {
        self.stored.len() * BLOCK
    }

    pub fn unflushed_blocks(&self) -> usize {
        self.cached.len()
    }

    pub fn read(&self, offset: usize, len: usize) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(len);
        for (number, range) in pieces(offset..self.size().min(offset + len)) {
            bytes.extend_from_slice(&self.cached.get(&number).unwrap_or(&self.stored[number])[range]);
        }
        bytes
    }

    pub fn write(&mut self, offset: usize, mut bytes: &[u8]) {
        for (number, range) in pieces(offset..offset + bytes.len()) {
            let block = self.cached.entry(number).or_insert_with(|| self.stored[number].clone());
            let piece = bytes.split_off(..range.len()).unwrap();
            Arc::make_mut(block)[range].copy_from_slice(piece);
        }
    }

    pub fn flush(&mut self) {
        while let Some((number, block)) = self.cached.pop_first() {
            self.stored[number] = block;
        }
    }

    /// Keeps each unflushed block by the toss of a coin.
    pub fn lose_power(&mut self, random: &mut impl Rng) {
        self.cached.retain(|_, _| random.random());
        self.flush();
    }
}
