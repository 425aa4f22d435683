//! The two views of the past: the change feed, and a table's history.

use super::{
    Session,
    findings::{Findings, Lens},
};
use crate::{
    CommittedBatch, ErrorKind, Operation, Result,
    sim::trial::{
        Verdict,
        oracle::{CATALOG, Commit, Purpose},
        plan::{AUDITED, Bytes, Change, EVERYTHING, Read, TABLES, Wait},
        violation::{Guarantee, ensure},
    },
};

/// A commit from the feed, in the model's terms.
fn modelled(batch: CommittedBatch) -> Verdict<Commit> {
    let mut changes = Vec::new();
    for crate::Change { table: name, operation } in batch.changes {
        let table = TABLES.iter().position(|known| **known == *name);
        let table =
            table.ok_or_else(|| Guarantee::Feed.broken(format!("there never was a table {name:?}")))?;
        match operation {
            Operation::Put { key, value, deadline: None } => {
                changes.push(Change::Put(table, Bytes::of(key), Bytes::of(value)))
            }
            Operation::Put { key, value, deadline: Some(deadline) } => {
                changes.push(Change::PutUntil(table, Bytes::of(key), Bytes::of(value), deadline))
            }
            Operation::Delete(key) => changes.push(Change::Delete(table, Bytes::of(key))),
            Operation::DeleteRange((start, end)) => {
                changes.push(Change::DeleteRange(table, (start.map(Bytes::of), end.map(Bytes::of))))
            }
            Operation::Define(_) => changes.push(Change::Put(CATALOG, Bytes::of(&*name), Bytes::default())),
            Operation::Drop => changes
                .extend([Change::Delete(CATALOG, Bytes::of(&*name)), Change::DeleteRange(table, EVERYTHING)]),
            Operation::Ingest => return Ok(Commit::Ingestion(Vec::new())),
        }
    }
    Ok(Commit::Batch(changes))
}

impl Session<'_> {
    /// Goes on from where the feed was left, even by an earlier opening.
    pub async fn follow(&self, wait: Wait, most: usize) -> Verdict {
        let (resumed, attempt) = (self.oracle.borrow().followed, self.oracle.borrow().begin(Purpose::Update));
        let mut feed = self.feed.take().map_or_else(|| self.db.changes(resumed.into()), Ok);
        let mut after = resumed;
        for _ in 0..most {
            let Ok(open) = &mut feed else { break };
            after = open.seq().into();
            let has_more = after < self.oracle().last();
            let next =
                if wait == Wait::Async && has_more { Some(open.next_async().await) } else { open.next() };
            match next {
                Some(Ok(batch)) => self.oracle().fed(after, batch.seq.into(), modelled(batch)?)?,
                Some(Err(error)) => feed = Err(error),
                None => {
                    let durable = u64::from(self.db.durable_seq());
                    ensure!(after >= durable, Guarantee::Feed, "it ends at commit {after} of {durable}");
                    break;
                }
            }
        }
        match feed {
            Ok(feed) => self.feed.set(Some(feed)),
            Err(error) if error.kind() == ErrorKind::NotRetained => {
                let is_outrun = self.oracle().may_have_outrun(after, self.machine.feed);
                ensure!(is_outrun, Guarantee::Feed, "a reader that had kept up was told {error:?}");
                self.oracle().count("errors: NotRetained");
                self.oracle().followed = self.db.durable_seq().into();
            }
            Err(error) => self.oracle().failed(attempt, &error)?,
        }
        Ok(())
    }

    fn history_floor(&self) -> u64 {
        self.machine.history.map_or(0, |retention| self.oracle().history_floor(retention))
    }

    pub async fn read_past(&self, back: u64, read: &Read) -> Verdict {
        let (Some(table), (present, times)) = (self.table(AUDITED), self.instant()?) else { return Ok(()) };
        let seq = present.saturating_sub(back).max(self.oracle().birth(AUDITED)).min(present);
        let read = async |findings: &mut Findings| match table.as_of(seq.into()) {
            Err(error) if error.kind() == ErrorKind::NotRetained && seq < self.history_floor() => {
                self.oracle().count("errors: NotRetained");
                Ok(())
            }
            past => {
                self.oracle().count("reads of the past");
                findings.gather(&table, Lens::Past(&past?), read).await
            }
        };
        self.check((AUDITED, Some((seq, times))), read)
            .await
            .map_err(|violation| violation.of(Guarantee::History))
    }

    pub fn revisions(&self, key: &Bytes) -> Verdict {
        let (Some(table), seq) = (self.table(AUDITED), self.visible()?) else { return Ok(()) };
        let attempt = self.oracle().begin(Purpose::Read);
        let found: Result<Vec<_>> = table.revisions(key).and_then(Iterator::collect);
        let (complete_after, oracle) = (self.history_floor(), &mut *self.oracle());
        match found {
            Ok(found) => oracle.revisions(key, &found, complete_after, seq),
            Err(error) => oracle.failed(attempt, &error),
        }
    }
}
