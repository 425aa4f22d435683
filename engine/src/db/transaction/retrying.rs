use super::{
    handle::Transaction,
    retry_loop::{ReadView, RetryLoop, Try},
    shared::Shared,
};
use crate::{
    base::{Error, Result},
    commit::WriteMode,
    db::{Batch, Commit, Db, Snapshot},
    engine::Via,
    io::Lane,
};
use futures_util::FutureExt;
use std::future::ready;

impl Db {
    /// Runs `body` in a [`Transaction`] and commits it, durably. If `body` fails, nothing is written.
    ///
    /// After a conflict `body` runs again, so it must have no other effects. Such a run also sees commits
    /// that are not yet durable, which lets contending transactions share a sync; but this call returns only
    /// once they are. A transaction that keeps losing queues for its keys, and makes their writers wait, so none starves.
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
        let (engine, body) = (self.engine(), |transaction| ready(body(&transaction)));
        let (commit, outcome) =
            engine.block_on(self.submit_transaction(body, WriteMode::Blocking, &engine.caller))?;
        commit.wait()?;
        outcome
    }

    /// [`transact`](Self::transact) for async code. The future is `Send + 'static` if `body` and its future are.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # tokio::runtime::Runtime::new().unwrap().block_on(async {
    /// let users = db.table_async("users").await?;
    /// users.put_async("ada", "1815").await?;
    /// let renamed = db.transact_async(|tx| {
    ///     let users = users.clone();
    ///     async move {
    ///         let Some(born) = tx.get_async(&users, "ada").await? else { return Ok(false) };
    ///         tx.delete(&users, "ada");
    ///         tx.put(&users, "lovelace", born);
    ///         Ok::<_, ringwood::Error>(true)
    ///     }
    /// });
    /// assert!(renamed.await?);
    /// # Ok::<(), ringwood::Error>(())
    /// # })?;
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn transact_async<T, E, B, F>(&self, body: B) -> impl Future<Output = Result<T, E>> + use<T, E, B, F>
    where
        E: From<Error>,
        B: FnMut(Transaction) -> F,
        F: Future<Output = Result<T, E>>,
    {
        let db = self.clone();
        async move {
            let (commit, outcome) =
                db.submit_transaction(body, WriteMode::NonBlocking, db.engine().lane(Via::Shard)).await?;
            commit.await?;
            outcome
        }
    }

    /// Returns the commit that must be durable before the outcome is told.
    async fn submit_transaction<T, E, F: Future<Output = Result<T, E>>>(
        &self,
        mut body: impl FnMut(Transaction) -> F,
        mode: WriteMode,
        lane: &Lane,
    ) -> Result<(Commit, Result<T, E>)> {
        let attempt = |read_point| {
            let transaction = Shared::new(Snapshot { read_point, db: self.clone() });
            body(Transaction::new(transaction.clone())).map(move |outcome| {
                let (batch, reads) = transaction.end()?;
                Ok(Try { batch: if outcome.is_ok() { batch } else { Batch::new() }, reads, outcome })
            })
        };
        let (admitted, outcome) = RetryLoop::new(self, mode).run(ReadView::Visible, lane, attempt).await?;
        Ok((admitted.into(), outcome))
    }
}
