//! Following the change feed.

use super::Session;
use crate::{
    oracle::{Edit, Fed, Purpose, Span},
    plan::{Bytes, TABLES, Wait},
    violation::{Guarantee, Verdict, ensure},
};
use ringwood::{ChangeFeed, CommittedBatch, ErrorKind, Operation, Result};

fn modelled(batch: CommittedBatch) -> Verdict<Fed> {
    let mut edits = Vec::new();
    for ringwood::Change { table: name, operation, .. } in batch.changes {
        let table = TABLES.iter().position(|known| **known == *name);
        let table =
            table.ok_or_else(|| Guarantee::Feed.broken(format!("there never was a table {name:?}")))?;
        match operation {
            Operation::Put { key, value, deadline } => {
                let deadline = deadline.map(|time| Span { earliest: time, latest: time });
                edits.push(Edit::Put(table, Bytes::of(key), Bytes::of(value), deadline));
            }
            Operation::Delete(key) => edits.push(Edit::Delete(table, Bytes::of(key))),
            Operation::DeleteRange((start, end)) => {
                edits.push(Edit::DeleteRange(table, (start.map(Bytes::of), end.map(Bytes::of))))
            }
            Operation::Define(options) => edits.push(Edit::define(table, options.history)),
            Operation::Drop => edits.extend(Edit::drop(table)),
            Operation::Ingest => return Ok(Fed::Ingestion),
            unknown => return Err(Guarantee::Feed.broken(format!("no call asked for {unknown:?}"))),
        }
    }
    Ok(Fed::Batch(edits))
}

impl Session<'_> {
    /// Goes on from where the feed was left, even by an earlier opening.
    pub async fn follow(&self, wait: Wait, most: usize) -> Verdict {
        // A checkpoint keeps no changes until a writer has asked for that.
        if self.is_read_only() && self.oracle().numbering.awaits_jump() {
            return Ok(());
        }
        self.follow_from_lost_commits()?;
        let (mut after, attempt) =
            (self.oracle.borrow().followed, self.oracle.borrow().begin(Purpose::Update));
        // The session's feed outlives a future that is dropped. If another caller has it, this has its own.
        let (mut shared, mut own) = (self.feed.try_lock(), None);
        let slot = shared.as_deref_mut().unwrap_or(&mut own);
        let resumed = self.oracle().number(after);
        let outcome = match slot.take().map_or_else(|| self.db.changes(resumed), Ok) {
            Ok(feed) => self.take_commits(slot.insert(feed), wait, most).await?,
            Err(error) => Err(error),
        };
        let Err(error) = outcome else { return Ok(()) };
        let oracle = &mut *self.oracle();
        if let Some(feed) = slot.take() {
            after = oracle.place(feed.seq())?;
        }
        if error.kind() != ErrorKind::NotRetained {
            return oracle.failed(attempt, &error);
        }
        let is_outrun = oracle.may_have_outrun(after, self.machine.feed);
        ensure!(is_outrun, Guarantee::Feed, "a reader that had kept up was told {error:?}");
        oracle.count("errors: NotRetained");
        oracle.followed = oracle.place(self.db.durable_seq())?;
        Ok(())
    }

    /// A follower that was ahead of a restored checkpoint must be told to copy again.
    fn follow_from_lost_commits(&self) -> Verdict {
        let oracle = &mut *self.oracle();
        for lost in oracle.numbering.lost().to_vec() {
            let error = self.db.changes(lost).err();
            let is_told = error.as_ref().is_some_and(|error| {
                error.kind() == ErrorKind::NotRetained || oracle.conditions.is_closing()
            });
            ensure!(is_told, Guarantee::Restoring, "following from the lost commit {lost} gave {error:?}");
            oracle.count("followers of lost commits refused");
        }
        Ok(())
    }

    async fn take_commits(&self, feed: &mut ChangeFeed, wait: Wait, most: usize) -> Verdict<Result<()>> {
        for _ in 0..most {
            let after = self.oracle().place(feed.seq())?;
            let has_more = after < self.oracle().last();
            let next =
                if wait == Wait::Async && has_more { Some(feed.next_async().await) } else { feed.next() };
            match next {
                Some(Ok(batch)) => self.oracle().fed(after, batch.seq, modelled(batch)?)?,
                Some(Err(error)) => return Ok(Err(error)),
                None => {
                    let durable = self.oracle().place(self.db.durable_seq())?;
                    ensure!(after >= durable, Guarantee::Feed, "it ends at commit {after} of {durable}");
                    break;
                }
            }
        }
        Ok(Ok(()))
    }
}
