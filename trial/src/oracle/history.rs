//! What a table's history must have, and what it must have let go of.

use super::{
    CATALOG, Edit,
    clock::Clock,
    edit::history_in,
    model::{Commit, Model},
    numbering::Numbering,
};
use crate::{
    plan::{AUDITED, TABLES},
    violation::{Guarantee, Verdict, ensure},
};
use ringwood::Revision;
use std::time::{Duration, SystemTime};

/// The length of the history, which is uncertain while it is being changed.
pub(crate) struct History {
    shortest: Duration,
    longest: Duration,
    /// Changes up to this commit may have been let go of under an earlier length.
    lost_through: u64,
}

impl History {
    pub(super) const NONE: Self = Self { shortest: Duration::MAX, longest: Duration::ZERO, lost_through: 0 };

    /// A call that sets the length begins.
    pub fn propose(&mut self, length: Duration) {
        (self.shortest, self.longest) = (self.shortest.min(length), self.longest.max(length));
    }
}

/// Answers questions about the table with history.
pub(crate) struct Past<'a> {
    pub(super) model: &'a Model,
    pub(super) clock: &'a Clock<'a>,
    pub(super) numbering: &'a Numbering,
    pub(super) history: &'a History,
}

impl Past<'_> {
    /// A commit that only deletes may find nothing, and so leave no trace.
    pub(super) fn makes_history(&self, commit: &Commit) -> bool {
        commit.edits.iter().any(|edit| matches!(edit, Edit::Put(AUDITED, ..))) && self.length().is_some()
    }

    /// The length that was committed last.
    pub fn length(&self) -> Option<Duration> {
        history_in(self.model.value(CATALOG, TABLES[AUDITED].as_bytes(), self.model.last())?)
    }

    /// What is known once the length is not being changed, and so is the one that was committed last.
    pub(super) fn known_history(&self) -> History {
        let mut history = History { lost_through: self.floor().min(self.model.last()), ..History::NONE };
        if let Some(length) = self.length() {
            history.propose(length);
        }
        history
    }

    /// History must reach back to this commit, since all later changes are younger than it keeps.
    pub fn floor(&self) -> u64 {
        let horizon = self.clock.now().checked_sub(self.history.shortest);
        let too_old =
            self.model.commits_to(AUDITED).rfind(|(_, commit)| Some(commit.time.earliest) <= horizon);
        let birth = self.model.birth(AUDITED, self.model.last()).unwrap_or(self.model.last());
        too_old.map_or(0, |(seq, _)| seq).max(birth).max(self.history.lost_through)
    }

    /// History must not reach back before this commit, since it is older than any length that is in force.
    pub fn ceiling(&self, present: u64) -> u64 {
        let (horizon, birth) = (self.clock.now() - self.history.longest, self.model.birth(AUDITED, present));
        let mut commits =
            self.model.commits_to(AUDITED).filter(|&(seq, _)| Some(seq) > birth && seq <= present);
        let too_old = commits.rfind(|(_, commit)| commit.time.latest < horizon && self.makes_history(commit));
        too_old.filter(|_| !self.history.longest.is_zero()).map_or(0, |(seq, _)| seq)
    }

    /// Whether history may begin after `time`.
    pub fn may_have_lost(&self, time: SystemTime) -> bool {
        let floor = self.floor();
        !self.clock.is_unambiguous(time)
            || self.model.commits_to(AUDITED).any(|(seq, commit)| seq <= floor && time <= commit.time.latest)
    }

    /// The table is said to have stood at commit `found` at a true time, which the wall clock can tell.
    pub fn stood_at(&self, time: SystemTime, found: u64, present: u64) -> Verdict {
        let birth = self.model.birth(AUDITED, present);
        for (seq, commit) in
            self.model.commits_to(AUDITED).filter(|&(seq, _)| Some(seq) > birth && seq <= present)
        {
            let may_be_so =
                if seq <= found { commit.time.earliest <= time } else { time < commit.time.latest };
            let is_right = may_be_so || !self.makes_history(commit);
            ensure!(
                is_right,
                Guarantee::Time,
                "{time:?} gave commit {found}, but {seq} was at {:?}",
                commit.time
            );
        }
        Ok(())
    }

    /// Each revision must be true, and after commit `complete_after` none may be left out.
    pub fn revisions(&self, key: &[u8], found: &[Revision], complete_after: u64, seq: u64) -> Verdict {
        let value = |seq: u64| self.model.value(AUDITED, key, seq).map(|value| &**value);
        let places =
            found.iter().map(|revision| self.numbering.place(revision.seq)).collect::<Verdict<Vec<_>>>()?;
        for (revision, &at) in found.iter().zip(&places) {
            let is_true = (1..=seq).contains(&at)
                && [revision.before.as_deref(), revision.after.as_deref()] == [value(at - 1), value(at)];
            ensure!(is_true, Guarantee::History, "{revision:?} never happened");
            let time = self.model.commit(at).expect("it has happened").time;
            ensure!(
                self.clock.tells(revision.time, time, at),
                Guarantee::Time,
                "{revision:?} was at {time:?}"
            );
        }
        ensure!(places.is_sorted_by(|a, b| a < b), Guarantee::History, "{found:?} are out of order");
        let from = places.first().map_or(complete_after, |&first| complete_after.min(first));
        let left_out = (from + 1..=seq).find(|&at| value(at - 1) != value(at) && !places.contains(&at));
        ensure!(left_out.is_none(), Guarantee::History, "commit {left_out:?} is not among {found:?}");
        Ok(())
    }
}
