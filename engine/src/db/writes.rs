//! The ways to commit a batch, and to wait for it.

use super::{Batch, Commit, Db, Pending, Table};
use crate::{
    base::{Result, Seq},
    commit::{Admitted, WriteMode},
    engine::Via,
    io::boxed,
};
use std::time::Duration;

impl Db {
    /// Commits a batch, which is durable and visible on return.
    ///
    /// # Errors
    /// `NoSpace`, `TooLarge`, `InvalidInput`, `TableDropped`, `ReadOnly` and `Closed` mean that nothing was written.
    /// After `OutcomeUnknown`, reopen the database to learn whether the batch is stored.
    ///
    /// # Examples
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// let (users, emails) = (db.table("users")?, db.table("emails")?);
    /// let mut batch = ringwood::Batch::new();
    /// batch.put(&users, "ada", "ada@example.com");
    /// batch.put(&emails, "ada@example.com", "ada");
    /// let seq = db.write(batch)?;
    /// assert_eq!(db.snapshot().seq(), seq);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn write(&self, batch: Batch) -> Result<Seq> {
        Commit::from(self.admit_blocking(batch, WriteMode::Blocking)?).wait()
    }

    /// [`write`](Self::write) for async code.
    ///
    /// The batch takes its place in the order when the future is first polled, or later under
    /// backpressure or while a table with history reads what it replaces.
    /// Dropping the future before that writes nothing, and after it cancels nothing.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # let users = db.table("users")?;
    /// # tokio::runtime::Runtime::new().unwrap().block_on(async {
    /// let mut batch = ringwood::Batch::new();
    /// batch.put(&users, "ada", "1815");
    /// let seq = db.write_async(batch).await?;
    /// assert!(db.durable_seq() >= seq);
    /// # Ok::<(), ringwood::Error>(())
    /// # })?;
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn write_async(&self, batch: Batch) -> Pending<Seq> {
        let db = self.clone();
        Pending::new(async move { Commit::from(db.admit(batch, WriteMode::NonBlocking).await?).await })
    }

    /// Gives a batch its place in the commit order, and returns without waiting for it to be durable.
    /// It blocks only while the engine is applying backpressure.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// let events = db.table("events")?;
    /// let mut commits = Vec::new();
    /// for id in 0..1000u32 {
    ///     let mut batch = ringwood::Batch::new();
    ///     batch.put(&events, id.to_be_bytes(), "clicked");
    ///     commits.push(db.submit(batch)?);
    /// }
    /// for commit in commits {
    ///     commit.wait()?;
    /// }
    /// assert_eq!(events.iter().count(), 1000);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn submit(&self, batch: Batch) -> Result<Commit> {
        self.admit_blocking(batch, WriteMode::NonBlocking).map(Commit::from)
    }

    /// [`submit`](Self::submit) for async code: waits out backpressure without blocking.
    pub fn submit_async(&self, batch: Batch) -> Pending<Commit> {
        let db = self.clone();
        Pending::new(async move { db.admit(batch, WriteMode::NonBlocking).await.map(Commit::from) })
    }

    /// Commits a batch, which on return is visible and would survive a kill of this process. It is durable about a
    /// millisecond later.
    ///
    /// Until then, a power cut or a failed disk can take it back. What survives is still a prefix of the commit order.
    /// Readers see this commit and all before it, so they too can see what is taken back.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// let applied = db.table("applied")?;
    /// let mut batch = ringwood::Batch::new();
    /// batch.put(&applied, "index", "7");
    /// let seq = db.write_deferred(batch)?;
    /// assert!(applied.get("index")?.is_some());
    /// db.sync()?;
    /// assert!(db.durable_seq() >= seq);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn write_deferred(&self, batch: Batch) -> Result<Seq> {
        let controller = &self.engine().controller;
        if controller.lacks_deferred_file() {
            self.engine().block_on(controller.wait_for_deferred_file())?;
        }
        let admitted = self.admit_blocking(batch, WriteMode::Deferred)?;
        Commit::from(controller.finish_deferred(admitted, WriteMode::Blocking)?).wait()
    }

    /// [`write_deferred`](Self::write_deferred) for async code: waits out backpressure without blocking.
    pub fn write_deferred_async(&self, batch: Batch) -> Pending<Seq> {
        let db = self.clone();
        Pending::new(async move {
            let controller = &db.engine().controller;
            if controller.lacks_deferred_file() {
                controller.wait_for_deferred_file().await?;
            }
            let admitted = db.admit(batch, WriteMode::Deferred).await?;
            Commit::from(controller.finish_deferred(admitted, WriteMode::NonBlocking)?).await
        })
    }

    /// The last commit that would survive a crash, as would all before it.
    pub fn durable_seq(&self) -> Seq {
        self.engine().read_states.durable()
    }

    /// Resolves once a commit is durable. A deferred one is written at once, as if its writer were waiting.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # let users = db.table("users")?;
    /// # tokio::runtime::Runtime::new().unwrap().block_on(async {
    /// let mut batch = ringwood::Batch::new();
    /// batch.put(&users, "ada", "1815");
    /// let seq = db.write_deferred_async(batch).await?;
    /// db.durable(seq).await?;
    /// assert!(db.durable_seq() >= seq);
    /// # Ok::<(), ringwood::Error>(())
    /// # })?;
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn durable(&self, seq: Seq) -> Pending<Seq> {
        let db = self.clone();
        Pending::new(async move {
            db.engine().read_states.check_process()?;
            let pipeline = &db.engine().pipeline;
            if seq > pipeline.last() {
                return pipeline.wait_until_durable(seq).await.map(|()| seq);
            }
            Commit::from(pipeline.request_sync(seq, WriteMode::NonBlocking)?).await
        })
    }

    /// Waits until all that has been written or submitted is durable, and returns the last such commit.
    pub fn sync(&self) -> Result<Seq> {
        let pipeline = &self.engine().pipeline;
        self.engine().read_states.check_open()?;
        Commit::from(pipeline.request_sync(pipeline.last(), WriteMode::Blocking)?).wait()
    }

    /// [`sync`](Self::sync) for async code. It covers what was admitted before it is first polled.
    pub fn sync_async(&self) -> Pending<Seq> {
        let db = self.clone();
        Pending::new(async move {
            db.engine().read_states.check_open()?;
            db.durable(db.engine().pipeline.last()).await
        })
    }

    fn admit_blocking(&self, batch: Batch, mode: WriteMode) -> Result<Admitted> {
        let engine = self.engine();
        if batch.audited().is_empty() {
            return engine.controller.submit_blocking(batch.into_encoded(self)?, mode);
        }
        engine.block_on(boxed(|| self.submit_audited(batch, mode, &engine.caller)))
    }

    pub(super) async fn admit(&self, batch: Batch, mode: WriteMode) -> Result<Admitted> {
        if batch.audited().is_empty() {
            return self.engine().controller.submit(batch.into_encoded(self)?, mode).await;
        }
        boxed(|| self.submit_audited(batch, mode, self.engine().lane(Via::Shard))).await
    }
}

