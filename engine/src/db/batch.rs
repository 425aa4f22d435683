use super::{
    Db, KeyBounds, Table,
    keyspace::{Keyspace, Write, with_prefix},
};
use crate::{
    base::{
        Error, ErrorKind, Result, Timestamp,
        limits::{MAX_BATCH, MAX_BATCH_OPERATIONS, MAX_KEY, MAX_VALUE},
    },
    commit::EncodedBatch,
    run::OpeningId,
};
use std::{
    fmt,
    ops::Bound,
    sync::Arc,
    time::{Duration, SystemTime},
};

/// Changes to any tables of one database, which commit together or not at all, in the order given.
///
/// An operation that cannot be done, such as one past the [`limits`](crate::limits), makes the whole
/// batch fail when it is written.
///
/// ```
/// # let dir = tempfile::tempdir().unwrap();
/// # let db = ringwood::Db::open(dir.path())?;
/// # let users = db.table("users")?;
/// let mut batch = ringwood::Batch::new();
/// batch.put(&users, "ada", "1815");
/// batch.put(&users, "grace", "1906");
/// batch.delete(&users, "ada");
/// db.write(batch)?;
/// assert_eq!(users.iter().count(), 1);
/// # Ok::<(), ringwood::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Batch {
    encoded: EncodedBatch,
    len: usize,
    size: usize,
    opening: Option<OpeningId>,
    refusal: Option<Error>,
    /// The tables in it that keep their history.
    audited: Vec<Arc<Keyspace>>,
}

/// The sizes of one operation, as the limits count them.
#[derive(Clone, Copy, Default)]
struct Lengths {
    key: usize,
    /// Only a range delete has one.
    end_key: usize,
    value: usize,
}

