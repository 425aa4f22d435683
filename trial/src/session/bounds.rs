//! What an opening may take and must refuse, up to its end.

use super::Session;
use crate::{
    layout::DATA_DIR,
    plan::{Ending, Excess, Wait},
    violation::{Guarantee, Verdict, ensure},
};
use ringwood::{
    Batch, ErrorKind, Options,
    limits::{MAX_KEY, MAX_TABLE_NAME, MAX_VALUE},
    sim::hooks::{Counts, Hooks, OPEN_FILE_LIMIT},
};
use std::{cell::Cell, time::Duration};

const REST: Duration = Duration::from_secs(5);
/// Longer than any pause between retries.
const WINDING_DOWN: Duration = Duration::from_secs(120);
const IDLE: Duration = Duration::from_secs(3600);
/// What a database keeps open for itself. A log directory elsewhere takes one more.
const OWN_FILES: usize = 2;
/// The size of a runtime's set of open files, unless it is given one.
const SHARED_FILES: usize = OPEN_FILE_LIMIT / 4;
/// Only while they are at work: a flush and a compaction on each shard write a run and a blob file each.
const FILES_OF_A_SHARDS_JOBS: usize = 4;
/// Likewise for the log, the manifest, a checkpoint and an ingestion.
const FILES_OF_OTHER_JOBS: usize = 6;

impl Session<'_> {
    fn own_files(&self) -> usize {
        OWN_FILES + usize::from(self.machine.log_disk.is_some())
    }

    fn neighbours(&self) -> usize {
        self.machine.neighbourhood.map_or(0, |neighbourhood| neighbourhood.databases)
    }

    /// For the whole process.
    fn most_open_files(&self) -> usize {
        let shared =
            self.machine.neighbourhood.map_or(SHARED_FILES, |neighbourhood| neighbourhood.open_files);
        // A read in flight keeps its file open, even if the set has let go of it.
        let reads = shared / 2;
        let jobs = FILES_OF_A_SHARDS_JOBS * self.db.stats().shards + FILES_OF_OTHER_JOBS;
        self.own_files() + shared + reads + jobs + self.neighbours() * (OWN_FILES + jobs)
    }

    pub fn overstep(&self, excess: Excess) -> Verdict {
        let Some(table) = self.table(0) else { return Ok(()) };
        let last = self.oracle().last();
        let put = |key_len, value_len| {
            let mut batch = Batch::new();
            batch.put(&table, "part of a batch that is refused", "");
            batch.put(&table, vec![0; key_len], vec![0; value_len]);
            self.db.write(batch).err()
        };
        let (error, expected) = match excess {
            Excess::Key => (put(MAX_KEY + 1, 0), ErrorKind::TooLarge),
            Excess::Value => (put(0, MAX_VALUE + 1), ErrorKind::TooLarge),
            Excess::TableName => (self.db.table(&"n".repeat(MAX_TABLE_NAME + 1)).err(), ErrorKind::TooLarge),
            Excess::SecondOpening
                if Hooks::of(self.sim).trap().is_some() || self.oracle().conditions.is_dead() =>
            {
                return Ok(());
            }
            Excess::SecondOpening => (self.sim.open(Options::new(), DATA_DIR).err(), ErrorKind::Locked),
        };
        let is_refused = error.as_ref().is_some_and(|error| error.kind() == expected)
            && (matches!(excess, Excess::SecondOpening) || !self.has_admitted_after(last));
        ensure!(is_refused, Guarantee::Limits, "overstepping with {excess:?} gave {error:?}");
        self.oracle().count("limits checked");
        Ok(())
    }

    pub fn rest(&self) -> Verdict {
        self.sleep(REST);
        self.oracle().rested();
        Ok(())
    }

    pub fn idle(&self) -> Verdict {
        // A full disk is tried again every minute, and so is a compaction that could not read.
        if !self.oracle().conditions.is_untroubled() || !Hooks::of(self.sim).damaged_names().is_empty() {
            return self.rest();
        }
        // So is the clock, while any row has a deadline.
        if self.machine.history.is_some() || self.oracle().has_deadlines() {
            self.sleep(WINDING_DOWN);
            return self.rest();
        }
        let work = || (self.sim.requests(), Hooks::of(self.sim).counts().turns);
        self.sleep(WINDING_DOWN);
        // And for half an hour after it has stepped.
        if self.oracle().clock.has_stepped() {
            self.sleep(IDLE);
        }
        if !self.oracle().conditions.is_untroubled() {
            return self.rest();
        }
        let before = work();
        self.sleep(IDLE);
        let (requests, turns) = (work().0 - before.0, work().1 - before.1);
        ensure!(
            requests + turns == 0,
            Guarantee::Bounds,
            "an idle hour took {requests} requests, {turns} turns"
        );
        let Counts { open_files: own, open_files_apart: others, .. } = Hooks::of(self.sim).counts();
        ensure!(own <= self.own_files(), Guarantee::Bounds, "{own} files are open while idle");
        let is_bounded = others <= self.neighbours() * OWN_FILES;
        ensure!(is_bounded, Guarantee::Bounds, "idle neighbours have {others} files open");
        self.oracle().count("idle hours checked");
        self.rest()
    }

    pub fn end(self, ending: Ending) -> Verdict {
        let most_allowed = self.most_open_files();
        if matches!(ending, Ending::Close) {
            self.release()?;
            self.sim.block_on(self.close(Wait::Blocking))?;
        }
        // Even a process that is dying must show nothing that its death takes back.
        self.visible()?;
        let Self { sim, oracle, .. } = self;
        let was_untroubled = oracle.borrow().conditions.is_untroubled();
        // A checkpoint whose future was dropped has made changes that nobody counted.
        let is_counted = !self.is_checkpointing.iter().any(Cell::get);
        let allowed =
            self.changes_before.filter(|_| is_counted).map(|before| before + self.changes_elsewhere.get());
        let (submitted, proposals) = (self.submitted.take(), self.proposals.clone());
        drop(self);
        proposals.report_last(&mut oracle.borrow_mut());
        oracle.borrow_mut().clock.note_ending(was_untroubled);
        submitted.into_iter().try_for_each(|commit| sim.block_on(commit.judge(oracle)))?;

        let counts = Hooks::of(sim).counts();
        let (most, left) = (Hooks::of(sim).replace_most_open_files(0), counts.open_files);
        ensure!(most <= most_allowed, Guarantee::Bounds, "{most} files were open at once");
        ensure!(left == 0, Guarantee::Bounds, "{left} files are open after closing");
        let changes = allowed.map_or(0, |allowed| counts.changes.saturating_sub(allowed));
        ensure!(changes == 0, Guarantee::ReadOnly, "{changes} requests changed a file or a name");
        Ok(())
    }
}
