//! Requests as plain, blocking system calls.

use super::{descriptor::descriptor, file_map::FileMap, names};
use crate::{
    base::Result,
    io::{File, Mode, Reply, Request},
    memory::Buffer,
};
use rustix::{
    fs::{self, Advice, FallocateFlags},
    io::{Errno, ReadWriteFlags, retry_on_intr},
};
use std::{
    io::{self, ErrorKind, IoSlice, IoSliceMut},
    num::NonZero,
    ops::Range,
    os::unix::fs::FileExt,
};

pub(super) fn perform(mut request: Request) -> Result<Reply> {
    let done = match &mut request {
        Request::Read { file, offset, buffer } => read(file, *offset, buffer).map(|()| Reply::Done),
        Request::Write { file, offset, buffer } => {
            descriptor(file).write_all_at(buffer, *offset).map(|()| Reply::Done)
        }
        Request::Allocate { file, len } => allocate(file, *len),
        Request::Sync { file } => sync(file).map(|()| Reply::Done),
        Request::Open { path, mode: Mode::Create } => names::open(path, Mode::Create).map(Reply::File),
        Request::Open { path, mode: Mode::Directory } if names::is_read_only(path) => Ok(Reply::Absent),
        Request::Open { path, mode } => unless_absent(names::open(path, *mode).map(Reply::File)),
        Request::Close { .. } => Ok(Reply::Done),
        Request::Lock { dir, sharing } => names::lock_dir(dir, *sharing),
        Request::LockFile { path, sharing, creates } => names::lock_file(path, *sharing, *creates),
        Request::Inspect { path } => unless_absent(names::inspect(path).map(Reply::Status)),
        Request::List { dir } => unless_absent(names::list(dir).map(Reply::Names)),
        Request::CreateDir { dir } => names::create_dir(dir).map(|()| Reply::Done),
        Request::Restrict { dir } => names::restrict(dir).map(|()| Reply::Done),
        Request::SyncFilesystem { dir } => names::sync_filesystem(dir).map(|()| Reply::Done),
        Request::SyncDir { dir } => descriptor(dir).sync_all().map(|()| Reply::Done),
        Request::Rename { from, to } => names::rename(from, to).map(|()| Reply::Done),
        Request::Link { from, to } => names::link(from, to),
        Request::Remove { path } => unless_absent(names::remove(path).map(|()| Reply::Done)),
        Request::FreeSpace { dir } => names::free_space(dir).map(Reply::Bytes),
    };
    request.conclude(done)
}

/// NFS calls a directory stale once another client has deleted it.
fn unless_absent(reply: io::Result<Reply>) -> io::Result<Reply> {
    match reply.as_ref().map_err(io::Error::kind) {
        Err(ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle) => Ok(Reply::Absent),
        _ => reply,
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

/// Where the file could not be mapped, this takes a system call.
#[inline]
pub(super) fn write_mapped(file: &File, offset: usize, pieces: [&[u8]; 2]) -> bool {
    if let Some(map) = file.handle.downcast_ref::<FileMap>() {
        return map.write(offset, pieces);
    }
    let written =
        retry_on_intr(|| rustix::io::pwritev(descriptor(file), &pieces.map(IoSlice::new), offset as u64));
    written == Ok(pieces[0].len() + pieces[1].len())
}

fn allocate(file: &File, len: u64) -> io::Result<Reply> {
    match retry_on_intr(|| fs::fallocate(descriptor(file), FallocateFlags::empty(), 0, len)) {
        Ok(()) => Ok(Reply::Done),
        // The last is what a seccomp filter usually says.
        Err(Errno::OPNOTSUPP | Errno::NOSYS | Errno::INVAL | Errno::PERM) => Ok(Reply::Absent),
        Err(error) => Err(error.into()),
    }
}

fn sync(file: &File) -> io::Result<()> {
    // Media that are read-only by nature, such as squashfs, have no sync and nothing to lose.
    match descriptor(file).sync_data() {
        Err(error) if error.kind() == ErrorKind::InvalidInput && is_on_read_only_media(file) => return Ok(()),
        synced => synced?,
    }
    if !file.is_direct {
        // A sync that failed earlier leaves pages that are marked clean but never reached the device.
        fs::fadvise(descriptor(file), 0, None, Advice::DontNeed)?;
    }
    Ok(())
}

fn is_on_read_only_media(file: &File) -> bool {
    fs::fstatvfs(descriptor(file)).is_ok_and(|status| status.f_flag.contains(fs::StatVfsMountFlags::RDONLY))
}
