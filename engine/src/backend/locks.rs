//! Locks that keep other openings out, and that a forked child does not inherit.
//!
//! Both kinds belong to an open file description, which a child shares with its parent. So the child closes
//! its copies at once: otherwise it would keep the lock after the parent had been killed.

use crate::{base::ProcessId, io::Sharing};
use parking_lot::Mutex;
use rustix::fs::{FlockOperation, flock};
use std::{
    cell::Cell,
    fs::File,
    io,
    os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, RawFd},
    sync::{Once, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
};

type Descriptors = Mutex<Vec<RawFd>>;

/// Those of this process's locks. Opening and closing one share this, so that a stuck disk holds up no other, and a
/// fork takes it whole. It is the standard lock, because a child can safely unlock that.
static DESCRIPTORS: RwLock<Descriptors> = RwLock::new(Mutex::new(Vec::new()));

thread_local! {
    static HELD_OVER_FORK: Cell<Option<RwLockWriteGuard<'static, Descriptors>>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// `flock`, which is all that a directory takes. Network and FUSE filesystems keep it to one mount.
    Directory,
    /// A record lock on a file, which they pass on to the server.
    File,
}

pub(super) struct Lock {
    descriptor: RawFd,
    kind: Kind,
    process: ProcessId,
}

impl Lock {
    /// Locks what `open` opens, or returns `None` if another holds it.
    pub fn take(
        kind: Kind,
        sharing: Sharing,
        open: impl FnOnce() -> io::Result<File>,
    ) -> io::Result<Option<Self>> {
        watch_forks();
        let descriptors = delay_forks();
        let lock = Self { descriptor: open()?.into_raw_fd(), kind, process: ProcessId::current() };
        descriptors.lock().push(lock.descriptor);
        drop(descriptors);
        match lock.set(Some(sharing)) {
            Ok(()) => Ok(Some(lock)),
            Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => Ok(None),
            // A filesystem with no record locks is left to the directory's.
            Err(error) if matches!(kind, Kind::File) && is_unsupported(&error) => Ok(Some(lock)),
            Err(error) => Err(error),
        }
    }

    /// `None` unlocks.
    fn set(&self, sharing: Option<Sharing>) -> io::Result<()> {
        let (whole, record) = match sharing {
            Some(Sharing::Nobody) => (FlockOperation::NonBlockingLockExclusive, libc::F_WRLCK),
            Some(Sharing::Readers) => (FlockOperation::NonBlockingLockShared, libc::F_RDLCK),
            None => (FlockOperation::NonBlockingUnlock, libc::F_UNLCK),
        };
        match self.kind {
            Kind::Directory => Ok(flock(self, whole)?),
            Kind::File => set_record_lock(self.as_fd(), record),
        }
    }
}

impl AsFd for Lock {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: only `drop` closes the descriptor in the process that took the lock, and no other makes requests.
        unsafe { BorrowedFd::borrow_raw(self.descriptor) }
    }
}

fn is_unsupported(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ENOLCK | libc::ENOSYS | libc::EOPNOTSUPP | libc::EINVAL))
}

fn set_record_lock(file: BorrowedFd<'_>, lock_type: libc::c_int) -> io::Result<()> {
    let whole_file =
        libc::flock { l_type: lock_type as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 };
    // SAFETY: the command reads one `flock`, and keeps no pointer.
    let status = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &raw const whole_file) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if !self.process.is_current() {
            return;
        }
        // `posix_spawn` runs no fork handler, and its child shares the description until it executes.
        let _ = self.set(None);
        let descriptors = delay_forks();
        descriptors.lock().retain(|&other| other != self.descriptor);
        // SAFETY: the lock owns the descriptor, and nothing else refers to it now.
        unsafe { rustix::io::close(self.descriptor) };
    }
}

fn delay_forks() -> RwLockReadGuard<'static, Descriptors> {
    DESCRIPTORS.read().unwrap_or_else(PoisonError::into_inner)
}

fn watch_forks() {
    static WATCHING: Once = Once::new();
    ProcessId::watch_forks();
    WATCHING.call_once(|| {
        // SAFETY: the handlers last as long as the program, and the child's makes only async-signal-safe calls.
        _ = unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) }
    });
}

extern "C" fn before_fork() {
    let descriptors = DESCRIPTORS.write().unwrap_or_else(PoisonError::into_inner);
    let _ = HELD_OVER_FORK.try_with(|held| held.set(Some(descriptors)));
}

extern "C" fn in_parent() {
    let _ = HELD_OVER_FORK.try_with(Cell::take);
}

extern "C" fn in_child() {
    let Ok(Some(mut descriptors)) = HELD_OVER_FORK.try_with(Cell::take) else { return };
    for descriptor in descriptors.get_mut().drain(..) {
        // SAFETY: its lock belongs to the parent, so nothing in this process will use or close it again.
        unsafe { rustix::io::close(descriptor) };
    }
}
