//! Requests as plain, blocking system calls.

use crate::{
    base::Result,
    io::{File, Mode, OpenFile, Reply, Request, Sharing},
    memory::{BLOCK, Buffer},
};
use rustix::{
    fs::{self, Advice, AtFlags, OFlags, StatxFlags},
    io::{Errno, ReadWriteFlags},
};
use std::{
    io::{self, ErrorKind, IoSliceMut},
    num::NonZero,
    ops::Range,
    os::unix::fs::FileExt,
    path::Path,
    sync::{Arc, Once},
};

pub(super) fn descriptor(file: &File) -> &std::fs::File {
    file.handle.downcast_ref().expect("this platform opened the file")
}

pub(super) fn perform(mut request: Request) -> Result<Reply> {
    let done = match &mut request {
        Request::Read { file, offset, buffer } => read(file, *offset, buffer).map(|()| Reply::Done),
        Request::Write { file, offset, buffer } => {
            descriptor(file).write_all_at(buffer, *offset).map(|()| Reply::Done)
        }
        Request::Sync { file } => sync(file).map(|()| Reply::Done),
        Request::Open { path, mode: Mode::Create } => open(path, Mode::Create).map(Reply::File),
        Request::Open { path, mode: Mode::Directory } if is_read_only(path) => Ok(Reply::Absent),
        Request::Open { path, mode } => unless_absent(open(path, *mode).map(Reply::File)),
        Request::Lock { dir, sharing } => lock(dir, *sharing),
        Request::List { dir } => unless_absent(list(dir).map(Reply::Names)),
        Request::CreateDir { dir } => std::fs::create_dir_all(dir).map(|()| Reply::Done),
        Request::SyncDir { dir } => descriptor(dir).sync_all().map(|()| Reply::Done),
        Request::Rename { from, to } => std::fs::rename(from, to).map(|()| Reply::Done),
        Request::Link { from, to } => link(from, to),
        Request::Remove { path } => unless_absent(std::fs::remove_file(path).map(|()| Reply::Done)),
        Request::FreeSpace { dir } => free_space(dir).map(Reply::Bytes),
    };
    request.conclude(done)
}

fn unless_absent(reply: io::Result<Reply>) -> io::Result<Reply> {
    reply.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(Reply::Absent) } else { Err(error) })
}

fn is_read_only(dir: &Path) -> bool {
    let access = fs::accessat(fs::CWD, dir, fs::Access::WRITE_OK, AtFlags::EACCESS);
    matches!(access, Err(Errno::ACCESS | Errno::ROFS))
}

fn open(path: &Path, mode: Mode) -> io::Result<File> {
    let flags = match mode {
        Mode::Read | Mode::ReadCached => OFlags::RDONLY,
        Mode::Create => OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC,
        Mode::Overwrite => OFlags::WRONLY,
        // O_DIRECT skips the page cache, but not the device's. rustix's own `DSYNC` is really O_SYNC,
        // which also waits for the journal whenever the modification time has changed.
        Mode::WriteThrough => OFlags::WRONLY | OFlags::from_bits_retain(libc::O_DSYNC as u32),
        Mode::Directory => return std::fs::File::open(path).map(|dir| OpenFile::directory(path, dir)),
    };
    let open =
        |extra| rustix::io::retry_on_intr(|| fs::open(path, flags | extra | OFlags::CLOEXEC, 0o666.into()));
    let direct = match (mode != Mode::ReadCached).then(|| open(OFlags::DIRECT)) {
        Some(Ok(descriptor)) if takes_aligned_blocks(&descriptor) => Some(descriptor),
        Some(Ok(_) | Err(Errno::INVAL)) => {
            static WARNED: Once = Once::new();
            WARNED.call_once(|| tracing::warn!(path = %path.display(), "O_DIRECT is not supported here; using the page cache"));
            None
        }
        Some(Err(error)) => return Err(error.into()),
        None => None,
    };
    let (is_direct, descriptor) = (direct.is_some(), direct.map_or_else(|| open(OFlags::empty()), Ok)?);
    let file = std::fs::File::from(descriptor);
    Ok(Arc::new(OpenFile {
        path: path.into(),
        len: file.metadata()?.len(),
        is_direct,
        handle: Box::new(file),
    }))
}

