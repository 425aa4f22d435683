//! What a trial does, step by step. Any step can be left out, and the rest still make sense.

mod bytes;
mod calls;
mod clock;
mod features;
mod steps;
mod swarm;

pub(super) use bytes::Bytes;

use ringwood::sim::{Fault, Latency, hooks::Trap};
use std::{fmt, ops::Bound, time::Duration};

/// Two byte-ordered tables, and a hashed one with an ordered index.
pub(super) const TABLES: [&str; 3] = ["plain", "other", "indexed"];
/// The one that ingests.
pub(super) const PLAIN: usize = 0;
/// The one that may keep its history.
pub(super) const AUDITED: usize = 1;
pub(super) const HASHED: usize = 2;

pub(super) type Bounds = (Bound<Bytes>, Bound<Bytes>);
pub(super) const EVERYTHING: Bounds = (Bound::Unbounded, Bound::Unbounded);

#[derive(Clone)]
pub(super) struct Plan {
    pub machine: Machine,
    pub steps: Vec<Step>,
    /// What befalls the database when all else has been checked.
    pub deletion: Option<Deletion>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Machine {
    pub data_disk: Latency,
    /// The log's disk, if it has its own.
    pub log_disk: Option<Latency>,
    pub has_busy_cpus: bool,
    pub has_tiny_sizes: bool,
    /// The length of a new table's.
    pub history: Option<Duration>,
    pub feed: Option<Retention>,
}

/// How much the change feed keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Retention {
    Little,
    All,
}

/// A directory is deleted under the open database.
#[derive(Clone, Copy, Debug)]
pub(super) struct Deletion {
    pub is_of_log: bool,
    /// Between the puts that follow. With `None` the database is closed at once.
    pub pause: Option<Duration>,
}

/// Where a checkpoint goes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Backup {
    SameDisk,
    OtherDisk,
}

/// A step that needs the database opens it first, if it is closed or its process has died.
#[derive(Clone, Debug)]
pub(super) enum Step {
    /// Sets how the database is opened from now on.
    Configure(Opening),
    /// Runs callers side by side.
    Calls(Vec<Vec<Call>>),
    Flush,
    Compact,
    /// Drops a table. The next step creates it anew.
    DropTable(usize),
    /// Makes a call that must be refused.
    Overstep(Excess),
    /// Makes no call for some seconds.
    Rest,
    /// Makes no call for an hour, in which the database must fall silent.
    Idle,
    /// Drops every table and compacts, which must leave no rows on disk.
    Drain,
    End(Ending),
    /// Opens the checkpoints, if the database is closed.
    CheckBackups,
    /// Replaces the database by a checkpoint.
    Restore,
    /// Verifies the files, if the database is closed and has never been damaged.
    Verify,
    Schedule(Trap),
    /// Schedules a fault for the next attempt to open that has none.
    ScheduleInRecovery(Trap),
    /// Lets another program take all but so many bytes of a disk.
    Fill {
        log_disk: bool,
        room: u64,
    },
    Free,
    /// Damages a file. The numbers choose which, and where.
    Rot {
        harm: Harm,
        file: u32,
        place: u32,
    },
    Repair,
    SetClock(Setting),
    /// Lets time pass, whether the database is open or not.
    Wait(Duration),
    /// Renames the directories, perhaps for another database to take their place, until the database ends.
    Displace {
        is_replaced: bool,
        callers: Vec<Vec<Call>>,
        ending: Ending,
    },
    /// Puts a secret, and after the calls deletes it and compacts.
    Purge {
        secret: Bytes,
        callers: Vec<Vec<Call>>,
    },
}

/// What the wall clock is set to.
#[derive(Clone, Copy, Debug)]
pub(super) enum Setting {
    Right,
    SecondsOff(i64),
    /// The start of 1970.
    Epoch,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Opening {
    pub shards: Option<usize>,
    pub memory: Option<usize>,
    pub sync_window: Option<Duration>,
    pub is_read_only: bool,
    /// Whether the caches stay cold, because the rows are not all checked at once.
    pub stays_cold: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Ending {
    Close,
    Drop,
    Crash(Fault),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Excess {
    Key,
    Value,
    TableName,
    SecondOpening,
}

/// A file is cut or lost only while the database is closed. Otherwise it gets a flipped bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Harm {
    FlipBit,
    ZeroBlock,
    Cut,
    Lose,
}

#[derive(Clone, Debug)]
pub(super) enum Call {
    Write(Style, Vec<Change>),
    /// Waits for the batches that were only submitted.
    Settle,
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
pub(super) enum Past {
    Commits(u64),
    Time(Duration),
}

/// What befalls a call's future.
#[derive(Clone, Copy, Debug)]
pub(super) struct Interruption {
    /// The call is interrupted when it has to wait for this time, counting from one.
    pub at_wait: u32,
    pub parking: Parking,
    /// Whether it is dropped afterwards, and not resumed.
    pub is_dropped: bool,
}

/// How long a future is not polled.
#[derive(Clone, Copy, Debug)]
pub(super) enum Parking {
    None,
    For(Duration),
    /// Until every other caller has ended, or is parked too.
    UntilOthersEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wait {
    Blocking,
    Async,
}

/// What a swap compares with.
#[derive(Clone, Debug)]
pub(super) enum Expected {
    JustRead,
    Guess(Option<Bytes>),
}

#[derive(Clone, Debug)]
pub(super) struct Transaction {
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
pub(super) enum Style {
    Blocking,
    Async,
    Submit,
    SubmitAsync,
    Deferred,
    DeferredAsync,
}

/// How a time to live is given.
#[derive(Clone, Copy, Debug)]
pub(super) enum Dating {
    Ttl,
    Deadline,
    /// As a deadline that was worked out before the clock leapt forward, if it has.
    DeadlineBeforeStep,
}

#[derive(Clone, Debug)]
pub(super) enum Change {
    Put(usize, Bytes, Bytes),
    PutFor(usize, Bytes, Bytes, Duration, Dating),
    Delete(usize, Bytes),
    DeleteRange(usize, Bounds),
}

#[derive(Clone, Debug)]
pub(super) enum Read {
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
pub(super) struct Walk {
    /// Each bit in turn says whether a row is taken from the back.
    pub ends: u8,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Move {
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

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.machine)?;
        for (number, step) in (1..).zip(&self.steps) {
            let Step::Calls(callers) = step else {
                write!(f, "\n{number:3}. {step:?}")?;
                continue;
            };
            write!(f, "\n{number:3}. Calls")?;
            for (caller, calls) in (1..).zip(callers) {
                calls.iter().try_for_each(|call| write!(f, "\n       caller {caller}: {call:?}"))?;
            }
        }
        self.deletion.iter().try_for_each(|deletion| write!(f, "\n     {deletion:?}"))
    }
}
