//! Writing a stream of rows in batches, with several commits in flight.

use std::collections::VecDeque;
use std::time::SystemTime;
use std::{fmt, mem};

use ringwood::{Batch, Commit, Db, ErrorKind, Table};

use crate::output::messages::counted;

/// Large enough that a commit's fixed cost vanishes, small enough for the smallest memory budget.
const BATCH_BYTES: usize = 256 << 10;
/// Bounds the rows in flight, however small they are.
const BATCH_ROWS: usize = 16 << 10;
/// Enough to keep reading while a slow disk syncs.
const MAX_IN_FLIGHT: usize = 32;

/// What became of the rows. Commits succeed in order, so the stored rows are the first ones pushed.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// Rows known to be durable.
    pub stored: u64,
    /// Rows after those, whose commit failed in a way that may have left them on disk.
    pub in_doubt: u64,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.stored == 1 { "is" } else { "are" };
        write!(f, "{} {verb} stored", counted(self.stored, "row"))?;
        if self.in_doubt > 0 {
            write!(f, ", and up to {} more may be", self.in_doubt)?;
        }
        Ok(())
    }
}

/// A writer to one table. After an error from [`push`](Self::push), only [`finish`](Self::finish) is left.
pub struct Pipeline {
    db: Db,
    table: Table,
    batch: Batch,
    /// Each commit with its number of rows, oldest first.
    in_flight: VecDeque<(Commit, u64)>,
    tally: Tally,
    /// The first commit to fail. Later errors only follow from it.
    failure: Option<ringwood::Error>,
}

impl Pipeline {
    pub fn new(db: Db, table: Table) -> Self {
        Self {
            db,
            table,
            batch: Batch::new(),
            in_flight: VecDeque::new(),
            tally: Tally::default(),
            failure: None,
        }
    }

    pub fn push(&mut self, key: &[u8], value: &[u8]) -> ringwood::Result<()> {
        self.make_room(key.len() + value.len()).map(|()| self.batch.put(&self.table, key, value))
    }

    /// Gives the row this deadline or none, whatever the table's time to live.
    pub fn push_until(
        &mut self,
        key: &[u8],
        value: &[u8],
        deadline: Option<SystemTime>,
    ) -> ringwood::Result<()> {
        self.make_room(key.len() + value.len())
            .map(|()| self.batch.put_until(&self.table, key, value, deadline))
    }

    /// How many rows are durable, and so can be read from the table.
    pub fn stored(&self) -> u64 {
        self.tally.stored
    }

    /// Commits the remaining rows.
    pub fn drain(&mut self) -> ringwood::Result<()> {
        let submitted = self.submit();
        while !self.in_flight.is_empty() {
            self.await_oldest();
        }
        self.health().and(submitted)
    }

    /// Commits the remaining rows and closes the database. The tally is complete even after an error.
    pub fn finish(mut self) -> (Tally, ringwood::Result<()>) {
        let outcome = self.drain().and(self.db.close());
        (self.tally, outcome)
    }

    /// A large row travels alone, so it cannot push a batch over the engine's limit.
    fn make_room(&mut self, size: usize) -> ringwood::Result<()> {
        let is_full = self.batch.size() + size > BATCH_BYTES || self.batch.len() == BATCH_ROWS;
        if is_full { self.submit() } else { Ok(()) }
    }

    fn health(&self) -> ringwood::Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn submit(&mut self) -> ringwood::Result<()> {
        // Taken first: after a failure these rows must not be committed behind the gap it left.
        let batch = mem::replace(&mut self.batch, Batch::new());
        if batch.is_empty() {
            return Ok(());
        }
        while self.in_flight.len() == MAX_IN_FLIGHT || self.is_oldest_durable() {
            self.await_oldest();
        }
        self.health()?;
        let rows = batch.len() as u64;
        self.in_flight.push_back((self.db.submit(batch)?, rows));
        Ok(())
    }

    fn is_oldest_durable(&self) -> bool {
        self.in_flight.front().is_some_and(|(commit, _)| commit.seq() <= self.db.durable_seq())
    }

    fn await_oldest(&mut self) {
        let Some((commit, rows)) = self.in_flight.pop_front() else { return };
        match commit.wait() {
            Ok(_) => self.tally.stored += rows,
            Err(error) => {
                if error.kind() == ErrorKind::OutcomeUnknown {
                    self.tally.in_doubt += rows;
                }
                self.failure.get_or_insert(error);
            }
        }
    }
}
