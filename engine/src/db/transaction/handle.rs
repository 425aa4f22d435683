use super::{
    retry_loop::{RetryLoop, wait_for},
    scanning,
    shared::Shared,
    work::{Found, value_of},
};
use crate::{
    base::{Error, ErrorKind, Key, Result, Seq, Value},
    commit::WriteMode,
    db::{Batch, Commit, Db, Iter, KeyBounds, Pending, Snapshot, Table, keyspace::with_prefix},
    engine::Via,
    io::{Lane, at_once},
};
use std::{
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

/// Reads and writes across any tables that take effect as if nothing else happened meanwhile, or not at all.
///
/// Reads see one instant and the transaction's own writes. Writes are held back until the commit, and
/// dropping it discards them. It takes no locks, and holds what a [`Snapshot`] does.
///
/// [`Db::transact`] tries again after a conflict. [`Db::begin`] leaves that to the caller:
///
/// ```
/// # let dir = tempfile::tempdir().unwrap();
/// # let db = ringwood::Db::open(dir.path())?;
/// let seats = db.table("seats")?;
/// let tx = db.begin();
/// if tx.prefix(&seats, "row 1/").count() == 0 {
///     tx.put(&seats, "row 1/a", "ada");
/// }
/// seats.put("row 1/b", "grace")?;
/// assert_eq!(tx.commit().unwrap_err().kind(), ringwood::ErrorKind::Conflict);
/// # Ok::<(), ringwood::Error>(())
/// ```
pub struct Transaction(Arc<Shared>);

impl Db {
    /// Begins a transaction that sees the database as it is now.
    pub fn begin(&self) -> Transaction {
        Transaction::new(Shared::new(self.snapshot()))
    }
}

impl Transaction {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self(shared)
    }

    pub(in crate::db) fn share(&self) -> Self {
        Self(self.0.clone())
    }

    fn snapshot(&self) -> &Snapshot {
        &self.0.snapshot
    }

    /// A key's value.
    pub fn get(&self, table: &Table, key: impl AsRef<[u8]>) -> Result<Option<Value>> {
        at_once(self.read(table, table.keyspace().stored_key(key.as_ref()), Via::Caller)).map(value_of)
    }

    /// [`get`](Self::get) for async code. It sees the writes made before it is first polled.
    pub fn get_async(&self, table: &Table, key: impl AsRef<[u8]>) -> Pending<Option<Value>> {
        let (transaction, table, key) =
            (self.share(), table.clone(), table.keyspace().stored_key(key.as_ref()));
        Pending::new(async move { transaction.read(&table, key, Via::Shard).await.map(value_of) })
    }

    /// A key's value, and when it expires if it ever does.
    ///
    /// A put replaces the whole row, with its deadline. To change the value and keep the deadline:
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # let carts = db.table("carts")?;
    /// carts.put_with_ttl("ada", "tea", std::time::Duration::from_secs(3600))?;
    /// db.transact(|tx| {
    ///     if let Some((cart, deadline)) = tx.get_with_deadline(&carts, "ada")? {
    ///         tx.put_until(&carts, "ada", [&cart[..], b", milk"].concat(), deadline);
    ///     }
    ///     Ok::<_, ringwood::Error>(())
    /// })?;
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn get_with_deadline(
        &self,
        table: &Table,
        key: impl AsRef<[u8]>,
    ) -> Result<Option<(Value, Option<SystemTime>)>> {
        at_once(self.read(table, table.keyspace().stored_key(key.as_ref()), Via::Caller))
            .map(|found| table.with_system_time(found))
    }

    /// [`get_with_deadline`](Self::get_with_deadline) for async code, as [`get_async`](Self::get_async) is.
    pub fn get_with_deadline_async(
        &self,
        table: &Table,
        key: impl AsRef<[u8]>,
    ) -> Pending<Option<(Value, Option<SystemTime>)>> {
        let (transaction, table, key) =
            (self.share(), table.clone(), table.keyspace().stored_key(key.as_ref()));
        Pending::new(async move {
            transaction.read(&table, key, Via::Shard).await.map(|found| table.with_system_time(found))
        })
    }

    /// As [`Table::get_many`].
    pub fn get_many<K: AsRef<[u8]>>(
        &self,
        table: &Table,
        keys: impl IntoIterator<Item = K>,
    ) -> Result<Vec<Option<Value>>> {
        let keys: Vec<K> = keys.into_iter().collect();
        // This has the disk reads in flight together, and leaves the rows in the cache.
        self.snapshot().get_many(table, &keys)?;
        keys.iter().map(|key| self.get(table, key)).collect()
    }

    /// What its own writes leave of a stored key. If they do not touch it, the key counts as read.
    pub(in crate::db) async fn read(&self, table: &Table, key: Result<Key>, via: Via) -> Result<Found> {
        let (key, reader) = (key?, self.snapshot().reader(table)?);
        if let Some(own) = self.0.work()?.own(&key, self.snapshot().read_point.time)? {
            return Ok(own);
        }
        let found = reader.row(table.db().engine().lane(via), &key).await?;
        let reads = &mut self.0.work()?.reads;
        reads.keys.push(key);
        reads.note_deadline(found.as_ref().and_then(|&(_, deadline)| deadline));
        Ok(found)
    }

    /// As [`Table::iter`].
    pub fn iter(&self, table: &Table) -> Iter {
        self.range(table, ..)
    }

    /// As [`Table::range`], with the writes made before this call. Only as much of the range as is iterated
    /// counts as read, and a row that appears there is a conflict.
    pub fn range(&self, table: &Table, range: impl KeyBounds) -> Iter {
        scanning::rows(&self.0, table, range.bounds())
    }

    /// As [`Table::prefix`].
    pub fn prefix(&self, table: &Table, prefix: impl AsRef<[u8]>) -> Iter {
        with_prefix(prefix.as_ref(), |bounds| scanning::rows(&self.0, table, bounds))
    }

    /// As [`Batch::put`].
    pub fn put(&self, table: &Table, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        self.edit(|batch| batch.put(table, key, value));
    }

    /// As [`Batch::put_with_ttl`].
    pub fn put_with_ttl(&self, table: &Table, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>, ttl: Duration) {
        self.edit(|batch| batch.put_with_ttl(table, key, value, ttl));
    }

    /// As [`Batch::put_until`].
    pub fn put_until(
        &self,
        table: &Table,
        key: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
        deadline: Option<SystemTime>,
    ) {
        self.edit(|batch| batch.put_until(table, key, value, deadline));
    }

    /// As [`Batch::delete`].
    pub fn delete(&self, table: &Table, key: impl AsRef<[u8]>) {
        self.edit(|batch| batch.delete(table, key));
    }

    /// As [`Batch::delete_range`].
    pub fn delete_range(&self, table: &Table, range: impl KeyBounds) {
        self.edit(|batch| batch.delete_range(table, range));
    }

    /// As [`Batch::delete_prefix`].
    pub fn delete_prefix(&self, table: &Table, prefix: impl AsRef<[u8]>) {
        self.edit(|batch| batch.delete_prefix(table, prefix));
    }

    /// Adds a batch's operations, such as those on [typed](Batch::typed) tables.
    pub fn write(&self, batch: &Batch) {
        self.edit(|own| own.append(batch));
    }

    fn edit(&self, change: impl FnOnce(&mut Batch)) {
        if let Ok(mut work) = self.0.work() {
            change(&mut work.batch);
        }
    }

    /// Commits, durably. `Conflict` means that another write changed what it read: nothing was written,
    /// and a new transaction will see that write. One that wrote nothing never conflicts, and returns the
    /// last commit that it saw.
    pub fn commit(self) -> Result<Seq> {
        let engine = self.snapshot().db.engine();
        let (commit, has_won) = engine.block_on(self.submit(WriteMode::Blocking, &engine.caller))?;
        verdict(commit.wait(), has_won)
    }

    /// [`commit`](Self::commit) for async code.
    pub fn commit_async(self) -> Pending<Seq> {
        Pending::new(async move {
            let (commit, has_won) =
                self.submit(WriteMode::NonBlocking, self.snapshot().db.engine().lane(Via::Shard)).await?;
            verdict(commit.await, has_won)
        })
    }

    /// Returns its own commit, or if it has lost, one at or after the winner's.
    async fn submit(&self, mode: WriteMode, lane: &Lane) -> Result<(Commit, bool)> {
        let db = &self.snapshot().db;
        let (batch, reads) = self.0.end()?;
        Ok(
            match RetryLoop::new(db, mode)
                .commit_once(&self.snapshot().read_point, batch, reads, lane)
                .await?
            {
                Some(admitted) => (admitted.into(), true),
                None => (wait_for(db, db.engine().pipeline.last(), mode)?.into(), false),
            },
        )
    }
}

impl Table {
    pub(in crate::db) fn with_system_time(&self, found: Found) -> Option<(Value, Option<SystemTime>)> {
        let show = |deadline| self.timeline().show_deadline_to_keep(deadline);
        found.map(|(value, deadline)| (value, deadline.map(show)))
    }
}

fn verdict(waited: Result<Seq>, has_won: bool) -> Result<Seq> {
    let conflict = || Error::new(ErrorKind::Conflict, "another write has changed what the transaction read");
    if has_won { waited } else { Err(conflict()) }
}

impl fmt::Debug for Transaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Transaction").field(&self.snapshot().seq()).finish()
    }
}
