//! Serves a [`Disk`] as a FUSE file. A loop device turns each cache flush into an `fsync` of that file.

use super::disk::{BLOCK, Disk};
use crate::support::{run, wait_until};
use fuser::{
    BackgroundSession, Config, FileAttr, FileHandle, FileType, Filesystem, FopenFlags, INodeNo, LockOwner,
    OpenFlags, ReplyAttr, ReplyData, ReplyEmpty, ReplyOpen, ReplyWrite, Request, WriteFlags,
};
use rustix::thread::{UnshareFlags, unshare_unsafe};
use std::{
    fs::File,
    path::Path,
    process::Command,
    sync::{Arc, Condvar, Mutex, MutexGuard},
    time::{Duration, UNIX_EPOCH},
};

struct State {
    disk: Disk,
    /// How many more writes and flushes will be served, if there is a limit.
    allowance: Option<usize>,
    openings: usize,
}

#[derive(Clone)]
struct Server(Arc<(Mutex<State>, Condvar)>);

impl Server {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap()
    }

    /// Waits until one more write or flush is allowed.
    fn admit(&self) -> MutexGuard<'_, State> {
        let mut state = self.0.1.wait_while(self.state(), |state| state.allowance == Some(0)).unwrap();
        state.allowance = state.allowance.map(|left| left - 1);
        state
    }

    fn allow(&self, requests: Option<usize>) {
        self.state().allowance = requests;
        self.0.1.notify_all();
    }
}

pub struct Device {
    server: Server,
    _session: BackgroundSession,
}

impl Device {
    /// Mounts the disk at `path`, where only this thread and its children see it, and only while they live.
    pub fn mount(disk: Disk, path: &Path) -> Self {
        // SAFETY: only unsharing the descriptor table can break Rust's assumptions, and that stays shared.
        unsafe { unshare_unsafe(UnshareFlags::NEWNS) }.unwrap();
        run(Command::new("mount").args(["--make-rprivate", "/"]));
        File::create(path).unwrap();
        let state = State { disk, allowance: None, openings: 0 };
        let server = Server(Arc::new((Mutex::new(state), Condvar::new())));
        Self { _session: fuser::spawn_mount(server.clone(), path, &Config::default()).unwrap(), server }
    }

    /// The disk as it is now, with its cache.
    pub fn disk(&self) -> Disk {
        self.server.state().disk.clone()
    }

    /// Swaps the disk, once the kernel has let go of the last one.
    pub fn insert(&self, disk: Disk) {
        self.await_release();
        self.server.state().disk = disk;
    }

    /// The kernel may go on unmounting for a while after the last process that used a mount has ended.
    pub fn await_release(&self) {
        wait_until("the loop device is freed", || self.server.state().openings == 0);
    }

    /// Serves so many more writes and flushes, and then none until the result is dropped.
    pub fn stall_after(&self, requests: usize) -> Stall<'_> {
        self.server.allow(Some(requests));
        Stall(&self.server)
    }
}

pub struct Stall<'a>(&'a Server);

impl Stall<'_> {
    pub fn has_begun(&self) -> bool {
        self.0.state().allowance == Some(0)
    }
}

impl Drop for Stall<'_> {
    fn drop(&mut self) {
        self.0.allow(None);
    }
}

/// The filesystem's root is the one file.
impl Filesystem for Server {
    fn getattr(&self, _: &Request, ino: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        let size = self.state().disk.size() as u64;
        let attributes = FileAttr {
            ino,
            size,
            blocks: size / 512,
            atime: UNIX_EPOCH,
            mtime: UNIX_EPOCH,
            ctime: UNIX_EPOCH,
            crtime: UNIX_EPOCH,
            kind: FileType::RegularFile,
            perm: 0o600,
            nlink: 1,
            uid: 0,
            gid: 0,
            rdev: 0,
            blksize: BLOCK as u32,
            flags: 0,
        };
        reply.attr(&Duration::from_secs(3600), &attributes);
    }

    fn open(&self, _: &Request, _: INodeNo, _: OpenFlags, _: bool, reply: ReplyOpen) {
        self.state().openings += 1;
        // The page cache would be a second cache, and one that outlives a cut.
        reply.opened(FileHandle(0), FopenFlags::FOPEN_DIRECT_IO);
    }

    fn release(
        &self,
        _: &Request,
        _: INodeNo,
        _: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        self.state().openings -= 1;
        reply.ok();
    }

    fn read(
        &self,
        _: &Request,
        _: INodeNo,
        _: FileHandle,
        offset: u64,
        len: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        reply.data(&self.state().disk.read(offset as usize, len as usize));
    }

    fn write(
        &self,
        _: &Request,
        _: INodeNo,
        _: FileHandle,
        offset: u64,
        bytes: &[u8],
        _: WriteFlags,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        self.admit().disk.write(offset as usize, bytes);
        reply.written(bytes.len() as u32);
    }

    fn fsync(&self, _: &Request, _: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        self.admit().disk.flush();
        reply.ok();
    }
}
