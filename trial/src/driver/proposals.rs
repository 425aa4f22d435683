//! Calls that may commit, and how the oracle learns which did.

use super::{
    Session,
    witness::{Author, Numbered, Witness},
};
use crate::{
    oracle::{Attempt, Edit, Oracle, Proposal, ProposalKind, Purpose},
    violation::{Guarantee, Verdict, Violation, ensure},
};
use ringwood::{
    Commit, Db, Error, ErrorKind, Result, Seq,
    sim::{Simulation, hooks::Hooks},
};
use std::{cell::RefCell, future::poll_fn, pin::pin, sync::Arc};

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

/// How far a call that writes has got.
pub(super) enum Progress {
    Durable(Seq),
    Deferred(Seq),
    Submitted(Commit),
    /// It has succeeded. If it made a commit, that is durable.
    Done,
}

/// How a call that writes has ended.
pub(super) struct Outcome {
    /// Its commit, which may be in doubt.
    pub seq: Option<u64>,
    pub error: Option<ErrorKind>,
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

    fn place(&self, Author(author): Author) -> Option<u64> {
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
        if let Some(Author(errand)) = self.witness.errand()
            && let Fate::Proposed(proposal) = &self.fates.borrow()[errand]
            && proposal.kind == ProposalKind::Ingestion
        {
            oracle.admitted(proposal);
        }
    }
}

impl Submitted {
    pub async fn settle(self, oracle: &RefCell<Oracle<'_>>) -> Verdict {
        match self.commit.await {
            Ok(given) => oracle.borrow_mut().acknowledged(self.place, Some(given)),
            Err(error) => judge_failure(&mut oracle.borrow_mut(), self.attempt, true, &error),
        }
    }
}

/// Only `OutcomeUnknown` leaves it open whether a batch is stored.
fn judge_failure(oracle: &mut Oracle<'_>, attempt: Attempt, was_admitted: bool, error: &Error) -> Verdict {
    let is_in_doubt = error.kind() == ErrorKind::OutcomeUnknown;
    let is_apt = was_admitted == is_in_doubt || (is_in_doubt && attempt.waits_for_others());
    ensure!(is_apt, Guarantee::Order, "admitted is {was_admitted} after {error:?}");
    // Whether it had cause is for the caller to judge.
    if error.kind() == ErrorKind::Conflict && attempt.waits_for_others() {
        return Ok(());
    }
    oracle.failed(attempt, error)
}

impl Session<'_> {
    pub fn propose(&self, edits: Vec<Edit>) -> Author {
        self.proposals.add(Proposal { edits, kind: ProposalKind::Batch, start: self.oracle().now() })
    }

    /// Runs a call that may commit what its author has proposed.
    pub async fn commit(
        &self,
        purpose: Purpose,
        author: Author,
        call: impl Future<Output = Result<Progress>>,
    ) -> Verdict<Outcome> {
        let (attempt, mut call) = (self.oracle().begin(purpose), pin!(call));
        let progress =
            poll_fn(|context| self.proposals.witness.polling(author, || call.as_mut().poll(context)));
        self.judge(attempt, author, progress.await)
    }

    /// Runs a call that has a shard commit for it, unless another is under way.
    pub async fn errand(
        &self,
        purpose: Purpose,
        proposal: Proposal,
        call: impl Future<Output = Result<Progress>>,
    ) -> Verdict {
        let (witness, is_ingestion) = (&self.proposals.witness, proposal.kind == ProposalKind::Ingestion);
        if witness.errand().is_some() {
            return Ok(());
        }
        let (attempt, author) = (self.oracle().begin(purpose), self.proposals.add(proposal));
        witness.set_errand(Some(author));
        let progress = call.await;
        if let Err(error) = &progress
            && is_ingestion
            && error.kind() == ErrorKind::OutcomeUnknown
        {
            return self.oracle().failed(attempt, error);
        }
        if witness.errand() == Some(author) {
            witness.set_errand(None);
        }
        if let Outcome { seq: Some(_), error: None } = self.judge(attempt, author, progress)? {
            self.oracle().count(if is_ingestion { "ingestions" } else { "async changes to tables" });
        }
        Ok(())
    }

    fn judge(&self, attempt: Attempt, author: Author, progress: Result<Progress>) -> Verdict<Outcome> {
        let oracle = &mut *self.oracle();
        let seq = self.proposals.place(author);
        let outcome = Outcome { seq, error: progress.as_ref().err().map(Error::kind) };
        if seq.is_some() {
            oracle.accepted(attempt)?;
        }
        match (progress, seq) {
            (Err(error), _) => judge_failure(oracle, attempt, seq.is_some(), &error)?,
            (Ok(Progress::Done), None) => {}
            (Ok(_), None) => return Err(Guarantee::Order.broken("a write succeeded without a commit".into())),
            (Ok(Progress::Durable(given)), Some(place)) => oracle.acknowledged(place, Some(given))?,
            (Ok(Progress::Done), Some(place)) => oracle.acknowledged(place, None)?,
            (Ok(Progress::Deferred(given)), Some(place)) => oracle.deferred(place, given)?,
            (Ok(Progress::Submitted(commit)), Some(place)) => {
                self.submitted.borrow_mut().push_back(Submitted { commit, place, attempt })
            }
        }
        Ok(outcome)
    }
}
