//! Boots child processes on a filesystem whose power can be cut.
//!
//! This process serves the disk and never touches the filesystem, so it cannot wait on itself. Each child
//! mounts it in a namespace of its own. However either ends, the kernel frees the mounts and loop device.

use super::{device::Device, disk::Disk};
use crate::{
    child::{Child, Program},
    support::*,
};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

const DEVICE: &str = "device";
const ROOT: &str = "root";

/// A program that makes a filesystem, and its arguments.
pub type Mkfs = &'static [&'static str];

pub const EXT4: Mkfs = &["mkfs.ext4", "-q", "-b", "4096", "-E", "nodiscard,lazy_itable_init=0"];
pub const XFS: Mkfs = &["mkfs.xfs", "-q", "-K"];

/// In a child: mounts the filesystem, which replays its journal, and returns its root.
pub fn mount(dir: &Path) -> PathBuf {
    run(Command::new("mount").args(["-o", "loop"]).args([dir.join(DEVICE), dir.join(ROOT)]));
    dir.join(ROOT)
}

pub struct Rig {
    program: Program,
    device: Device,
    dir: TempDir,
    /// An empty filesystem.
    pub formatted: Disk,
}

impl Rig {
    pub fn new(program: Program, mkfs: Mkfs) -> Self {
        let dir = scratch();
        fs::create_dir(dir.path().join(ROOT)).unwrap();
        let device = Device::mount(Disk::blank(512 * MIB), &dir.path().join(DEVICE));
        run(Command::new(mkfs[0]).args(&mkfs[1..]).arg(dir.path().join(DEVICE)));
        let mut formatted = device.disk();
        formatted.flush();
        Self { program: program.with_private_mounts(), device, dir, formatted }
    }

    /// Starts a child on a copy of `disk`.
    pub fn boot(&self, disk: &Disk, round: usize) -> Child {
        self.device.insert(disk.clone());
        self.program.start(self.dir.path(), round)
    }

    /// Tells the child `order`, and stops it and the disk after so many more writes and flushes.
    /// Returns all that the child said, and the disk at that moment, whose cache is yet to be lost.
    pub fn cut(&self, mut child: Child, order: &str, requests: usize) -> (Vec<String>, Disk) {
        let stall = self.device.stall_after(requests);
        child.tell(order);
        wait_until("the cut is due", || stall.has_begun() || child.process.try_wait().unwrap().is_some());
        let disk = self.device.disk();
        // The child dies before the disk answers again, so it reports nothing that came after the cut.
        // What the kernel then writes while unmounting goes to a disk that nobody will see.
        child.process.kill().unwrap();
        drop(stall);
        (child.await_crash(), disk)
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.device.await_release();
        }
    }
}
