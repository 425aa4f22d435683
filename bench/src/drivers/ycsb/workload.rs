//! What a workload does.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::dataset::{KEY_LEN, LONGEST_VALUE, SEQUENTIAL_ROWS, SHORTEST_VERSIONED_VALUE};
use crate::drivers::Limit;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    /// The weight of each of [`Operation::ALL`].
    pub mix: [f64; Operation::ALL.len()],
    pub popularity: Popularity,
    pub scan_lengths: ScanLengths,
    /// How many are loaded first.
    pub records: u64,
    /// A record is one value, however many fields it stands for.
    pub value_len: usize,
    /// Whether keys ascend as records are added, or else are scattered.
    pub is_ordered: bool,
    pub clients: usize,
    /// Operations per second from all clients together, if they are not to go as fast as they can.
    pub rate: Option<u64>,
    pub limit: Limit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Read,
    Update,
    Insert,
    Scan,
    ReadModifyWrite,
}

/// Which records the operations ask for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Popularity {
    Uniform,
    /// A few records, scattered over those loaded, are very popular.
    Zipfian,
    /// Zipfian, with the newest records the most popular.
    Latest,
    /// Each client goes through the records in turn.
    Sequential,
    /// This share of the operations goes to this share of the records.
    Hotspot {
        operations: f64,
        records: f64,
    },
    /// Popularity decays with age, so that this share of the operations goes to this newest share.
    Exponential {
        operations: f64,
        records: f64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ScanLengths {
    Uniform(RangeInclusive<u64>),
    Zipfian(RangeInclusive<u64>),
}

impl Operation {
    pub const ALL: [Self; 5] = [Self::Read, Self::Update, Self::Insert, Self::Scan, Self::ReadModifyWrite];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Update => "update",
            Self::Insert => "insert",
            Self::Scan => "scan",
            Self::ReadModifyWrite => "read-modify-write",
        }
    }
}

impl Workload {
    pub fn validate(&self) -> Result<()> {
        ensure!(self.mix.iter().any(|&weight| weight > 0.0), "the proportion of every operation is 0");
        ensure!(
            (SHORTEST_VERSIONED_VALUE..=LONGEST_VALUE).contains(&self.value_len),
            "a record must have from {SHORTEST_VERSIONED_VALUE} to {LONGEST_VALUE} bytes, not {}",
            self.value_len
        );
        Ok(())
    }

    /// The number of the row that holds the first record.
    pub fn first_row(&self) -> u64 {
        if self.is_ordered { SEQUENTIAL_ROWS.start } else { 0 }
    }

    pub fn row_len(&self) -> u64 {
        (KEY_LEN + self.value_len) as u64
    }

    /// How many operations a run may make with `room` bytes of disk to spare; `None` if any number.
    pub fn operations_that_fit(&self, room: u64, memory: u64) -> Option<u64> {
        let share = |operation: Operation| self.mix[operation as usize] / self.mix.iter().sum::<f64>();
        let mut growing = share(Operation::Insert);
        // Replaced values are reclaimed, but only once a log as large as the memory has been flushed.
        if room / 2 < memory {
            growing += share(Operation::Update) + share(Operation::ReadModifyWrite);
        }
        // A row may be on the disk three times, and warming up writes half as many again.
        (growing > 0.0).then(|| (((room / 5 / self.row_len()) as f64 / growing) as u64).max(1))
    }

    pub fn writes(&self) -> bool {
        [Operation::Update, Operation::Insert, Operation::ReadModifyWrite]
            .into_iter()
            .any(|operation| self.mix[operation as usize] > 0.0)
    }
}
