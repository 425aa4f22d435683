//! What atomic updates, the change feed and checkpoints promise.

use super::{Claim, Edit, Oracle, Times};
use crate::{
    plan::{Backup, Bounds, Bytes, Retention},
    violation::{Guarantee, Verdict, ensure},
};
use ringwood::{Seq, sim::hooks::Hooks};
use std::ops::{
    Bound::{Excluded, Included, Unbounded},
    RangeInclusive,
};

/// A commit as far as the feed tells of it. Its deadlines are by the wall clock.
#[derive(Debug)]
pub(crate) enum Fed {
    Batch(Vec<Edit>),
    Ingestion,
}

/// A range has many spellings. This is one that includes its start and not its end, unless it is empty.
fn half_open((start, end): Bounds) -> Option<Bounds> {
    let start = match start {
        Included(key) => key,
        Excluded(key) => key.next_key(),
        Unbounded => Bytes::default(),
    };
    let end = if let Included(key) = end { Excluded(key.next_key()) } else { end };
    (!matches!(&end, Excluded(end) if *end <= start)).then_some((Included(start), end))
}

fn respelled(edits: &[Edit]) -> Vec<Edit> {
    let respell = |edit| match edit {
        Edit::DeleteRange(table, bounds) => Some(Edit::DeleteRange(table, half_open(bounds)?)),
        edit => Some(edit),
    };
    edits.iter().cloned().filter_map(respell).collect()
}

impl Oracle<'_> {
    pub fn has_deadlines(&self) -> bool {
        self.model.has_deadlines
    }

    /// Whether a row that was read after commit `seq` has a deadline that passed within `times`.
    pub fn has_expired(&self, claim: &Claim, seq: u64, times: &Times) -> bool {
        let mut deadlines =
            claim.rows.iter().filter_map(|(key, _)| self.model.deadline(claim.table, key, seq));
        deadlines.any(|deadline| deadline.earliest <= *times.end())
    }

    /// Whether the feed may have let go of the commit that follows `after`. It does so only once later
    /// commits fill its retention, so the last one is always there.
    pub fn may_have_outrun(&self, after: u64, retention: Option<Retention>) -> bool {
        retention == Some(Retention::Little) && after + 1 < self.last()
    }

    /// The commit that created a table, unless that has been shown to be dropped.
    pub fn shown_birth(&self, table: usize) -> Option<u64> {
        self.model.birth(table, self.shown)
    }

    pub fn is_created_after(&self, table: usize, seq: u64) -> bool {
        (seq..=self.last()).any(|later| self.model.birth(table, later) > Some(seq))
    }

    /// A counter's total after a commit.
    pub fn counter(&self, table: usize, key: &[u8], seq: u64) -> i64 {
        self.model.counter(table, key, seq)
    }

    /// A comparison has failed. It must have been false after one of these commits, which is durable.
    pub fn mismatched(&mut self, expected: &Claim, mut seqs: RangeInclusive<u64>, times: &Times) -> Verdict {
        let is_false = |&seq: &u64| {
            let Included(key) = &expected.bounds.0 else { unreachable!("a swap compares one key") };
            let deadline = self.model.deadline(expected.table, key, seq);
            // A row that may expire meanwhile has been unlike any value, or none, at some time.
            let is_uncertain =
                deadline.is_some_and(|it| it.earliest <= *times.end() && *times.start() < it.latest);
            is_uncertain || self.model.refute(expected, seq, times).is_some()
        };
        let Some(seq) = seqs.find(is_false) else {
            return Err(
                Guarantee::Isolation.broken(format!("a swap failed, though {expected:?} held throughout"))
            );
        };
        self.count("failed swaps checked");
        self.synced(seq)
    }

    fn is_told_of(&self, found: &Edit, expected: &Edit, seq: u64) -> bool {
        match (found, expected) {
            (Edit::Put(table, key, value, Some(told)), Edit::Put(.., Some(deadline))) => {
                *expected == Edit::Put(*table, key.clone(), value.clone(), Some(*deadline))
                    && self.clock.tells(told.earliest, *deadline, seq)
            }
            _ => found == expected,
        }
    }

    /// The feed has given `found` as the commit after `after`.
    pub fn fed(&mut self, after: u64, seq: Seq, found: Fed) -> Verdict {
        let seq = self.place(seq)?;
        let commit = self.model.commit(seq).filter(|_| seq == after + 1);
        let commit =
            commit.ok_or_else(|| Guarantee::Feed.broken(format!("commit {seq} came after {after}")))?;
        let expected = respelled(&commit.edits);
        let is_right = match &found {
            Fed::Ingestion => commit.is_ingestion,
            Fed::Batch(found) => {
                let found = respelled(found);
                !commit.is_ingestion
                    && found.len() == expected.len()
                    && found
                        .iter()
                        .zip(&expected)
                        .all(|(found, expected)| self.is_told_of(found, expected, seq))
            }
        };
        ensure!(is_right, Guarantee::Feed, "commit {seq} came as {found:?}, and was {expected:?}");
        self.count("feed commits checked");
        self.followed = seq;
        self.synced(seq)
    }

    /// A checkpoint that began after commit `least` has ended.
    pub fn checkpointed(&mut self, backup: Backup, least: u64, seq: Seq) -> Verdict {
        let seq = self.place(seq)?;
        ensure!(seq >= least, Guarantee::Checkpoints, "one of commit {seq} began after commit {least}");
        self.backups[backup as usize] = self.backups[backup as usize].max(Some(seq));
        self.synced(seq)
    }

    /// Says whether there has ever been damage, which checkpoints share or copy unseen.
    pub fn note_damage(&mut self) -> bool {
        self.has_had_damage |= !Hooks::of(self.sim).damaged_names().is_empty();
        self.has_had_damage
    }

    /// A checkpoint holds the commits up to `seq`, or with `None` there is none.
    pub fn found_backup(&mut self, backup: Backup, seq: Option<Seq>) -> Verdict {
        let seq = seq.map(|seq| self.place(seq)).transpose()?;
        let finished = self.backups[backup as usize];
        ensure!(seq >= finished, Guarantee::Checkpoints, "that of commit {finished:?} now has {seq:?}");
        seq.iter().for_each(|_| self.count("checkpoints checked"));
        self.backups[backup as usize] = seq;
        self.synced(seq.unwrap_or(0))
    }
}
