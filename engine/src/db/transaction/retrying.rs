use super::{Contest, Transaction};
use crate::{
    base::{Error, Result},
    commit::{Admitted, Manner},
    db::{Batch, Commit, Db},
    io::Lane,
    shard::Via,
};

impl Db {
    /// Runs `body` in a [`Transaction`] and commits it, durably. If `body` fails, nothing is written.
    ///
    /// After a conflict `body` runs again, so it must have no other effects. Such a run also sees commits
    /// that are not yet durable, which lets contending transactions share a sync; but this call returns only
    /// once they are. A transaction that keeps losing makes other writers wait, so none starves.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// let (waiting, running) = (db.table("waiting")?, db.table("running")?);
    /// waiting.put("job 1", "sweep")?;
    ///
    /// let claimed = db.transact(|tx| {
    ///     let Some((id, job)) = tx.iter(&waiting).next().transpose()? else { return Ok(None) };
    ///     tx.delete(&waiting, &id);
    ///     tx.put(&running, &id, &job);
    ///     Ok::<_, ringwood::Error>(Some(job))
    /// })?;
    /// assert_eq!(claimed.as_deref(), Some(&b"sweep"[..]));
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn transact<T, E: From<Error>>(
        &self,
        mut body: impl FnMut(&Transaction) -> Result<T, E>,
    ) -> Result<T, E> {
        let (engine, mut contest) = (self.engine(), Contest::new(self, Manner::Lead));
        loop {
            let transaction = Transaction::new(engine.block_on(contest.snapshot())?);
            let outcome = body(&transaction);
            if let Some(admitted) =
                engine.block_on(transaction.finish(outcome.is_ok(), &mut contest, &engine.caller))?
            {
                Commit::from(admitted).wait()?;
                return outcome;
            }
        }
    }

    /// [`transact`](Self::transact) for async code. The future is `Send + 'static` if `body` and its future are.
    ///
    /// ```
    /// # async fn rename(db: ringwood::Db, users: ringwood::Table) -> ringwood::Result<()> {
    /// db.transact_async(move |tx| {
    ///     let users = users.clone();
    ///     async move {
    ///         if let Some(born) = tx.get_async(&users, "ada").await? {
    ///             tx.delete(&users, "ada");
    ///             tx.put(&users, "lovelace", born);
    ///         }
    ///         Ok(())
    ///     }
    /// })
    /// .await
    /// # }
    /// ```
    pub fn transact_async<T, E, B, F>(
        &self,
        mut body: B,
    ) -> impl Future<Output = Result<T, E>> + use<T, E, B, F>
    where
        E: From<Error>,
        B: FnMut(Transaction) -> F,
        F: Future<Output = Result<T, E>>,
    {
        let db = self.clone();
        async move {
            let mut contest = Contest::new(&db, Manner::Submit);
            loop {
                let transaction = Transaction::new(contest.snapshot().await?);
                let outcome = body(transaction.share()).await;
                let admitted =
                    transaction.finish(outcome.is_ok(), &mut contest, db.engine().lane(Via::Shard)).await?;
                if let Some(admitted) = admitted {
                    Commit::from(admitted).await?;
                    return outcome;
                }
            }
        }
    }
}

impl Transaction {
    async fn finish(self, writes: bool, contest: &mut Contest<'_>, lane: &Lane) -> Result<Option<Admitted>> {
        let (batch, reads) = self.end()?;
        contest.finish(self.snapshot(), (if writes { batch } else { Batch::new() }, reads), lane).await
    }
}
