//! Transactions of one key.

use super::{
    retry_loop::{ReadView, RetryLoop, Try},
    work::Found,
};
use crate::{
    base::{Error, Key, Result, Timestamp, Value},
    commit::{ReadSet, WriteMode},
    db::{Batch, Commit, Pending, Table, reader::Reader},
    io::Lane,
};
use smallvec::smallvec;

impl Table {
    /// Gives a key the value `new` if it has the value `expected`, and says whether it had. `None` is no row.
    /// A row that is there keeps its deadline, and a new one takes the table's time to live.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let locks = ringwood::Db::open(dir.path())?.table("locks")?;
    /// assert!(locks.compare_and_swap("printer", None, Some(b"ada"))?);
    /// assert!(!locks.compare_and_swap("printer", None, Some(b"grace"))?);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn compare_and_swap(
        &self,
        key: impl AsRef<[u8]>,
        expected: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Result<bool> {
        let key = key.as_ref();
        self.update(key, |found, batch| Ok(self.swap(key, found, (expected, new), batch)))
    }

    /// [`compare_and_swap`](Self::compare_and_swap) for async code.
    pub fn compare_and_swap_async(
        &self,
        key: impl AsRef<[u8]>,
        expected: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Pending<bool> {
        let (table, key) = (self.clone(), key.as_ref().to_vec());
        let (expected, new) = (expected.map(Value::from), new.map(Value::from));
        Pending::new(async move {
            let values = (expected.as_deref(), new.as_deref());
            table.update_async(&key, |found, batch| Ok(table.swap(&key, found, values, batch))).await
        })
    }

    /// Adds to a counter, durably, and returns the total. Calls on one counter share syncs as puts do.
    ///
    /// A counter is 8 little-endian bytes, and an absent one is zero. It keeps the deadline that it has.
    /// Any other value, or a total out of range, is an `InvalidInput` error that changes nothing.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let counters = ringwood::Db::open(dir.path())?.table("counters")?;
    /// assert_eq!(counters.add("hits", 5)?, 5);
    /// assert_eq!(counters.add("hits", -2)?, 3);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn add(&self, key: impl AsRef<[u8]>, amount: i64) -> Result<i64> {
        let key = key.as_ref();
        self.update(key, |found, batch| self.increase(key, found, amount, batch))
    }

    /// [`add`](Self::add) for async code.
    pub fn add_async(&self, key: impl AsRef<[u8]>, amount: i64) -> Pending<i64> {
        let (table, key) = (self.clone(), key.as_ref().to_vec());
        Pending::new(async move {
            table.update_async(&key, |found, batch| table.increase(&key, found, amount, batch)).await
        })
    }

    fn swap(
        &self,
        key: &[u8],
        found: Found,
        (expected, new): (Option<&[u8]>, Option<&[u8]>),
        batch: &mut Batch,
    ) -> bool {
        let matches = found.as_ref().map(|(value, _)| &**value) == expected;
        match new {
            _ if !matches => {}
            Some(new) => batch.put_row(self, key, new, self.deadline_after_update(&found)),
            None => batch.delete(self, key),
        }
        matches
    }

    fn increase(&self, key: &[u8], found: Found, amount: i64, batch: &mut Batch) -> Result<i64> {
        let invalid =
            |fault: String| Error::invalid(format!("cannot add to {:?}: {fault}", Value::from(key)));
        let before = match &found {
            Some((value, _)) => {
                let not_a_counter =
                    |_| invalid(format!("its value has {} bytes, and a counter's has 8", value.len()));
                i64::from_le_bytes((**value).try_into().map_err(not_a_counter)?)
            }
            None => 0,
        };
        let total = before
            .checked_add(amount)
            .ok_or_else(|| invalid(format!("{before} + {amount} is out of range")))?;
        batch.put_row(self, key, &total.to_le_bytes(), self.deadline_after_update(&found));
        Ok(total)
    }

    /// A live row keeps its deadline, or its lack of one, through any update in place.
    fn deadline_after_update(&self, found: &Found) -> Option<Timestamp> {
        match found {
            Some((_, deadline)) => *deadline,
            None => self.default_deadline(),
        }
    }

    fn update<T>(&self, key: &[u8], decide: impl Fn(Found, &mut Batch) -> Result<T>) -> Result<T> {
        let engine = self.db().engine();
        let (commit, outcome) =
            engine.block_on(self.submit_update(key, decide, WriteMode::Blocking, &engine.caller))?;
        commit.wait().and(outcome)
    }

    async fn update_async<T>(
        &self,
        key: &[u8],
        decide: impl Fn(Found, &mut Batch) -> Result<T>,
    ) -> Result<T> {
        let (commit, outcome) =
            self.submit_update(key, decide, WriteMode::NonBlocking, self.db().engine().lane_for(key)).await?;
        commit.await.and(outcome)
    }

    /// Returns the commit that must be durable before the outcome is told.
    async fn submit_update<T>(
        &self,
        key: &[u8],
        decide: impl Fn(Found, &mut Batch) -> Result<T>,
        mode: WriteMode,
        lane: &Lane,
    ) -> Result<(Commit, Result<T>)> {
        let (stored, decide) = (&self.keyspace().stored_key(key)?, &decide);
        let attempt = |read_point| async move {
            let found = Reader { table: self, read_point: Some(&read_point) }.row(lane, stored).await?;
            let (deadline, mut batch) = (found.as_ref().and_then(|&(_, deadline)| deadline), Batch::new());
            let outcome = decide(found, &mut batch);
            let reads = ReadSet { keys: smallvec![Key::from_slice(stored)], ranges: Vec::new(), deadline };
            Ok(Try { batch, reads, outcome })
        };
        let (admitted, outcome) =
            RetryLoop::new(self.db(), mode).run(ReadView::Admitted, lane, attempt).await?;
        Ok((admitted.into(), outcome))
    }
}
