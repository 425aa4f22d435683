//! How a database's time line has stood to the wall clock.

use crate::base::{Seq, Timestamp};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ClockRecord {
    /// When this was written. No later opening begins before it.
    pub time: Timestamp,
    /// Oldest first. A new database has none.
    pub eras: Vec<Era>,
}

/// A part of the time line in which the wall clock did not step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Era {
    pub start: Timestamp,
    /// The wall clock less the time line, in microseconds.
    pub offset: i64,
    /// Whether the wall clock showed a plausible date.
    pub is_set: bool,
}

impl ClockRecord {
    /// For files that have none: their times are the wall clock's.
    pub fn of_wall_clock() -> Self {
        let era = Era { start: Timestamp::default(), offset: 0, is_set: true };
        Self { time: Timestamp::default(), eras: vec![era] }
    }
}

/// Format version 1 followed the wall clock, so it may have dropped history that does not look expired.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct EarlyExpiry {
    /// No row with a later deadline was dropped.
    pub through: Timestamp,
    /// Nor was any of a later commit.
    pub last: Seq,
}
