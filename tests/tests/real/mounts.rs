//! Filesystems that a test mounts for itself, where no other process sees them.

use crate::{child::Program, support::*};
use ringwood::IoPath;
use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

/// Runs `test` on a directory of its own for each I/O path.
pub fn with_private_mounts(test: impl Fn(&Path, IoPath)) {
    let on_each_path = |dir: &Path, _| {
        for io_path in IO_PATHS {
            let dir = dir.join(io_path.to_string());
            fs::create_dir(&dir).unwrap();
            test(&dir, io_path);
        }
    };
    Program::new(on_each_path).with_private_mounts().run();
}

pub fn mount_in_memory(kind: &str, dir: &Path) {
    run(Command::new("mount").args(["-t", kind, kind]).arg(dir));
}

/// An ext4 image on a loop device, which is freed when it is unmounted.
pub struct Volume {
    image: PathBuf,
    pub root: PathBuf,
}

impl Volume {
    pub fn new(dir: &Path, size: usize) -> Self {
        let volume = Self { image: dir.join("image"), root: dir.join("root") };
        fs::create_dir(&volume.root).unwrap();
        File::create(&volume.image).unwrap().set_len(size as u64).unwrap();
        // With no blocks kept for root, it fills as it would for anyone.
        run(Command::new("mkfs.ext4").args(["-q", "-m", "0", "-b", "4096"]).arg(&volume.image));
        volume.mount();
        volume
    }

    fn mount(&self) {
        run(Command::new("mount").args(["-o", "loop"]).args([&self.image, &self.root]));
    }

    /// The loop device refuses writes too, so nothing can reach the image.
    pub fn make_read_only(&self) {
        run(Command::new("umount").arg(&self.root));
        run(Command::new("mount").args(["-o", "loop,ro"]).args([&self.image, &self.root]));
    }

    pub fn enlarge(&self, size: usize) {
        run(Command::new("umount").arg(&self.root));
        run(Command::new("resize2fs").arg("-f").arg(&self.image).arg(format!("{}K", size / KIB)));
        self.mount();
    }
}
