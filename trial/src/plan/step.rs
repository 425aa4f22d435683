//! A plan, and what befalls the database in it.

use super::{Bytes, Call, NeighbourStep, Neighbourhood};
use ringwood::sim::{Fault, Latency, hooks::Trap};
use std::{fmt, time::Duration};

#[derive(Clone)]
pub(crate) struct Plan {
    pub machine: Machine,
    pub steps: Vec<Step>,
    /// What befalls the database when all else has been checked.
    pub deletion: Option<Deletion>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Machine {
    pub data_disk: Latency,
    /// The log's disk, if it has its own.
    pub log_disk: Option<Latency>,
    pub has_busy_cpus: bool,
    pub has_tiny_sizes: bool,
    /// The length of a new table's.
    pub history: Option<Duration>,
    pub feed: Option<Retention>,
    pub neighbourhood: Option<Neighbourhood>,
}

/// How much the change feed keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Retention {
    Little,
    All,
}

/// A directory is deleted under the open database.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deletion {
    pub is_of_log: bool,
    /// Between the puts that follow. With `None` the database is closed at once.
    pub pause: Option<Duration>,
}

/// A step that needs the database opens it first, if it is closed or its process has died.
#[derive(Clone, Debug)]
pub(crate) enum Step {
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
    Neighbours(NeighbourStep),
}

/// What the wall clock is set to.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Setting {
    Right,
    SecondsOff(i64),
    /// The start of 1970.
    Epoch,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Opening {
    pub shards: Option<usize>,
    pub memory: Option<usize>,
    pub sync_window: Option<Duration>,
    pub log_writes: Option<usize>,
    pub is_read_only: bool,
    /// Whether the caches stay cold, because the rows are not all checked at once.
    pub stays_cold: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Ending {
    Close,
    Drop,
    Crash(Fault),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Excess {
    Key,
    Value,
    TableName,
    SecondOpening,
}

/// A file is cut or lost only while the database is closed. Otherwise it gets a flipped bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Harm {
    FlipBit,
    ZeroBlock,
    Cut,
    Lose,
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
        if let Some(deletion) = self.deletion {
            write!(f, "\n     {deletion:?}")?;
        }
        Ok(())
    }
}