/// Whether the engine's blocks are aligned enough for direct I/O on this file.
fn takes_aligned_blocks(descriptor: &rustix::fd::OwnedFd) -> bool {
    match fs::statx(descriptor, "", AtFlags::EMPTY_PATH, StatxFlags::DIOALIGN) {
        Ok(status) if status.stx_mask & StatxFlags::DIOALIGN.bits() != 0 => {
            [status.stx_dio_offset_align, status.stx_dio_mem_align]
                .iter()
                .all(|&needed| (1..=BLOCK).contains(&(needed as usize)))
        }
        // Kernels before 6.1 and some filesystems do not say.
        _ => true,
    }
}

fn read(file: &File, offset: u64, buffer: &mut Buffer) -> io::Result<()> {
    let mut done = 0;
    // Stopping at the known end matters: a further direct read there would be misaligned.
    while done < buffer.len() && offset + (done as u64) < file.len {
        match descriptor(file).read_at(&mut buffer[done..], offset + done as u64) {
            Ok(0) => break,
            Ok(read) => done += read,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    buffer.truncate(done);
    Ok(())
}

/// Any failure, such as a filesystem's refusal of the flag, is left for an ordinary read to find.
pub(super) fn read_resident(file: &File, wanted: Range<u64>, around: Option<Range<u64>>) -> Option<Vec<u8>> {
    let mut bytes = vec![0; (wanted.end - wanted.start) as usize];
    let slices = &mut [IoSliceMut::new(&mut bytes)];
    match rustix::io::preadv2(descriptor(file), slices, wanted.start, ReadWriteFlags::NOWAIT) {
        Ok(read) if read == bytes.len() => return Some(bytes),
        Ok(_) | Err(Errno::AGAIN) => {
            let Range { start, end } = around?;
            let _ = fs::fadvise(descriptor(file), start, NonZero::new(end - start), Advice::WillNeed);
        }
        Err(_) => {}
    }
    None
}

fn sync(file: &File) -> io::Result<()> {
    // Media that are read-only by nature, such as squashfs, have no sync and nothing to lose.
    match descriptor(file).sync_data() {
        Err(error) if error.kind() == ErrorKind::InvalidInput && is_read_only(&file.path) => return Ok(()),
        synced => synced?,
    }
    if !file.is_direct {
        // A sync that failed earlier leaves pages that are marked clean but never reached the device.
        fs::fadvise(descriptor(file), 0, None, Advice::DontNeed)?;
    }
    Ok(())
}

fn link(from: &Path, to: &Path) -> io::Result<Reply> {
    match fs::link(from, to) {
        Ok(()) => Ok(Reply::Done),
        // Another filesystem, one without links, another user's file, or a file with too many names.
        Err(Errno::XDEV | Errno::OPNOTSUPP | Errno::NOSYS | Errno::PERM | Errno::MLINK) => Ok(Reply::Absent),
        Err(error) => Err(error.into()),
    }
}

fn lock(dir: &Path, sharing: Sharing) -> io::Result<Reply> {
    let file = std::fs::File::open(dir)?;
    match if sharing == Sharing::Readers { file.try_lock_shared() } else { file.try_lock() } {
        Ok(()) => Ok(Reply::File(OpenFile::directory(dir, Lock(file)))),
        Err(std::fs::TryLockError::WouldBlock) => Ok(Reply::Absent),
        Err(std::fs::TryLockError::Error(error)) => Err(error),
    }
}

/// Unlocks explicitly, because a child between `fork` and `exec` would otherwise keep the lock alive.
struct Lock(std::fs::File);

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

fn list(dir: &Path) -> io::Result<Vec<String>> {
    std::fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

fn free_space(dir: &Path) -> io::Result<u64> {
    let status = fs::statvfs(dir)?;
    // A filesystem with no size, such as ramfs, reports zero blocks.
    Ok(if status.f_blocks == 0 { u64::MAX } else { status.f_bavail.saturating_mul(status.f_frsize) })
}
