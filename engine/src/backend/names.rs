//! Requests that find a file or a directory by its name, as blocking system calls.

use super::{
    descriptor::anchor_descriptor,
    file_map::FileMap,
    filesystems::Filesystem,
    locks::{Kind, Lock},
    ownership,
};
use crate::{
    io::{File, Identity, Location, Mode, OpenFile, Reply, Resolved, Sharing, Status},
    memory::BLOCK,
};
use rustix::{
    fd::{BorrowedFd, OwnedFd},
    fs::{self, AtFlags, OFlags, StatxFlags},
    io::{Errno, retry_on_intr},
};
use std::{
    fs::Metadata,
    io::{self, ErrorKind},
    os::unix::fs::MetadataExt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

const READ_DIRECTORY: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY);
const CREATE_NEW: OFlags = OFlags::WRONLY.union(OFlags::CREATE).union(OFlags::EXCL);

fn resolve(location: &Location) -> io::Result<Resolved<'_>> {
    location.resolve(|parent, name| {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let dir = std::fs::File::from(retry_on_intr(|| {
            fs::openat(anchor_descriptor(parent), name, flags, fs::Mode::empty())
        })?);
        let identity = identity_of(&dir.metadata()?);
        Ok((OpenFile::directory(name, dir), identity))
    })
}

fn identity_of(metadata: &Metadata) -> Identity {
    Identity { device: metadata.dev(), inode: metadata.ino(), created: metadata.created().ok() }
}

fn base<'a>(resolved: &'a Resolved<'_>) -> BorrowedFd<'a> {
    resolved.base.as_ref().map_or(fs::CWD, anchor_descriptor)
}

fn open_with(location: &Location, flags: OFlags) -> io::Result<std::fs::File> {
    let (at, permissions) = (resolve(location)?, location.permissions());
    let mode = ownership::first_mode(permissions, ownership::Kind::File);
    let file = retry_on_intr(|| fs::openat(base(&at), at.path, flags | OFlags::CLOEXEC, mode))?.into();
    if flags.contains(OFlags::CREATE) {
        ownership::give(&file, permissions, ownership::Kind::File).inspect_err(|_| drop(remove(location)))?;
    }
    Ok(file)
}

pub(super) fn open(location: &Location, mode: Mode) -> io::Result<File> {
    let directory = |flags| open_with(location, flags).map(|dir| OpenFile::directory(location.path(), dir));
    let flags = match mode {
        Mode::Read | Mode::ReadCached => OFlags::RDONLY,
        Mode::Create => CREATE_NEW,
        Mode::Overwrite => OFlags::WRONLY,
        // O_DIRECT skips the page cache, but not the device's. rustix's own `DSYNC` is really O_SYNC,
        // which also waits for the journal whenever the modification time has changed.
        Mode::WriteThrough => OFlags::WRONLY | OFlags::from_bits_retain(libc::O_DSYNC as u32),
        Mode::Map => OFlags::RDWR,
        Mode::Directory => return directory(READ_DIRECTORY),
        Mode::Anchor => return directory(OFlags::PATH | OFlags::DIRECTORY),
    };
    let file = open_with(location, flags)?;
    let is_cached = matches!(mode, Mode::ReadCached | Mode::Map);
    let is_direct = !is_cached && bypass_page_cache(&file)?;
    if !is_cached && !is_direct {
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        if !HAS_WARNED.swap(true, Relaxed) {
            tracing::warn!(path = %location.display(), "O_DIRECT is not supported here; using the page cache");
        }
    }
    let (metadata, filesystem) = (file.metadata()?, Filesystem::of(&file));
    let may_map = mode == Mode::Map && !filesystem.is_remote() && !filesystem.copies_on_write();
    let mut opened = match may_map.then(|| FileMap::new(&file, metadata.len() as usize)).flatten() {
        Some(map) => OpenFile::new(location.path(), map),
        None => OpenFile::new(location.path(), file),
    };
    opened.len = metadata.len();
    opened.identity = identity_of(&metadata);
    opened.identity.created.take_if(|_| filesystem.may_renumber());
    opened.is_direct = is_direct;
    opened.is_remote = filesystem.is_remote();
    Ok(Arc::new(opened))
}

