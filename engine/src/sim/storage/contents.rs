//! One file's bytes: those that reads see, and those that a power cut would leave.

use crate::sim::rng::Rng;
use rand::{RngExt, seq::IndexedRandom};
use std::{collections::BTreeMap, iter};

pub(super) const SECTOR: usize = 512;

#[derive(Default)]
pub(super) struct Contents {
    bytes: Vec<u8>,
    /// The length at the last sync. The device holds zeros past it.
    synced_len: usize,
    /// What the device holds of each sector that has been overwritten since, by offset.
    overwritten: BTreeMap<usize, Vec<u8>>,
    /// What the file would hold but for damage, if it has had any.
    intended: Option<Vec<u8>>,
}

fn overwrite(contents: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    contents.resize(contents.len().max(offset), 0);
    let (within, beyond) = bytes.split_at(bytes.len().min(contents.len() - offset));
    contents[offset..][..within.len()].copy_from_slice(within);
    contents.extend_from_slice(beyond);
}

fn sectors(offset: usize, end: usize) -> impl Iterator<Item = usize> {
    (offset / SECTOR * SECTOR..end).step_by(SECTOR)
}

impl Contents {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn intended(&self) -> Option<&[u8]> {
        self.intended.as_deref()
    }

    fn copies(&mut self) -> impl Iterator<Item = &mut Vec<u8>> {
        iter::once(&mut self.bytes).chain(&mut self.intended)
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        for start in sectors(offset, self.synced_len.min(offset + bytes.len())) {
            let sector = &self.bytes[start..self.synced_len.min(start + SECTOR)];
            self.overwritten.entry(start).or_insert_with(|| sector.into());
        }
        self.copies().for_each(|copy| overwrite(copy, offset, bytes));
    }

    /// Makes this write durable, but no earlier one unless the file has grown.
    pub fn write_through(&mut self, offset: usize, bytes: &[u8]) {
        let end = offset + bytes.len();
        self.copies().for_each(|copy| overwrite(copy, offset, bytes));
        self.overwritten.retain(|&start, _| start + SECTOR <= offset || end <= start);
        if end > self.synced_len {
            self.sync();
        }
    }

    pub fn sync(&mut self) {
        self.overwritten.clear();
        self.synced_len = self.bytes.len();
    }

    /// Keeps or loses each sector that was written since the last sync, and any part of the growth.
    pub fn lose_unsynced(&mut self, rng: &mut Rng) {
        let (synced, len) = (self.synced_len, self.bytes.len());
        if synced == len && self.overwritten.is_empty() {
            return;
        }
        let loss = *[0.0, 0.0, 0.1, 0.5, 1.0].choose(rng).expect("there are choices");
        let grown = sectors(synced, len).map(|start| (start.max(synced), len.min(start + SECTOR)));
        let grown = grown.map(|(start, end)| (start, vec![0; end - start]));
        for (start, old) in std::mem::take(&mut self.overwritten).into_iter().chain(grown) {
            if rng.random_bool(loss) {
                self.copies().for_each(|copy| overwrite(copy, start, &old));
            }
        }
        if synced < len && rng.random_bool(loss) {
            let kept = synced.max(rng.random_range(synced..=len) / SECTOR * SECTOR);
            self.copies().for_each(|copy| copy.truncate(kept));
        }
        self.sync();
    }

    /// Changes what the device holds, and remembers what it should.
    pub fn damage(&mut self, change: impl FnOnce(&mut Vec<u8>)) {
        self.intended.get_or_insert_with(|| self.bytes.clone());
        change(&mut self.bytes);
        self.sync();
    }

    pub fn repair(&mut self) {
        if let Some(intended) = self.intended.take() {
            self.bytes = intended;
            self.sync();
        }
    }

    /// Takes the damage to be what the file should hold.
    pub fn accept_damage(&mut self) {
        self.intended = None;
    }
}
