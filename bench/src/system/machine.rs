//! The facts about a machine that bear on its results. One that cannot be read is left out.

use std::path::{Path, PathBuf};
use std::{fs, thread};

use bytesize::ByteSize;
use procfs_core::{FromRead, MountEntry};
use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub cpu: Option<String>,
    pub cpus: usize,
    /// What the affinity mask and the cgroup's quota leave of them.
    pub usable_cpus: usize,
    pub memory_bytes: u64,
    pub kernel: Option<String>,
    pub data: Option<Volume>,
    /// Given only for a log outside the data directory.
    pub log: Option<Volume>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Volume {
    pub filesystem: String,
    /// The mount options that change what a sync does or costs.
    pub options: Vec<String>,
    pub disk: Option<Disk>,
}

/// What a block device says of itself. A virtual one may say anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Disk {
    pub name: String,
    pub model: Option<String>,
    pub is_rotational: bool,
    /// Whether a sync has to flush a cache in the device.
    pub has_volatile_cache: bool,
    /// Whether one write can be made durable without flushing that whole cache.
    pub has_fua: bool,
    pub scheduler: Option<String>,
}

const TELLING_OPTIONS: [&str; 9] =
    ["barrier", "compress", "data", "discard", "fsync", "nobarrier", "nodatacow", "sync", "volatile"];

impl Machine {
    pub fn describe(data_dir: &Path, log_dir: Option<&Path>) -> Self {
        let wanted = RefreshKind::nothing()
            .with_cpu(CpuRefreshKind::nothing())
            .with_memory(MemoryRefreshKind::nothing().with_ram());
        let system = System::new_with_specifics(wanted).ok();
        let cpus = system.as_ref().map_or(&[][..], System::cpus);
        Self {
            cpu: cpus.first().map(|cpu| cpu.brand().trim().to_owned()),
            cpus: cpus.len(),
            usable_cpus: thread::available_parallelism().map_or(1, Into::into),
            memory_bytes: system.as_ref().map_or(0, System::total_memory),
            kernel: System::kernel_version().ok(),
            data: Volume::holding(data_dir),
            log: log_dir.and_then(Volume::holding),
        }
    }

    /// Each fact's name, and the fact in words.
    pub fn facts(&self) -> [(&'static str, Option<String>); 8] {
        let disk = |volume: &Option<Volume>| Some(volume.as_ref()?.disk.as_ref()?.in_words());
        [
            ("processor", self.cpu.clone()),
            ("CPUs", Some(format!("{} usable of {}", self.usable_cpus, self.cpus))),
            ("memory", Some(ByteSize(self.memory_bytes).to_string())),
            ("kernel", self.kernel.clone()),
            ("filesystem", self.data.as_ref().map(Volume::in_words)),
            ("disk", disk(&self.data)),
            ("log filesystem", self.log.as_ref().map(Volume::in_words)),
            ("log disk", disk(&self.log)),
        ]
    }
}

impl Volume {
    fn holding(dir: &Path) -> Option<Self> {
        let dir: PathBuf = dir.canonicalize().ok()?;
        // Of several mounts at one point, this picks the last, which hides the others.
        let mount: MountEntry = Vec::<MountEntry>::from_file("/proc/self/mounts")
            .ok()?
            .into_iter()
            .map(|mount| MountEntry { fs_file: mount.fs_file.replace(r"\040", " "), ..mount })
            .filter(|mount| dir.starts_with(&mount.fs_file))
            .max_by_key(|mount| mount.fs_file.len())?;
        let options = TELLING_OPTIONS.into_iter().filter_map(|name| {
            let value: &Option<String> = mount.fs_mntops.get(name)?;
            Some(value.as_ref().map_or_else(|| name.to_owned(), |value| format!("{name}={value}")))
        });
        let disk = Disk::under(&dir, Path::new(&mount.fs_spec));
        Some(Self { options: options.collect(), filesystem: mount.fs_vfstype, disk })
    }

    fn in_words(&self) -> String {
        [std::slice::from_ref(&self.filesystem), &self.options].concat().join(", ")
    }
}

impl Disk {
    fn under(dir: &Path, mount_source: &Path) -> Option<Self> {
        let in_sysfs = |number: u64| {
            fs::canonicalize(format!("/sys/dev/block/{}:{}", libc::major(number), libc::minor(number))).ok()
        };
        // btrfs numbers its subvolumes, not its disks.
        let mut folder: PathBuf = in_sysfs(rustix::fs::stat(dir).ok()?.st_dev)
            .or_else(|| in_sysfs(rustix::fs::stat(mount_source).ok()?.st_rdev))?;
        if folder.join("partition").exists() {
            folder.pop();
        }
        let read = |name: &str| Some(fs::read_to_string(folder.join(name)).ok()?.trim().to_owned());
        let says = |name: &str, value: &str| read(name).is_some_and(|text| text == value);
        Some(Self {
            name: folder.file_name()?.to_string_lossy().into_owned(),
            model: read("device/model"),
            is_rotational: says("queue/rotational", "1"),
            has_volatile_cache: says("queue/write_cache", "write back"),
            has_fua: says("queue/fua", "1"),
            // The one in use is in brackets.
            scheduler: read("queue/scheduler").and_then(|all| Some(all.split(['[', ']']).nth(1)?.to_owned())),
        })
    }

    fn in_words(&self) -> String {
        let mut words: Vec<String> = vec![self.name.clone()];
        words.extend(self.model.clone());
        words.push(if self.is_rotational { "says it spins" } else { "solid state" }.to_owned());
        words.push(
            match (self.has_volatile_cache, self.has_fua) {
                (true, true) => "volatile cache with FUA",
                (true, false) => "volatile cache without FUA",
                (false, _) => "no volatile cache",
            }
            .to_owned(),
        );
        words.extend(self.scheduler.as_ref().map(|name| format!("scheduler {name}")));
        words.join(", ")
    }
}