/// Says whether it could. Asking as the file is created would leave the file behind if the answer was no.
fn bypass_page_cache(file: &std::fs::File) -> io::Result<bool> {
    if !takes_aligned_blocks(file) {
        return Ok(false);
    }
    match fs::fcntl_setfl(file, OFlags::DIRECT) {
        Ok(()) => Ok(true),
        Err(Errno::INVAL) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Whether the engine's blocks are aligned enough for direct I/O on this file.
fn takes_aligned_blocks(file: &std::fs::File) -> bool {
    match fs::statx(file, "", AtFlags::EMPTY_PATH, StatxFlags::DIOALIGN) {
        Ok(status) if status.stx_mask & StatxFlags::DIOALIGN.bits() != 0 => {
            [status.stx_dio_offset_align, status.stx_dio_mem_align]
                .iter()
                .all(|&needed| (1..=BLOCK).contains(&(needed as usize)))
        }
        // Kernels before 6.1 and some filesystems do not say.
        _ => true,
    }
}

/// Whether this process cannot have changed what is at `location`.
pub(super) fn is_read_only(location: &Location) -> bool {
    let Ok(at) = resolve(location) else { return false };
    let access = fs::accessat(base(&at), at.path, fs::Access::WRITE_OK, AtFlags::EACCESS);
    matches!(access, Err(Errno::ACCESS | Errno::ROFS))
}

pub(super) fn inspect(location: &Location) -> io::Result<Status> {
    let at = resolve(location)?;
    let status = fs::statat(base(&at), at.path, AtFlags::empty())?;
    Ok(Status {
        identity: Identity { device: status.st_dev, inode: status.st_ino, created: creation_time(&at) },
        user: status.st_uid,
        group: status.st_gid,
        mode: status.st_mode & 0o777,
    })
}

fn creation_time(at: &Resolved<'_>) -> Option<SystemTime> {
    let status = fs::statx(base(at), at.path, AtFlags::empty(), StatxFlags::BTIME).ok()?;
    let since_epoch = Duration::new(status.stx_btime.tv_sec.try_into().ok()?, status.stx_btime.tv_nsec);
    SystemTime::UNIX_EPOCH
        .checked_add(since_epoch)
        .filter(|_| status.stx_mask & StatxFlags::BTIME.bits() != 0)
}

pub(super) fn create_dir(dir: &Location) -> io::Result<()> {
    let at = resolve(dir)?;
    let mode = ownership::first_mode(dir.permissions(), ownership::Kind::Directory);
    let mut made = fs::mkdirat(base(&at), at.path, mode);
    if made == Err(Errno::NOENT) && dir.parent().path() != dir.path() {
        create_dir(&dir.parent().with_permissions(None))?;
        made = fs::mkdirat(base(&at), at.path, mode);
    }
    match made {
        Ok(()) => {
            ownership::give(&open_with(dir, READ_DIRECTORY)?, dir.permissions(), ownership::Kind::Directory)
        }
        Err(_) if open(dir, Mode::Anchor).is_ok() => Ok(()),
        Err(error) => Err(error.into()),
    }
}

pub(super) fn restrict(dir: &Location) -> io::Result<()> {
    ownership::restrict(&open_with(dir, READ_DIRECTORY)?, dir.permissions())
}

pub(super) fn sync_filesystem(dir: &Location) -> io::Result<()> {
    Ok(fs::syncfs(open_with(dir, READ_DIRECTORY)?)?)
}

pub(super) fn rename(from: &Location, to: &Location) -> io::Result<()> {
    let (from, to) = (resolve(from)?, resolve(to)?);
    Ok(fs::renameat(base(&from), from.path, base(&to), to.path)?)
}

pub(super) fn link(from: &Location, to: &Location) -> io::Result<Reply> {
    let (from, to) = (resolve(from)?, resolve(to)?);
    match fs::linkat(base(&from), from.path, base(&to), to.path, AtFlags::empty()) {
        Ok(()) => Ok(Reply::Done),
        // Another filesystem, one without links, another user's file, or a file with too many names.
        Err(Errno::XDEV | Errno::OPNOTSUPP | Errno::NOSYS | Errno::PERM | Errno::MLINK) => Ok(Reply::Absent),
        Err(error) => Err(error.into()),
    }
}

pub(super) fn remove(location: &Location) -> io::Result<()> {
    let at = resolve(location)?;
    Ok(fs::unlinkat(base(&at), at.path, AtFlags::empty())?)
}

pub(super) fn list(dir: &Location) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::Dir::new(OwnedFd::from(open_with(dir, READ_DIRECTORY)?))? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.retain(|name| name != "." && name != "..");
    Ok(names)
}

pub(super) fn free_space(dir: &Location) -> io::Result<u64> {
    // An anchor needs no descriptor more, so this works when the process has none to spare.
    let status = match resolve(dir)? {
        Resolved { base: Some(anchor), .. } => fs::fstatvfs(anchor_descriptor(&anchor))?,
        Resolved { path, .. } => fs::statvfs(path)?,
    };
    // A filesystem with no size, such as ramfs, reports zero blocks.
    Ok(if status.f_blocks == 0 { u64::MAX } else { status.f_bavail.saturating_mul(status.f_frsize) })
}

pub(super) fn lock_dir(dir: &Location, sharing: Sharing) -> io::Result<Reply> {
    let lock = Lock::take(Kind::Directory, sharing, || open_with(dir, READ_DIRECTORY))?;
    Ok(lock.map_or(Reply::Busy, |lock| Reply::File(OpenFile::directory(dir.path(), lock))))
}

pub(super) fn lock_file(file: &Location, sharing: Sharing, creates: bool) -> io::Result<Reply> {
    let flags = match sharing {
        _ if creates => CREATE_NEW,
        Sharing::Nobody => OFlags::WRONLY,
        Sharing::Readers => OFlags::RDONLY,
    };
    match Lock::take(Kind::File, sharing, || open_with(file, flags)) {
        Ok(None) => Ok(Reply::Busy),
        Ok(Some(lock)) => {
            let is_remote = Filesystem::of(&lock).is_remote();
            let mut locked = OpenFile::new(file.path(), lock);
            locked.is_remote = is_remote;
            Ok(Reply::File(Arc::new(locked)))
        }
        // A process that may not write here can still read, and holds other writers off as a reader does.
        Err(error) if flags != OFlags::RDONLY && is_unwritable(&error) => {
            lock_file(file, Sharing::Readers, false)
        }
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(Reply::Busy),
        Err(error) if error.kind() == ErrorKind::NotFound && !creates => Ok(Reply::Absent),
        Err(error) => Err(error),
    }
}

fn is_unwritable(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ReadOnlyFilesystem | ErrorKind::PermissionDenied)
}
