//! Writes, and how the oracle learns their order.

use super::Session;
use crate::{
    Batch, Commit, Error, ErrorKind, Partitioner, Result, Seq, TableOptions,
    sim::trial::{
        Verdict,
        oracle::{Attempt, CATALOG, Oracle, Purpose},
        plan::{Bytes, Change, EVERYTHING, HASHED, Style, TABLES},
        violation::{Guarantee, ensure},
    },
};
use futures_util::FutureExt;
use std::{cell::RefCell, future::poll_fn, pin::pin};

/// A batch that has its place in the order, and has not been waited for.
pub(super) struct Submitted {
    commit: Commit,
    seq: u64,
    attempt: Attempt,
}

/// How far a call that writes has got.
enum Progress {
    Durable(Seq),
    Submitted(Commit),
    Abandoned,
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
    ensure!(was_admitted == is_in_doubt, Guarantee::Order, "admitted is {was_admitted} after {error:?}");
    oracle.failed(attempt, error)
}

impl Session<'_> {
    /// Whether the database has admitted a batch since this was last asked.
    pub fn has_admitted(&self) -> bool {
        let admitted = self.db.stats().commits;
        self.admitted.replace(admitted) < admitted
    }

    /// Runs a call that commits `changes`, and says whether it was admitted. A batch is admitted only
    /// while its own future is polled, so looking after each poll gives the commit order exactly.
    async fn commit(
        &self,
        changes: &[Change],
        call: impl Future<Output = Result<Progress>>,
    ) -> Verdict<bool> {
        let (attempt, mut call, mut seq) = (self.oracle().begin(Purpose::of(changes)), pin!(call), None);
        let progress = poll_fn(|context| {
            let poll = call.as_mut().poll(context);
            if seq.is_none() && self.has_admitted() {
                seq = Some(self.oracle().admitted(changes));
            }
            poll
        });
        let progress = progress.await;
        seq.iter().try_for_each(|_| self.oracle().accepted(attempt))?;
        match (progress, seq) {
            (Err(error), _) => judge_failure(&mut self.oracle(), attempt, seq.is_some(), &error)?,
            (Ok(Progress::Abandoned), _) => {}
            (Ok(_), None) => return Err(Guarantee::Order.broken("a write succeeded without a commit".into())),
            (Ok(Progress::Durable(given)), Some(seq)) => self.oracle().acknowledged(seq, given)?,
            (Ok(Progress::Submitted(commit)), Some(seq)) => {
                self.submitted.borrow_mut().push_back(Submitted { commit, seq, attempt })
            }
        }
        Ok(seq.is_some())
    }

    /// Leaves out the changes to tables that could not be created.
    fn batch(&self, changes: &[Change]) -> (Batch, Vec<Change>) {
        let (tables, mut batch, mut kept) = (self.tables.borrow(), Batch::new(), Vec::new());
        for change in changes {
            let Some(table) = &tables[change.table()] else { continue };
            match change {
                Change::Put(_, key, value) => batch.put(table, key, value),
                Change::Delete(_, key) => batch.delete(table, key),
                Change::DeleteRange(_, bounds) => batch.delete_range(table, bounds.clone()),
            }
            kept.push(change.clone());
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
                Style::Abandoned => db
                    .write_async(batch)
                    .now_or_never()
                    .map_or(Ok(Progress::Abandoned), |it| it.map(Progress::Durable)),
            }
        };
        self.commit(&changes, call).await.map(drop)
    }

    pub async fn settle(&self) -> Verdict {
        loop {
            let Some(next) = self.submitted.borrow_mut().pop_front() else { return Ok(()) };
            next.settle(self.oracle).await?;
        }
    }

    /// These calls return no number. Being durable and the last, theirs is the visible one.
    fn change_catalog(&self, changes: &[Change], call: impl FnOnce() -> Result<()>) -> Verdict<bool> {
        let call = async { call().map(|()| Progress::Durable(self.db.snapshot().seq())) };
        self.sim.block_on(self.commit(changes, call))
    }

    pub fn create_tables(&self) -> Verdict {
        for (table, name) in TABLES.into_iter().enumerate().filter(|&(table, _)| self.table(table).is_none())
        {
            let hashed = TableOptions::new().partitioner(Partitioner::Murmur3).ordered_index(true);
            let options = if table == HASHED { hashed } else { TableOptions::new() };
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
