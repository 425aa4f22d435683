//! Writes, and how the oracle learns their order.

use super::Session;
use crate::{
    Batch, Commit, Error, ErrorKind, Partitioner, Result, Seq, TableOptions,
    sim::trial::{
        Verdict,
        oracle::{self, Attempt, CATALOG, Oracle, Purpose},
        plan::{AUDITED, Bytes, Change, EVERYTHING, HASHED, PLAIN, Style, TABLES, Wait},
        violation::{Guarantee, ensure},
    },
};
use futures_util::FutureExt;
use std::{
    cell::RefCell,
    future::poll_fn,
    pin::pin,
    time::{Duration, SystemTime},
};

/// A batch that has its place in the order, and has not been waited for.
pub(super) struct Submitted {
    commit: Commit,
    seq: u64,
    attempt: Attempt,
}

/// How far a call that writes has got.
pub(super) enum Progress {
    Durable(Seq),
    Deferred(Seq),
    Submitted(Commit),
    Abandoned,
    /// It has succeeded. If it made a commit, that is durable.
    Done,
}

/// How a call that writes has ended.
pub(super) struct Outcome {
    /// Its commit, which may be in doubt.
    pub seq: Option<u64>,
    pub error: Option<ErrorKind>,
}

impl Submitted {
    pub async fn settle(self, oracle: &RefCell<Oracle<'_>>) -> Verdict {
        match self.commit.await {
            Ok(given) => oracle.borrow_mut().acknowledged(self.seq, given),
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

/// Deadlines are kept to the microsecond.
fn in_whole_micros(time: SystemTime) -> SystemTime {
    let nanos = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().subsec_nanos();
    time - Duration::from_nanos((nanos % 1000).into())
}

impl Session<'_> {
    /// The last commit admitted. `Stats::commits` counts them too, but is too slow to ask after every poll.
    /// The oracle knows of one more while an ingestion is in doubt.
    pub fn last(&self) -> u64 {
        self.db.engine().commits.last().into()
    }

    /// Whether the database has admitted a batch that the oracle has not been told of.
    pub fn has_admitted(&self) -> bool {
        self.last() > self.oracle().last()
    }

    /// Runs a call that may commit `changes`. A batch is admitted only while its own future is polled, so
    /// looking after each poll gives the commit order exactly.
    pub async fn commit(
        &self,
        purpose: Purpose,
        changes: impl FnOnce() -> Vec<Change>,
        call: impl Future<Output = Result<Progress>>,
    ) -> Verdict<Outcome> {
        let (attempt, mut call) = (self.oracle().begin(purpose), pin!(call));
        let (mut changes, mut seq, start) = (Some(changes), None, self.sim.wall_clock());
        let progress = poll_fn(|context| {
            let poll = call.as_mut().poll(context);
            if let Some(changes) = changes.take_if(|_| self.has_admitted()) {
                let commit = oracle::Commit::Batch(changes());
                seq = Some(self.oracle().admitted(commit, start));
            }
            poll
        });
        let progress = progress.await;
        let outcome = Outcome { seq, error: progress.as_ref().err().map(Error::kind) };
        seq.iter().try_for_each(|_| self.oracle().accepted(attempt))?;
        match (progress, seq) {
            (Err(error), _) => judge_failure(&mut self.oracle(), attempt, seq.is_some(), &error)?,
            (Ok(Progress::Abandoned), _) | (Ok(Progress::Done), None) => {}
            (Ok(_), None) => return Err(Guarantee::Order.broken("a write succeeded without a commit".into())),
            (Ok(Progress::Durable(given)), Some(seq)) => self.oracle().acknowledged(seq, given)?,
            (Ok(Progress::Done), Some(seq)) => self.oracle().acknowledged(seq, seq.into())?,
            (Ok(Progress::Deferred(given)), Some(seq)) => self.oracle().deferred(seq, given)?,
            (Ok(Progress::Submitted(commit)), Some(seq)) => {
                self.submitted.borrow_mut().push_back(Submitted { commit, seq, attempt })
            }
        }
        Ok(outcome)
    }

    /// Returns what it comes to as well, without the changes to tables that could not be created.
    pub fn batch(&self, changes: &[Change]) -> (Batch, Vec<Change>) {
        let (tables, mut batch, mut kept) = (self.tables.borrow(), Batch::new(), Vec::new());
        for change in changes {
            let Some(table) = &tables[change.table()] else { continue };
            match change {
                Change::Put(_, key, value) => batch.put(table, key, value),
                Change::PutFor(_, key, value, ttl) => batch.put_with_ttl(table, key, value, *ttl),
                Change::PutUntil(_, key, value, deadline) => {
                    batch.put_until(table, key, value, Some(*deadline))
                }
                Change::Delete(_, key) => batch.delete(table, key),
                Change::DeleteRange(_, bounds) => batch.delete_range(table, bounds.clone()),
            }
            kept.push(match change.clone() {
                Change::PutFor(table, key, value, ttl) => {
                    Change::PutUntil(table, key, value, in_whole_micros(self.sim.wall_clock()) + ttl)
                }
                change => change,
            });
        }
        (batch, kept)
    }

    pub async fn write(&self, style: Style, changes: &[Change]) -> Verdict {
        let ((batch, changes), db) = (self.batch(changes), &self.db);
        let call = async {
            match style {
                Style::Blocking => db.write(batch).map(Progress::Durable),
                Style::Async => db.write_async(batch).await.map(Progress::Durable),
                Style::Submit => db.submit(batch).map(Progress::Submitted),
                Style::SubmitAsync => db.submit_async(batch).await.map(Progress::Submitted),
                Style::Deferred => db.write_deferred(batch).map(Progress::Deferred),
                Style::DeferredAsync => db.write_deferred_async(batch).await.map(Progress::Deferred),
                Style::Abandoned => db
                    .write_async(batch)
                    .now_or_never()
                    .map_or(Ok(Progress::Abandoned), |it| it.map(Progress::Durable)),
            }
        };
        let is_audited =
            self.machine.history.is_some() && changes.iter().any(|change| change.table() == AUDITED);
        self.oracle().note_size(&changes);
        let purpose = if is_audited { Purpose::Update } else { Purpose::of(&changes) };
        self.commit(purpose, || changes, call).await.map(drop)
    }

    /// Syncs, or with `None` waits for the last commit by its number.
    pub async fn sync(&self, wait: Option<Wait>) -> Verdict {
        let last = self.last();
        let attempt = self.oracle().begin(Purpose::Upkeep);
        let synced = match wait {
            Some(Wait::Blocking) => self.db.sync(),
            Some(Wait::Async) => self.db.sync_async().await,
            None => self.db.durable(last.into()).await,
        };
        let oracle = &mut *self.oracle();
        match synced {
            Ok(seq) => oracle.synced(last.max(seq.into())),
            Err(error) => oracle.failed(attempt, &error),
        }
    }

    /// It blocks, because a shard gives it its number, and so at no poll of the caller's.
    pub fn ingest(&self, rows: &[(Bytes, Bytes)]) -> Verdict {
        let Some(table) = self.table(PLAIN) else { return Ok(()) };
        self.oracle().begin_side_work();
        let attempt = self.oracle().begin(Purpose::Upkeep);
        let start = self.sim.wall_clock();
        let ingested = table.ingest(rows.iter().cloned());

        let oracle = &mut *self.oracle();
        if ingested.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::OutcomeUnknown) {
            let puts = rows.iter().map(|(key, value)| Change::Put(PLAIN, key.clone(), value.clone()));
            oracle.admitted(oracle::Commit::Ingestion(puts.collect()), start);
        }
        match ingested {
            Ok(seq) => {
                oracle.count("ingestions");
                oracle.accepted(attempt).and_then(|()| oracle.acknowledged(oracle.last(), seq))
            }
            Err(error) => oracle.failed(attempt, &error),
        }
    }

    pub async fn settle(&self) -> Verdict {
        loop {
            let Some(next) = self.submitted.borrow_mut().pop_front() else { return Ok(()) };
            next.settle(self.oracle).await?;
        }
    }

    fn change_catalog(&self, changes: &[Change], call: impl FnOnce() -> Result<()>) -> Verdict {
        let call = async { call().map(|()| Progress::Done) };
        self.sim.block_on(self.commit(Purpose::of(changes), || changes.into(), call)).map(drop)
    }

    pub fn create_tables(&self) -> Verdict {
        for (table, name) in TABLES.into_iter().enumerate().filter(|&(table, _)| self.table(table).is_none())
        {
            let hashed = TableOptions::new().partitioner(Partitioner::Murmur3).ordered_index(true);
            let options = match (table, self.machine.history) {
                (HASHED, _) => hashed,
                (AUDITED, Some(retention)) => TableOptions::new().history(retention.of_history()),
                _ => TableOptions::new(),
            };
            self.change_catalog(&[Change::Put(CATALOG, Bytes::of(name), Bytes::default())], || {
                self.db
                    .table_with(name, options)
                    .map(|created| self.tables.borrow_mut()[table] = Some(created))
            })?;
        }
        Ok(())
    }

    pub fn drop_table(&self, table: usize) -> Verdict {
        let name = TABLES[table];
        let changes = [Change::Delete(CATALOG, Bytes::of(name)), Change::DeleteRange(table, EVERYTHING)];
        if self.table(table).is_some() {
            self.change_catalog(&changes, || {
                self.db.drop_table(name).map(|_| self.tables.borrow_mut()[table] = None)
            })?;
        }
        Ok(())
    }
}
