//! Scratch folders and the files in them.

use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use rustix::fs::{Advice, fadvise, major, minor, statvfs, syncfs};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tempfile::TempDir;
use walkdir::{DirEntry, WalkDir};

/// Makes an empty folder inside `parent` that is removed when dropped.
///
/// `parent` must exist: a mistyped or unmounted one would be made on some other disk.
pub fn scratch(parent: &Path) -> Result<TempDir> {
    let context = || format!("cannot make a scratch folder in {}", parent.display());
    ensure!(parent.metadata().with_context(context)?.is_dir(), "{} is not a folder", parent.display());
    let dir = TempDir::with_prefix_in("ringwood-bench-", parent).with_context(context)?;
    // The next measurement must not pay for the writes and deletions of the last one.
    sync_filesystem(dir.path())?;
    Ok(dir)
}

/// Makes durable all that has been written to the filesystem that holds `dir`.
pub fn sync_filesystem(dir: &Path) -> Result<()> {
    Ok(syncfs(File::open(dir)?)?)
}

/// What all processes have written to the block device that holds `dir`; `None` if there is no one such device.
pub fn device_bytes_written(dir: &Path) -> Option<u64> {
    const SECTORS_WRITTEN_FIELD: usize = 6;
    let device = dir.metadata().ok()?.dev();
    let stat = fs::read_to_string(format!("/sys/dev/block/{}:{}/stat", major(device), minor(device))).ok()?;
    Some(stat.split_whitespace().nth(SECTORS_WRITTEN_FIELD)?.parse::<u64>().ok()? * 512)
}

/// The bytes that an ordinary user may still write to the filesystem that holds `dir`.
pub fn free_bytes(dir: &Path) -> Result<u64> {
    let space = statvfs(dir).with_context(|| format!("cannot find the free space in {}", dir.display()))?;
    // ramfs has no size, and says so with zeros.
    Ok(if space.f_blocks == 0 { u64::MAX } else { space.f_bavail.saturating_mul(space.f_frsize) })
}

/// Fails unless that many bytes are free, and returns how many are.
pub fn ensure_room(dir: &Path, needed: u64) -> Result<u64> {
    let free = free_bytes(dir)?;
    ensure!(
        free >= needed,
        "{} has {} free, and this needs {}",
        dir.display(),
        ByteSize(free),
        ByteSize(needed)
    );
    Ok(free)
}

/// Fails unless any engine can load rows of this many bytes in all, and returns the room for later writes.
pub fn ensure_room_to_load(dir: &Path, bytes: u64) -> Result<u64> {
    const FOR_LOGS: u64 = 256 << 20;
    // A row may be in the log, a run and a compaction's output, and a B-tree's pages may be half empty.
    let loaded = bytes.saturating_mul(3);
    Ok(ensure_room(dir, loaded.saturating_add(FOR_LOGS))? - loaded)
}

/// Skips what cannot be listed: an open engine deletes files at any time.
fn files(dir: &Path) -> impl Iterator<Item = DirEntry> {
    WalkDir::new(dir).into_iter().flatten().filter(|entry| entry.file_type().is_file())
}

fn metadata(path: &Path) -> impl Iterator<Item = Metadata> {
    files(path).filter_map(|entry| entry.metadata().ok())
}

/// The space that a folder or file takes: preallocated blocks count and holes do not.
pub fn allocated_bytes(path: &Path) -> u64 {
    metadata(path).map(|metadata| metadata.blocks() * 512).sum()
}

/// The length of a file, or of all those in a folder.
pub fn apparent_bytes(path: &Path) -> u64 {
    metadata(path).map(|metadata| metadata.len()).sum()
}

/// Sets the process's soft limit on descriptors, or with `None` raises it to the hard limit.
pub fn limit_descriptors(limit: Option<u64>) -> Result<()> {
    let maximum: Option<u64> = getrlimit(Resource::Nofile).maximum;
    let current: Option<u64> = limit.or(maximum);
    setrlimit(Resource::Nofile, Rlimit { current, maximum }).with_context(|| {
        format!("cannot allow {} descriptors; see `ulimit -Hn`", current.unwrap_or(u64::MAX))
    })
}

/// Drops a closed database's files from the page cache.
pub fn evict_from_page_cache(dir: &Path) -> Result<()> {
    for entry in files(dir) {
        let file = File::open(entry.path())?;
        // The kernel drops only clean pages.
        file.sync_data()?;
        fadvise(&file, 0, None, Advice::DontNeed)?;
    }
    Ok(())
}