impl Table {
    fn batch(&self, fill: impl FnOnce(&mut Batch)) -> Batch {
        let mut batch = Batch::new();
        fill(&mut batch);
        batch
    }

    /// Sets a key's value, which is durable on return.
    ///
    /// Each call waits for a sync, which it shares with the other writes in flight. One thread with many rows
    /// to store is far faster with a [`Batch`], or with [`Db::submit`].
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # let users = db.table("users")?;
    /// let first = users.put("ada", "1815")?;
    /// let second = users.put(7u64.to_be_bytes(), vec![1, 2, 3])?;
    /// assert!(first < second && second <= db.durable_seq());
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn put(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<Seq> {
        self.db().write(self.batch(|batch| batch.put(self, key, value)))
    }

    /// [`put`](Self::put) for async code, as [`Db::write_async`] describes.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # tokio::runtime::Runtime::new().unwrap().block_on(async {
    /// let users = db.table_async("users").await?;
    /// users.put_async("ada", "1815").await?;
    /// assert!(users.get_async("ada").await?.is_some());
    /// # Ok::<(), ringwood::Error>(())
    /// # })?;
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn put_async(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Pending<Seq> {
        self.db().write_async(self.batch(|batch| batch.put(self, key, value)))
    }

    /// Sets a key's value without waiting for the disk, as [`Db::write_deferred`] does.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// let readings = db.table("readings")?;
    /// for second in 0..1000u32 {
    ///     readings.put_deferred(second.to_be_bytes(), "21.5")?;
    /// }
    /// readings.delete_deferred(0u32.to_be_bytes())?;
    /// assert_eq!(readings.iter().count(), 999);
    /// db.sync()?; // now they survive a power cut too
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn put_deferred(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<Seq> {
        self.db().write_deferred(self.batch(|batch| batch.put(self, key, value)))
    }

    /// [`put_deferred`](Self::put_deferred) for async code.
    pub fn put_deferred_async(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Pending<Seq> {
        self.db().write_deferred_async(self.batch(|batch| batch.put(self, key, value)))
    }

    /// Sets a key's value for `ttl` from now, as [`Batch::put_with_ttl`] does.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # let sessions = db.table("sessions")?;
    /// sessions.put_with_ttl("7f3a", "ada", std::time::Duration::from_secs(1800))?;
    /// assert!(sessions.get("7f3a")?.is_some());
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn put_with_ttl(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>, ttl: Duration) -> Result<Seq> {
        self.db().write(self.batch(|batch| batch.put_with_ttl(self, key, value, ttl)))
    }

    /// [`put_with_ttl`](Self::put_with_ttl) for async code.
    pub fn put_with_ttl_async(
        &self,
        key: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
        ttl: Duration,
    ) -> Pending<Seq> {
        self.db().write_async(self.batch(|batch| batch.put_with_ttl(self, key, value, ttl)))
    }

    /// Removes a key if it is there, durably.
    pub fn delete(&self, key: impl AsRef<[u8]>) -> Result<Seq> {
        self.db().write(self.batch(|batch| batch.delete(self, key)))
    }

    /// [`delete`](Self::delete) for async code, as [`Db::write_async`] describes.
    pub fn delete_async(&self, key: impl AsRef<[u8]>) -> Pending<Seq> {
        self.db().write_async(self.batch(|batch| batch.delete(self, key)))
    }

    /// Removes a key without waiting for the disk, as [`Db::write_deferred`] does.
    pub fn delete_deferred(&self, key: impl AsRef<[u8]>) -> Result<Seq> {
        self.db().write_deferred(self.batch(|batch| batch.delete(self, key)))
    }

    /// [`delete_deferred`](Self::delete_deferred) for async code.
    pub fn delete_deferred_async(&self, key: impl AsRef<[u8]>) -> Pending<Seq> {
        self.db().write_deferred_async(self.batch(|batch| batch.delete(self, key)))
    }
}
