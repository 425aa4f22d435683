//! Batches, ingestions and checkpoints, and waiting for them.

use super::{Session, commits::Progress};
use crate::{
    layout::backup_dir,
    oracle::{Edit, Proposal, ProposalKind, Purpose, Span},
    plan::{AUDITED, Backup, Bytes, Change, Dating, PLAIN, Style, Wait},
    violation::Verdict,
};
use ringwood::{Batch, Result, sim::hooks::Hooks};

impl Session<'_> {
    /// Returns what it comes to as well, without the changes to tables that do not exist.
    pub fn batch(&self, changes: &[Change]) -> (Batch, Vec<Edit>) {
        let (mut batch, mut edits) = (Batch::new(), Vec::new());
        let tables = self.tables();
        for change in changes.iter().cloned() {
            let Some(handle) = &tables[change.table()] else { continue };
            edits.push(match change {
                Change::Put(table, key, value) => {
                    batch.put(handle, &key, &value);
                    Edit::Put(table, key, value, None)
                }
                Change::PutFor(table, key, value, ttl, dating) => {
                    let clock = &self.oracle().clock;
                    let by_the_clock = self.sim.wall_clock() + ttl;
                    match dating {
                        Dating::Ttl => batch.put_with_ttl(handle, &key, &value, ttl),
                        Dating::Deadline => batch.put_until(handle, &key, &value, Some(by_the_clock)),
                        Dating::DeadlineBeforeStep => {
                            let deadline = clock.deadline_before_step(ttl).unwrap_or(by_the_clock);
                            batch.put_until(handle, &key, &value, Some(deadline));
                        }
                    }
                    Edit::Put(table, key, value, Some(Span::at(clock.now() + ttl)))
                }
                Change::Delete(table, key) => {
                    batch.delete(handle, &key);
                    Edit::Delete(table, key)
                }
                Change::DeleteRange(table, bounds) => {
                    batch.delete_range(handle, bounds.clone());
                    Edit::DeleteRange(table, bounds)
                }
            });
        }
        (batch, edits)
    }

    /// Says whether it succeeded.
    pub async fn write(&self, style: Style, changes: &[Change]) -> Verdict<bool> {
        let ((batch, edits), db) = (self.batch(changes), &self.db);
        let call = async {
            match style {
                Style::Blocking => db.write(batch).map(Progress::Durable),
                Style::Async => db.write_async(batch).await.map(Progress::Durable),
                Style::Submit => db.submit(batch).map(Progress::Submitted),
                Style::SubmitAsync => db.submit_async(batch).await.map(Progress::Submitted),
                Style::Deferred => db.write_deferred(batch).map(Progress::Deferred),
                Style::DeferredAsync => db.write_deferred_async(batch).await.map(Progress::Deferred),
            }
        };
        let is_audited = self.machine.history.is_some() && edits.iter().any(|edit| edit.table() == AUDITED);
        self.oracle().conditions.note_size(&edits);
        let purpose = if is_audited { Purpose::Update } else { Purpose::of(&edits) };
        let is_deferred = matches!(style, Style::Deferred | Style::DeferredAsync);
        let kind = if is_deferred { ProposalKind::Deferred } else { ProposalKind::Batch };
        let author = self.proposals.add(Proposal { edits, kind, start: self.oracle().now() });
        Ok(self.commit(purpose, author, call).await?.error.is_none())
    }

    /// Syncs, or with `None` waits for the last commit by its number.
    pub async fn sync(&self, wait: Option<Wait>) -> Verdict {
        let last = self.oracle().last();
        let (attempt, number) =
            (self.oracle.borrow().begin(Purpose::Maintenance), self.oracle.borrow().number(last));
        let synced = match wait {
            Some(Wait::Blocking) => self.db.sync(),
            Some(Wait::Async) => self.db.sync_async().await,
            None => self.db.durable(number).await,
        };
        let oracle = &mut *self.oracle();
        match synced {
            Ok(seq) => oracle.synced(last.max(oracle.place(seq)?)),
            Err(error) => oracle.failed(attempt, &error),
        }
    }

    pub async fn ingest(&self, wait: Wait, rows: &[(Bytes, Bytes)]) -> Verdict {
        let Some(table) = self.table(PLAIN) else { return Ok(()) };
        self.oracle().conditions.begin_side_work();
        let edits =
            rows.iter().map(|(key, value)| Edit::Put(PLAIN, key.clone(), value.clone(), None)).collect();
        let proposal = Proposal { edits, kind: ProposalKind::Ingestion, start: self.oracle().now() };
        if wait == Wait::Blocking {
            let call = async { table.ingest(rows.iter().cloned()).map(Progress::Durable) };
            return self.commit_in_job(Purpose::Maintenance, proposal, call).await;
        }
        let attempt = self.oracle().begin(Purpose::Maintenance);
        let filling = async {
            let mut ingestion = table.ingestion()?;
            for (key, value) in rows {
                ingestion.put_async(key, value).await?;
            }
            Result::Ok(ingestion)
        };
        match filling.await {
            Ok(ingestion) => {
                let call = async { ingestion.finish_async().await.map(Progress::Durable) };
                self.commit_in_job(Purpose::Maintenance, proposal, call).await
            }
            Err(error) => self.oracle().failed(attempt, &error),
        }
    }

    pub async fn await_submitted(&self) -> Verdict {
        loop {
            let Some(next) = self.submitted.borrow_mut().pop_front() else { return Ok(()) };
            next.judge(self.oracle).await?;
        }
    }

    pub async fn checkpoint(&self, wait: Wait, backup: Backup) -> Verdict {
        if self.is_checkpointing[backup as usize].replace(true) {
            return Ok(());
        }
        self.oracle().conditions.begin_side_work();
        let (least, attempt) =
            (self.oracle.borrow().last(), self.oracle.borrow().begin(Purpose::Maintenance));
        let changes = || Hooks::of(self.sim).counts().changes;
        let before = changes();
        let taken = match wait {
            Wait::Blocking => self.db.checkpoint(backup_dir(backup)),
            Wait::Async => self.db.checkpoint_async(backup_dir(backup)).await,
        };
        self.is_checkpointing[backup as usize].set(false);
        self.changes_elsewhere.update(|counted| counted + changes() - before);
        match taken {
            Ok(seq) => self.oracle().checkpointed(backup, least, seq),
            Err(error) => self.oracle().failed(attempt, &error),
        }
    }
}
