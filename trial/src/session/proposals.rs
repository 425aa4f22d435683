//! Calls that may commit, and how the oracle learns which did.

use super::witness::{Author, Numbered, Witness};
use crate::{
    oracle::{Attempt, Edit, Oracle, Proposal, ProposalKind},
    violation::{Guarantee, Verdict, Violation, ensure},
};
use ringwood::{
    Commit, Db, Error, ErrorKind,
    sim::{Simulation, hooks::Hooks},
};
use std::{cell::RefCell, sync::Arc};

/// What each call of one opening would commit. A call's future may be long gone when it does.
pub(super) struct Proposals {
    pub witness: Arc<Witness>,
    fates: RefCell<Vec<Fate>>,
    /// What was wrong with a commit that has been reported.
    pub objection: RefCell<Option<Violation>>,
}

enum Fate {
    Proposed(Proposal),
    Committed(u64),
}

/// A batch that has its place in the order, and has not been waited for.
pub(super) struct Submitted {
    commit: Commit,
    place: u64,
    attempt: Attempt,
}

impl Proposals {
    pub fn new(sim: &Simulation, db: &Db) -> Self {
        let witness = Witness::new(db);
        Hooks::of(sim).observe(witness.clone());
        Self { witness, fates: RefCell::default(), objection: RefCell::default() }
    }

    pub fn add(&self, proposal: Proposal) -> Author {
        let fates = &mut *self.fates.borrow_mut();
        fates.push(Fate::Proposed(proposal));
        Author(fates.len() - 1)
    }

    /// A transaction has been tried again.
    pub fn amend(&self, Author(author): Author, edits: Vec<Edit>) {
        if let Fate::Proposed(proposal) = &mut self.fates.borrow_mut()[author] {
            proposal.edits = edits;
        }
    }

    pub fn place(&self, Author(author): Author) -> Option<u64> {
        if let Fate::Committed(place) = self.fates.borrow()[author] { Some(place) } else { None }
    }

    /// Tells the oracle of the commits since the last report.
    pub fn report(&self, oracle: &mut Oracle<'_>) {
        while let Some(numbered) = self.witness.take_numbered() {
            if let Err(violation) = self.report_one(numbered, oracle) {
                self.objection.borrow_mut().get_or_insert(violation);
            }
        }
    }

    fn report_one(&self, Numbered { seq, author }: Numbered, oracle: &mut Oracle<'_>) -> Verdict {
        if oracle.numbered(seq)? {
            return Ok(());
        }
        let fates = &mut *self.fates.borrow_mut();
        if let Some(Author(author)) = author
            && let Fate::Proposed(proposal) = &fates[author]
        {
            fates[author] = Fate::Committed(oracle.admitted(proposal));
            return Ok(());
        }
        Err(Guarantee::Order.broken(format!("no call asked for commit {seq}")))
    }

    /// The database has gone. An ingestion is in the manifest before it has a number, so it may be stored.
    pub fn report_last(&self, oracle: &mut Oracle<'_>) {
        self.report(oracle);
        if let Some(Author(job)) = self.witness.job()
            && let Fate::Proposed(proposal) = &self.fates.borrow()[job]
            && proposal.kind == ProposalKind::Ingestion
        {
            oracle.admitted(proposal);
        }
    }
}

impl Submitted {
    pub fn new(commit: Commit, place: u64, attempt: Attempt) -> Self {
        Self { commit, place, attempt }
    }

    pub async fn judge(self, oracle: &RefCell<Oracle<'_>>) -> Verdict {
        match self.commit.await {
            Ok(given) => oracle.borrow_mut().acknowledged(self.place, Some(given)),
            Err(error) => judge_failure(&mut oracle.borrow_mut(), self.attempt, true, &error),
        }
    }
}

/// Only `OutcomeUnknown` leaves it open whether a batch is stored.
pub(super) fn judge_failure(
    oracle: &mut Oracle<'_>,
    attempt: Attempt,
    was_admitted: bool,
    error: &Error,
) -> Verdict {
    let is_in_doubt = error.kind() == ErrorKind::OutcomeUnknown;
    let is_apt = was_admitted == is_in_doubt || (is_in_doubt && attempt.waits_for_others());
    ensure!(is_apt, Guarantee::Order, "admitted is {was_admitted} after {error:?}");
    // Whether it had cause is for the caller to judge.
    if error.kind() == ErrorKind::Conflict && attempt.waits_for_others() {
        return Ok(());
    }
    oracle.failed(attempt, error)
}
