//! What faults do to the disks.

use super::{Storage, contents::SECTOR, handle::inode};
use crate::{
    io::{File, Reply, Request},
    memory::BLOCK,
    sim::{Fault, rng::Rng},
};
use rand::{RngExt, seq::IndexedRandom};
use std::io::{self, ErrorKind};

/// Where a bit that matters is likely to be: most blocks end in padding.
pub fn used_len(bytes: &[u8]) -> usize {
    bytes.iter().rposition(|&byte| byte != 0).map_or(bytes.len(), |last| last + 1)
}

/// Carries out a request that `fault` strikes. A crash is left to the caller.
pub(in crate::sim) fn suffer(
    storage: &mut Storage,
    fault: Fault,
    request: &mut Request,
    rng: &mut Rng,
) -> io::Result<Reply> {
    match (fault, request) {
        (Fault::ShortWrite, Request::Write { file, offset, buffer }) => {
            let len = rng.random_range(0..buffer.len().div_ceil(SECTOR).max(1)) * SECTOR;
            storage.write(file, *offset as usize, &buffer[..len], false)?;
            return Err(ErrorKind::StorageFull.into());
        }
        (_, Request::Write { file, offset, buffer }) if fault.is_silent() => {
            return miswrite(storage, fault, file, *offset as usize, buffer, rng).map(|()| Reply::Done);
        }
        // After a failed sync the kernel may forget what was dirty, and so never write it.
        (Fault::IoError, Request::Sync { file }) => inode(file).contents.lock().lose_unsynced(rng),
        (_, request) => interrupt(storage, request, rng),
    }
    Err(io::Error::other("a simulated fault struck"))
}

/// Does a request as far as it may have got when it was stopped.
pub(in crate::sim) fn interrupt(storage: &mut Storage, request: &mut Request, rng: &mut Rng) {
    match request {
        Request::Write { file, offset, buffer } => {
            let sectors = buffer.len() / SECTOR;
            let len = if rng.random() { buffer.len() } else { rng.random_range(0..=sectors) * SECTOR };
            drop(storage.write(file, *offset as usize, &buffer[..len], false));
        }
        _ if rng.random() => drop(storage.perform(request)),
        _ => {}
    }
}

fn miswrite(
    storage: &mut Storage,
    fault: Fault,
    file: &File,
    offset: usize,
    bytes: &[u8],
    rng: &mut Rng,
) -> io::Result<()> {
    let own = inode(file);
    let mut stored = own.contents.lock().bytes().get(offset..).unwrap_or_default().to_vec();
    stored.resize(bytes.len(), 0);
    storage.write(file, offset, bytes, false)?;
    if fault == Fault::FlippedBit {
        stored.copy_from_slice(bytes);
        stored[rng.random_range(0..used_len(bytes))] ^= 1 << rng.random_range(0..8);
    }
    storage.damage_inode(own, |contents| contents[offset..][..stored.len()].copy_from_slice(&stored));
    if fault == Fault::MisdirectedWrite {
        let neighbours = storage.inodes_on(own.device);
        let victim = neighbours.choose(rng).copied().filter(|_| rng.random()).unwrap_or(own).clone();
        storage.damage_inode(&victim, |contents| {
            let start = rng.random_range(0..contents.len().div_ceil(BLOCK).max(1)) * BLOCK;
            contents[start..].iter_mut().zip(bytes).for_each(|(old, new)| *old = *new);
        });
    }
    Ok(())
}
