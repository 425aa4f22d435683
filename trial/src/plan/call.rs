//! What one caller does.

use super::Bytes;
use ringwood::sim::Fault;
use std::{ops::Bound, time::Duration};

/// Two byte-ordered tables, and a hashed one with an ordered index.
pub(crate) const TABLES: [&str; 3] = ["plain", "other", "indexed"];
/// The one that ingests.
pub(crate) const PLAIN: usize = 0;
/// The one that may keep its history.
pub(crate) const AUDITED: usize = 1;
pub(crate) const HASHED: usize = 2;

pub(crate) type Bounds = (Bound<Bytes>, Bound<Bytes>);
pub(crate) const EVERYTHING: Bounds = (Bound::Unbounded, Bound::Unbounded);

/// Where a checkpoint goes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Backup {
    SameDisk,
    OtherDisk,
}

#[derive(Clone, Debug)]
pub(crate) enum Call {
    Write(Style, Vec<Change>),
    /// Waits for the batches that were only submitted.
    AwaitSubmitted,
    Read(usize, Read),
    TakeSnapshot,
    /// Reads a table through one of the snapshots that are held.
    ReadSnapshot(usize, usize, Read),
    /// Reads the iterator that is held to its end, and holds a new one.
    SwapIterator(usize),
    Pause(Duration),
    Crash(Fault),
    Transact(Transaction),
    /// Swaps a key's value for this one.
    Swap(Wait, usize, Bytes, Expected, Option<Bytes>),
    Add(Wait, usize, Bytes, i64),
    Sync(Wait),
    /// Waits until the last commit is durable.
    AwaitDurable,
    /// Takes up to so many commits from the change feed.
    Follow(Wait, usize),
    /// Reads the table with history.
    ReadPast(Wait, Past, Read),
    /// Changes the length of that history.
    KeepHistory(Wait, Duration),
    Revisions(Wait, Bytes),
    Checkpoint(Wait, Backup),
    Ingest(Wait, Vec<(Bytes, Bytes)>),
    Flush,
    Compact,
    DropTable(Wait, usize),
    /// Creates a table that has been dropped, or opens one with only the options that must be given.
    OpenTable(Wait, usize),
    /// Closes the database under the other callers.
    Close(Wait),
    Interrupted(Interruption, Box<Call>),
}

/// How far back.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Past {
    Commits(u64),
    Time(Duration),
}

/// What befalls a call's future.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Interruption {
    /// The call is interrupted when it has to wait for this time, counting from one.
    pub at_wait: u32,
    pub parking: Parking,
    /// Whether it is dropped afterwards, and not resumed.
    pub is_dropped: bool,
}

/// How long a future is not polled.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Parking {
    None,
    For(Duration),
    /// Until every other caller has ended, or is parked too.
    UntilOthersEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    Blocking,
    Async,
}

/// What a swap compares with.
#[derive(Clone, Debug)]
pub(crate) enum Expected {
    JustRead,
    Guess(Option<Bytes>),
}

#[derive(Clone, Debug)]
pub(crate) struct Transaction {
    pub wait: Wait,
    /// Whether it is tried again after a conflict.
    pub retries: bool,
    pub reads: Vec<(usize, Read)>,
    /// For other callers to write in.
    pub pause: Duration,
    pub changes: Vec<Change>,
    /// These see its own writes.
    pub later_reads: Vec<(usize, Read)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    Blocking,
    Async,
    Submit,
    SubmitAsync,
    Deferred,
    DeferredAsync,
}

/// How a time to live is given.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Dating {
    Ttl,
    Deadline,
    /// As a deadline that was worked out before the clock leapt forward, if it has.
    DeadlineBeforeStep,
}

#[derive(Clone, Debug)]
pub(crate) enum Change {
    Put(usize, Bytes, Bytes),
    PutFor(usize, Bytes, Bytes, Duration, Dating),
    Delete(usize, Bytes),
    DeleteRange(usize, Bounds),
}

#[derive(Clone, Debug)]
pub(crate) enum Read {
    Get(Bytes),
    GetAsync(Bytes),
    GetMany(Wait, Vec<Bytes>),
    Range(Bounds, Walk),
    Prefix(Bytes, Walk),
    /// From the back, if the walk takes its first row there.
    Stream(Bounds, Walk),
    Cursor(Vec<Move>),
    /// Splits the table, and scans each part.
    Parts(usize),
}

/// How an iterator is used.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Walk {
    /// Each bit, from the lowest, says whether a row is taken from the back.
    pub ends: u8,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug)]
pub(crate) enum Move {
    Seek(Bytes),
    Next,
    Prev,
}

impl Walk {
    pub const FORWARD: Self = Self { ends: 0, limit: None };
}

impl Call {
    pub fn changes(&mut self) -> Option<&mut Vec<Change>> {
        match self {
            Self::Write(_, changes) => Some(changes),
            Self::Transact(transaction) => Some(&mut transaction.changes),
            Self::Interrupted(_, call) => call.changes(),
            _ => None,
        }
    }
}

impl Change {
    pub fn table(&self) -> usize {
        let (Self::Put(table, ..)
        | Self::PutFor(table, ..)
        | Self::Delete(table, _)
        | Self::DeleteRange(table, _)) = self;
        *table
    }
}
