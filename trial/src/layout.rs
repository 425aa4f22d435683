//! Where a trial keeps its database, and what the manual says of its files.

use crate::plan::Backup;
use std::path::Path;

pub(super) const DATA_DIR: &str = "/data/db";
pub(super) const USUAL_LOG_DIR: &str = "/data/db/log";
pub(super) const LOG_DISK: &str = "/log";
pub(super) const OTHER_DISK: &str = "/far";
pub(super) const SEPARATE_LOG_DIR: &str = "/log/db";

pub(super) const MANIFEST: &str = "MANIFEST";
pub(super) const DEFERRED: &str = "DEFERRED";
pub(super) const RESERVE: &str = "RESERVE";
pub(super) const LOG_OWNER: &str = "OWNER";
/// Files are written in whole blocks of this size.
pub(super) const BLOCK: usize = 4096;

pub(super) fn is_in_database(path: &Path) -> bool {
    path.starts_with(DATA_DIR) || path.starts_with(SEPARATE_LOG_DIR)
}

/// Where one of the disks that only neighbours use is mounted.
pub(super) fn neighbours_disk(disk: usize) -> String {
    format!("/near-{disk}")
}

pub(super) fn backup_dir(backup: Backup) -> &'static str {
    match backup {
        Backup::SameDisk => "/data/backup",
        Backup::OtherDisk => "/far/backup",
    }
}