impl Batch {
    /// An empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn in_buffer(buffer: Vec<u8>) -> Self {
        Self { encoded: EncodedBatch::in_buffer(buffer), ..Self::default() }
    }

    /// Sets a key's value.
    pub fn put(&mut self, table: &Table, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        self.put_row(table, key.as_ref(), value.as_ref(), table.default_deadline());
    }

    /// Sets a key's value for `ttl` from now. After that the key is absent.
    pub fn put_with_ttl(
        &mut self,
        table: &Table,
        key: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
        ttl: Duration,
    ) {
        let deadline = table.db().engine().caller.timeline().deadline_after(ttl);
        self.put_row(table, key.as_ref(), value.as_ref(), Some(deadline));
    }

    /// Sets a key's value until a time, or with `None` for good, whatever the table's default.
    pub fn put_until(
        &mut self,
        table: &Table,
        key: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
        deadline: Option<SystemTime>,
    ) {
        self.put_row(
            table,
            key.as_ref(),
            value.as_ref(),
            deadline.map(|time| table.timeline().deadline_at(time)),
        );
    }

    /// Removes a key, if it is there.
    pub fn delete(&mut self, table: &Table, key: impl AsRef<[u8]>) {
        let key = key.as_ref();
        self.add(table, Lengths { key: key.len(), ..Lengths::default() }, |encoded| {
            table.keyspace().write(encoded, key, Write::Delete)
        });
    }

    /// Removes the keys in a range, at a cost that does not depend on how many there are.
    /// In a hashed table the range must lie within one partition, or be `..`.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # let events = db.table("events")?;
    /// events.ingest((0..1000u32).map(|day| (day.to_be_bytes(), "")))?;
    /// let mut batch = ringwood::Batch::new();
    /// batch.delete_range(&events, ..990u32.to_be_bytes());
    /// db.write(batch)?;
    /// assert_eq!(events.iter().count(), 10);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn delete_range(&mut self, table: &Table, range: impl KeyBounds) {
        let (start, end) = range.bounds();
        let len = |bound: Bound<&[u8]>| {
            if let Bound::Included(key) | Bound::Excluded(key) = bound { key.len() } else { 0 }
        };
        self.add(table, Lengths { key: len(start), end_key: len(end), value: 0 }, |encoded| {
            for range in table.keyspace().ranges_to_delete((start, end))? {
                encoded.delete_range(&range);
            }
            Ok(())
        });
    }

    /// Removes the keys that begin with `prefix`, as [`delete_range`](Self::delete_range) does.
    pub fn delete_prefix(&mut self, table: &Table, prefix: impl AsRef<[u8]>) {
        with_prefix(prefix.as_ref(), |bounds| self.delete_range(table, bounds));
    }

    /// Adds another batch's operations after this one's.
    pub fn append(&mut self, other: &Self) {
        self.len += other.len;
        self.size = self.size.saturating_add(other.size);
        match self.check_joins(other) {
            Ok(()) if self.refusal.is_some() => {}
            Ok(()) => self.encoded.append(&other.encoded),
            Err(error) => self.refuse(error),
        }
        for keyspace in &other.audited {
            self.audit(keyspace);
        }
    }

    fn check_joins(&mut self, other: &Self) -> Result<()> {
        other.check_accepted()?;
        self.check_totals()?;
        other.opening.map_or(Ok(()), |opening| self.belong_to(opening))
    }

    /// The number of operations.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no operations.
    pub fn is_empty(&self) -> bool {
        self.len == 0 && self.refusal.is_none()
    }

    /// The bytes of its keys and values.
    pub fn size(&self) -> usize {
        self.size
    }

    #[inline]
    pub(super) fn put_row(&mut self, table: &Table, key: &[u8], value: &[u8], deadline: Option<Timestamp>) {
        self.add(table, Lengths { key: key.len(), end_key: 0, value: value.len() }, |encoded| {
            table.keyspace().write(encoded, key, Write::Put(value, deadline))
        });
    }

    #[inline]
    fn audit(&mut self, keyspace: &Arc<Keyspace>) {
        if keyspace.history.is_some() && !self.audited.iter().any(|known| known.id == keyspace.id) {
            self.audited.push(keyspace.clone());
        }
    }

    pub(super) fn audited(&self) -> &[Arc<Keyspace>] {
        &self.audited
    }

    /// Its operations as the log takes them.
    pub(super) fn rows(&self) -> Result<&[u8]> {
        self.check_accepted().map(|()| self.encoded.rows())
    }

    fn check_accepted(&self) -> Result<()> {
        self.refusal.clone().map_or(Ok(()), Err)
    }

    /// Makes the batch fail when it is written.
    pub(super) fn refuse(&mut self, error: Error) {
        self.encoded = EncodedBatch::default();
        self.refusal.get_or_insert(error);
    }

    #[inline]
    fn add(&mut self, table: &Table, lens: Lengths, encode: impl FnOnce(&mut EncodedBatch) -> Result<()>) {
        self.len += 1;
        self.size = [lens.key, lens.end_key, lens.value].into_iter().fold(self.size, usize::saturating_add);
        if self.refusal.is_none() {
            self.encoded.require_table(table.keyspace().id);
            self.audit(table.keyspace());
            if let Err(error) = self.check(table, lens).and_then(|()| encode(&mut self.encoded)) {
                self.refuse(error);
            }
        }
    }

    #[inline]
    fn check(&mut self, table: &Table, lens: Lengths) -> Result<()> {
        within(MAX_KEY, lens.key.max(lens.end_key), "a key", "bytes")?;
        within(MAX_VALUE, lens.value, "a value", "bytes")?;
        self.check_totals()?;
        self.belong_to(table.db().engine().store.opening)
    }

    #[inline]
    fn check_totals(&self) -> Result<()> {
        within(MAX_BATCH, self.size, "a batch", "bytes")?;
        within(MAX_BATCH_OPERATIONS, self.len, "a batch", "operations")
    }

    #[inline]
    fn belong_to(&mut self, opening: OpeningId) -> Result<()> {
        if *self.opening.get_or_insert(opening) == opening {
            return Ok(());
        }
        let message = "the batch has a table from another database, or from an earlier opening of this one";
        Err(Error::invalid(message))
    }

    pub(super) fn into_encoded(mut self, db: &Db) -> Result<EncodedBatch> {
        self.belong_to(db.engine().store.opening)?;
        self.refusal.map_or(Ok(self.encoded), Err)
    }
}

#[inline]
pub(super) fn within(limit: usize, size: usize, what: &str, unit: &str) -> Result<()> {
    let refusal = || format!("{what} of {size} {unit} is over the limit of {limit}");
    if size <= limit { Ok(()) } else { Err(Error::new(ErrorKind::TooLarge, refusal())) }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("len", &self.len).field("size", &self.size).finish_non_exhaustive()
    }
}
