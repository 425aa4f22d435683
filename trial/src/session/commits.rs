//! Running a call that may commit, and judging how it ends.

use super::{
    Session,
    proposals::{Submitted, judge_failure},
    witness::Author,
};
use crate::{
    oracle::{Attempt, Edit, Proposal, ProposalKind, Purpose},
    violation::{Guarantee, Verdict},
};
use ringwood::{Commit, Error, ErrorKind, Result, Seq};
use std::{future::poll_fn, pin::pin};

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

impl Session<'_> {
    pub(super) fn propose(&self, edits: Vec<Edit>) -> Author {
        self.proposals.add(Proposal { edits, kind: ProposalKind::Batch, start: self.oracle().now() })
    }

    /// Runs a call that may commit what its author has proposed.
    pub(super) async fn commit(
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
    pub(super) async fn commit_in_job(
        &self,
        purpose: Purpose,
        proposal: Proposal,
        call: impl Future<Output = Result<Progress>>,
    ) -> Verdict {
        let (witness, is_ingestion) = (&self.proposals.witness, proposal.kind == ProposalKind::Ingestion);
        if witness.job().is_some() {
            return Ok(());
        }
        let (attempt, author) = (self.oracle().begin(purpose), self.proposals.add(proposal));
        witness.set_job(Some(author));
        let progress = call.await;
        if let Err(error) = &progress
            && is_ingestion
            && error.kind() == ErrorKind::OutcomeUnknown
        {
            return self.oracle().failed(attempt, error);
        }
        if witness.job() == Some(author) {
            witness.set_job(None);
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
                self.submitted.borrow_mut().push_back(Submitted::new(commit, place, attempt))
            }
        }
        Ok(outcome)
    }
}
