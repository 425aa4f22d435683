//! What atomic updates, the change feed, history and checkpoints promise.

use super::{Claim, Commit, Oracle, Times};
use crate::{
    Revision,
    base::after,
    sim::trial::{
        Verdict,
        plan::{AUDITED, Backup, Bounds, Bytes, Change, Retention},
        violation::{Guarantee, ensure},
    },
};
use std::{
    ops::{
        Bound::{Excluded, Included, Unbounded},
        RangeInclusive,
    },
    time::Duration,
};

/// The engine rounds times down to this.
const TICK: Duration = Duration::from_micros(1);

/// A range has many spellings. This is one that includes its start and not its end, unless it is empty.
fn half_open((start, end): Bounds) -> Option<Bounds> {
    let start = match start {
        Included(key) => key,
        Excluded(key) => Bytes::of(after(&key)),
        Unbounded => Bytes::default(),
    };
    let end = if let Included(key) = end { Excluded(Bytes::of(after(&key))) } else { end };
    (!matches!(&end, Excluded(end) if *end <= start)).then_some((Included(start), end))
}

/// A commit as far as the feed tells of it.
fn as_fed(commit: Commit) -> Commit {
    let respelled = |change| match change {
        Change::DeleteRange(table, bounds) => Some(Change::DeleteRange(table, half_open(bounds)?)),
        change => Some(change),
    };
    match commit {
        Commit::Batch(changes) => Commit::Batch(changes.into_iter().filter_map(respelled).collect()),
        Commit::Ingestion(_) => Commit::Ingestion(Vec::new()),
    }
}

impl Oracle<'_> {
    pub fn has_deadlines(&self) -> bool {
        self.model.has_deadlines
    }

    /// Whether a row that was read after commit `seq` has a deadline that passed within `times`.
    pub fn has_expired(&self, claim: &Claim, seq: u64, times: &Times) -> bool {
        let mut deadlines =
            claim.rows.iter().filter_map(|(key, _)| self.model.deadline(claim.table, key, seq));
        deadlines.any(|deadline| times.contains(&deadline))
    }

    /// History must reach back to this commit, since all later changes are younger than it keeps.
    pub fn history_floor(&self, retention: Retention) -> u64 {
        let latest = self.latest_time.max(self.sim.wall_clock());
        self.model.last_change_by(AUDITED, latest + TICK - retention.of_history()).max(self.birth(AUDITED))
    }

    /// Whether the feed may have let go of the commit that follows `after`. It does so only once later
    /// commits fill its retention, so the last one is always there.
    pub fn may_have_outrun(&self, after: u64, retention: Option<Retention>) -> bool {
        retention == Some(Retention::Little) && after + 1 < self.last()
    }

    pub fn birth(&self, table: usize) -> u64 {
        self.model.birth(table)
    }

    /// A counter's total after the last commit.
    pub fn counter(&self, table: usize, key: &[u8]) -> i64 {
        let bytes = self.model.value(table, key, self.last()).and_then(|value| (**value).try_into().ok());
        bytes.map_or(0, i64::from_le_bytes)
    }

    /// A comparison has failed. It must have been false after one of these commits, which is durable.
    pub fn mismatched(&mut self, expected: &Claim, mut seqs: RangeInclusive<u64>, times: &Times) -> Verdict {
        let is_false = |seq: &u64| {
            [*times.start(), *times.end()]
                .iter()
                .any(|&time| self.model.refute(expected, *seq, &(time..=time)).is_some())
        };
        let Some(seq) = seqs.find(is_false) else {
            return Err(
                Guarantee::Isolation.broken(format!("a swap failed, though {expected:?} held throughout"))
            );
        };
        self.count("failed swaps checked");
        self.synced(seq)
    }

    /// The feed has given `found` as the commit after `after`.
    pub fn fed(&mut self, after: u64, seq: u64, found: Commit) -> Verdict {
        ensure!(seq == after + 1, Guarantee::Feed, "commit {seq} came after {after}");
        let (found, expected) =
            (Some(as_fed(found)), self.model.commits.get(after as usize).cloned().map(as_fed));
        ensure!(found == expected, Guarantee::Feed, "commit {seq} came as {found:?}, and was {expected:?}");
        self.count("feed commits checked");
        self.followed = seq;
        self.synced(seq)
    }

    /// Each revision must be true, and after commit `complete_after` none may be left out.
    pub fn revisions(&mut self, key: &[u8], found: &[Revision], complete_after: u64, seq: u64) -> Verdict {
        let value = |seq: u64| self.model.value(AUDITED, key, seq).map(|value| &**value);
        for revision in found {
            let at = u64::from(revision.seq);
            let is_true = (1..=seq).contains(&at)
                && [revision.before.as_deref(), revision.after.as_deref()] == [value(at - 1), value(at)];
            ensure!(is_true, Guarantee::History, "{revision:?} never happened");
        }
        ensure!(found.is_sorted_by(|a, b| a.seq < b.seq), Guarantee::History, "{found:?} are out of order");
        let is_listed = |at| found.iter().any(|revision| u64::from(revision.seq) == at);
        let from = found.first().map_or(complete_after, |first| complete_after.min(first.seq.into()));
        let left_out = (from + 1..=seq).find(|&at| value(at - 1) != value(at) && !is_listed(at));
        ensure!(left_out.is_none(), Guarantee::History, "commit {left_out:?} is not among {found:?}");
        self.count("revisions checked");
        Ok(())
    }

    /// A checkpoint that began after commit `least` has ended.
    pub fn checkpointed(&mut self, backup: Backup, least: u64, seq: u64) -> Verdict {
        ensure!(seq >= least, Guarantee::Checkpoints, "one of commit {seq} began after commit {least}");
        self.backups[backup as usize] = self.backups[backup as usize].max(Some(seq));
        self.synced(seq)
    }

    /// Says whether there has ever been damage, which checkpoints share or copy unseen.
    pub fn note_damage(&mut self) -> bool {
        self.has_had_damage |= !self.sim.world.state().storage.damaged.is_empty();
        self.has_had_damage
    }

    /// A checkpoint holds the commits up to `seq`, or with `None` there is none.
    pub fn found_backup(&mut self, backup: Backup, seq: Option<u64>) -> Verdict {
        let finished = self.backups[backup as usize];
        ensure!(seq >= finished, Guarantee::Checkpoints, "that of commit {finished:?} now has {seq:?}");
        seq.iter().for_each(|_| self.count("checkpoints checked"));
        self.backups[backup as usize] = seq;
        self.synced(seq.unwrap_or(0))
    }
}
