//! Where a trial keeps its database.

use std::path::Path;

pub(super) const DATA_DIR: &str = "/data/db";
pub(super) const USUAL_LOG_DIR: &str = "/data/db/log";
pub(super) const LOG_DISK: &str = "/log";
pub(super) const SEPARATE_LOG_DIR: &str = "/log/db";

pub(super) fn is_in_database(path: &Path) -> bool {
    path.starts_with(DATA_DIR) || path.starts_with(SEPARATE_LOG_DIR)
}
