//! What faults do to the disks, and how silent damage is undone.

use super::{Storage, contents::SECTOR, inode, names::Inode, names::Node};
use crate::{
    io::{File, Reply, Request},
    memory::BLOCK,
    sim::{Fault, Rng},
};
use rand::{RngExt, seq::IndexedRandom};
use std::{
    io::{self, ErrorKind},
    path::Path,
    sync::Arc,
};

/// Where a bit that matters is likely to be: most blocks end in padding.
pub fn used_len(bytes: &[u8]) -> usize {
    bytes.iter().rposition(|&byte| byte != 0).map_or(bytes.len(), |last| last + 1)
}

impl Storage {
    /// Carries out a request that `fault` strikes. A crash is left to the caller.
    pub fn suffer(&mut self, fault: Fault, request: &mut Request, rng: &mut Rng) -> io::Result<Reply> {
        match (fault, request) {
            (Fault::ShortWrite, Request::Write { file, offset, buffer }) => {
                let len = rng.random_range(0..buffer.len().div_ceil(SECTOR).max(1)) * SECTOR;
                self.write(file, *offset as usize, &buffer[..len], false)?;
                return Err(ErrorKind::StorageFull.into());
            }
            (_, Request::Write { file, offset, buffer }) if fault.is_silent() => {
                return self.miswrite(fault, (file, *offset as usize), buffer, rng).map(|()| Reply::Done);
            }
            // After a failed sync the kernel may forget what was dirty, and so never write it.
            (Fault::IoError, Request::Sync { file }) => inode(file).contents.lock().lose_unsynced(rng),
            (_, request) => self.interrupt(request, rng),
        }
        Err(io::Error::other("a simulated fault struck"))
    }

    /// Does a request as far as it may have got when it was stopped.
    pub fn interrupt(&mut self, request: &mut Request, rng: &mut Rng) {
        match request {
            Request::Write { file, offset, buffer } => {
                let sectors = buffer.len() / SECTOR;
                let len = if rng.random() { buffer.len() } else { rng.random_range(0..=sectors) * SECTOR };
                drop(self.write(file, *offset as usize, &buffer[..len], false));
            }
            _ if rng.random() => drop(self.perform(request)),
            _ => {}
        }
    }

    fn miswrite(
        &mut self,
        fault: Fault,
        (file, offset): (&File, usize),
        bytes: &[u8],
        rng: &mut Rng,
    ) -> io::Result<()> {
        let own = inode(file);
        let mut stored = own.contents.lock().bytes().get(offset..).unwrap_or_default().to_vec();
        stored.resize(bytes.len(), 0);
        self.write(file, offset, bytes, false)?;
        if fault == Fault::FlippedBit {
            stored.copy_from_slice(bytes);
            stored[rng.random_range(0..used_len(bytes))] ^= 1 << rng.random_range(0..8);
        }
        self.scar(own, |contents| contents[offset..][..stored.len()].copy_from_slice(&stored));
        if fault == Fault::MisdirectedWrite {
            let mut neighbours = self.names.inodes();
            neighbours.retain(|other| other.device == own.device);
            let victim = neighbours.choose(rng).copied().filter(|_| rng.random()).unwrap_or(own).clone();
            self.scar(&victim, |contents| {
                let start = rng.random_range(0..contents.len().div_ceil(BLOCK).max(1)) * BLOCK;
                contents[start..].iter_mut().zip(bytes).for_each(|(old, new)| *old = *new);
            });
        }
        Ok(())
    }

    pub fn end_process(&mut self) {
        self.locks.clear();
        self.descriptors = Arc::default();
    }

    pub fn lose_power(&mut self, rng: &mut Rng) {
        self.names.lose_unsynced(rng);
        self.names.inodes().into_iter().for_each(|inode| inode.contents.lock().lose_unsynced(rng));
    }

    fn scar(&mut self, inode: &Arc<Inode>, change: impl FnOnce(&mut Vec<u8>)) {
        inode.contents.lock().damage(change);
        self.names.visit(|dir, name, other| {
            if Arc::ptr_eq(inode, other) {
                self.damaged.insert(dir.join(name));
            }
        });
    }

    pub(super) fn note_name(&mut self, path: &Path, node: &Node) {
        if matches!(node, Node::File(inode) if inode.contents.lock().intended().is_some()) {
            self.damaged.insert(path.into());
        }
    }

    /// Says whether the file exists.
    pub fn damage(&mut self, path: &Path, change: impl FnOnce(&mut Vec<u8>)) -> bool {
        self.names.file(path).cloned().map(|inode| self.scar(&inode, change)).is_some()
    }

    /// Makes a file vanish for good, until it is repaired.
    pub fn lose(&mut self, path: &Path) {
        if let (Some(node), Ok((dir, name))) = (self.names.find(path).cloned(), self.names.locate(path)) {
            self.names.edit(dir, Some(name), None);
            self.names.sync(dir);
            self.missing.push((path.into(), node));
            self.damaged.insert(path.into());
        }
    }

    /// Shows what a file holds, and what it would but for damage.
    pub fn compare<T>(&self, path: &Path, look: impl FnOnce(&[u8], &[u8]) -> T) -> Option<T> {
        let contents = self.names.file(path)?.contents.lock();
        Some(look(contents.bytes(), contents.intended().unwrap_or(contents.bytes())))
    }

    pub fn is_damaged(&self) -> bool {
        let is_scarred = |inode: &Arc<Inode>| inode.contents.lock().intended().is_some();
        !self.damaged.is_empty()
            && (!self.missing.is_empty() || self.names.inodes().into_iter().any(is_scarred))
    }

    /// Undoes all silent damage, as restoring the damaged blocks from a mirror would.
    pub fn repair(&mut self) {
        for (path, node) in std::mem::take(&mut self.missing) {
            if let (None, Ok((dir, name))) = (self.names.find(&path), self.names.locate(&path)) {
                self.names.edit(dir, None, Some((name, node)));
                self.names.sync(dir);
            }
        }
        self.names.inodes().into_iter().for_each(|inode| inode.contents.lock().repair());
    }

    /// Puts the damage to the files in a directory beyond repair.
    pub fn accept_damage(&mut self, within: &Path) {
        self.names.visit(|dir, _, inode| {
            if dir == within {
                inode.contents.lock().accept_damage();
            }
        });
    }
}
