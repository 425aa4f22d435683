//! What each writer's every commit does.

use std::ops::Range;

use crate::dataset::{self, Key, SEQUENTIAL_ROWS, VALUE_LEN};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Single puts, and some deletes.
    Puts,
    /// The same in a hashed table with an ordered index.
    Hashed,
    /// Batches of puts and deletes, and some range deletes.
    Batches,
    /// Adds at one end and deletes at the other.
    Queue,
    /// Puts rows that outlast the run, and with each some new ones that soon expire.
    Expiring,
    Large,
    /// Batches as transactions, all of which contend for one total.
    Transactions,
    /// Adds one to a counter, and writes nothing else.
    Counter,
}

/// Each writer's role and share of the commits.
const WRITERS: [(Role, f64); 11] = [
    (Role::Batches, 0.1),
    (Role::Puts, 0.15),
    (Role::Puts, 0.15),
    (Role::Puts, 0.15),
    (Role::Hashed, 0.1),
    (Role::Queue, 0.15),
    (Role::Expiring, 0.04),
    (Role::Large, 0.01),
    (Role::Transactions, 0.05),
    (Role::Transactions, 0.05),
    (Role::Counter, 0.05),
];

/// A change to a table, whose rows are numbered in key order.
pub enum Edit {
    Put(u64),
    Delete(u64),
    DeleteRange(Range<u64>),
}

#[derive(Clone, Copy, Debug)]
pub struct Script {
    pub writer: usize,
    pub role: Role,
    pub share: f64,
    /// The table starts with the rows `0..rows`, and never has more than that many.
    pub rows: u64,
}

pub fn key(row: u64) -> Key {
    dataset::key(SEQUENTIAL_ROWS.start + row)
}

impl Script {
    /// Every writer's script. The first has the largest table, of this many `rows`.
    pub fn all(rows: u64) -> impl Iterator<Item = Self> {
        WRITERS.into_iter().enumerate().map(move |(writer, (role, share))| {
            let rows = match role {
                Role::Batches => rows,
                Role::Large => rows.div_ceil(2000),
                Role::Counter => 0,
                _ => rows.div_ceil(20),
            };
            Self { writer, role, share, rows }
        })
    }

    pub fn table_name(self) -> String {
        format!("{:?}-{}", self.role, self.writer).to_lowercase()
    }

    pub fn value_len(self) -> usize {
        if self.role == Role::Large { 128 << 10 } else { VALUE_LEN }
    }

    /// Commits count from 1, and each row holds the number of the one that put it.
    pub fn edits(self, commit: u64) -> Vec<Edit> {
        let seed = commit << 8 | self.writer as u64;
        let mut rows = dataset::random_below(self.rows, seed);
        let edit = |(row, draw)| if draw == 0 { Edit::Delete(row) } else { Edit::Put(row) };
        let count = match self.role {
            Role::Counter => 0,
            Role::Queue => return vec![Edit::Put(self.rows + commit - 1), Edit::Delete(commit - 1)],
            Role::Batches if commit.is_multiple_of(32) => {
                return rows.next().map(|row| Edit::DeleteRange(row..row + 100)).into_iter().collect();
            }
            Role::Batches => 100,
            // Puts alone, so that its table always shows whether it was made, as the total does.
            Role::Transactions => return rows.take(3).map(Edit::Put).collect(),
            Role::Puts | Role::Hashed | Role::Expiring | Role::Large => 1,
        };
        rows.zip(dataset::random_below(10, !seed)).take(count).map(edit).collect()
    }
}
