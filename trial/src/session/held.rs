//! What callers keep from one call to the next.

use crate::{oracle::Times, plan::TABLES};
use ringwood::{Snapshot, Table};

pub(super) type Tables = [Option<Table>; TABLES.len()];

/// A table, and the commit that created it. A later table of the same name needs a handle of its own.
pub(super) struct Handle {
    pub table: Table,
    pub birth: u64,
}

/// The commit that a read is of, and its time.
pub(super) type Moment = (u64, Times);

/// A snapshot, and the tables of its time.
pub(super) struct Held {
    pub snapshot: Snapshot,
    pub tables: Tables,
    pub moment: Moment,
}
