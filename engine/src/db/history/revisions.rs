use super::PastTable;
use crate::{
    base::{Direction, Result, Seq, Value},
    db::{
        Rows, Table,
        history_rows::{Undo, seq_of},
    },
    engine::Via,
    io::at_once,
    version::Scan,
};
use futures_util::{
    TryStreamExt,
    stream::{once, unfold},
};
use std::{fmt, time::SystemTime};

/// One commit's change to one key.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Revision {
    /// The commit.
    pub seq: Seq,
    /// When it took its place in the order.
    pub time: SystemTime,
    /// The value that it replaced.
    pub before: Option<Value>,
    /// The value that it left: `None` for a delete.
    pub after: Option<Value>,
}

/// A key's revisions, oldest first. It ends after an error.
#[must_use = "an iterator reads nothing until it is iterated"]
pub struct Revisions {
    scan: Scan,
    past: PastTable,
    key: Value,
    next: Option<(Seq, Undo)>,
}

impl Table {
    /// The changes to a key that the table's [`history`](crate::TableOptions::history()) still has.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # let day = std::time::Duration::from_secs(86_400);
    /// let prices = db.table_with("prices", ringwood::TableOptions::new().history(day))?;
    /// prices.put("tea", "2")?;
    /// let rise = prices.put("tea", "3")?;
    ///
    /// let latest = prices.revisions("tea")?.last().unwrap()?;
    /// assert_eq!((latest.seq, latest.before.as_deref()), (rise, Some(&b"2"[..])));
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn revisions(&self, key: impl AsRef<[u8]>) -> Result<Revisions> {
        at_once(Revisions::new(self.clone(), key.as_ref().into(), Via::Caller))
    }

    /// [`revisions`](Self::revisions) for async code.
    pub fn revisions_async(&self, key: impl AsRef<[u8]>) -> Rows<Revision> {
        let stream = |revisions| {
            unfold(revisions, |mut revisions: Revisions| async move {
                Some((revisions.step(Via::Shard).await?, revisions))
            })
        };
        Rows::new(
            once(Revisions::new(self.clone(), key.as_ref().into(), Via::Shard)).map_ok(stream).try_flatten(),
        )
    }
}

impl Revisions {
    async fn new(table: Table, key: Value, via: Via) -> Result<Self> {
        let (past, _) = PastTable::earliest(&table, via).await?;
        let (mut scan, position) = (past.scan()?, table.keyspace().position(&key)?);
        scan.seek(past.layout()?.undo_from(&position, past.seq().plus(1)), Direction::Forward);
        let mut revisions = Self { scan, past, key, next: None };
        revisions.next = revisions.read(via).await?;
        Ok(revisions)
    }

    async fn read(&mut self, via: Via) -> Result<Option<(Seq, Undo)>> {
        self.past.table().db().engine().read_states.check_open()?;
        let (scan, lane) = (&mut self.scan, self.past.lane(via));
        if !scan.next(lane).await? {
            return Ok(None);
        }
        let undo = Undo::decode(&scan.value(lane).await?)?;
        Ok(Some((seq_of(scan.row().key)?, undo)))
    }

    /// What a commit left is what the next one replaced.
    async fn read_after(&mut self, via: Via) -> Result<Option<Value>> {
        self.next = self.read(via).await?;
        match &self.next {
            Some((_, undo)) => Ok(undo.before.clone()),
            None => self.past.present_value(&self.key, self.past.lane(via)).await,
        }
    }

    async fn step(&mut self, via: Via) -> Option<Result<Revision>> {
        let (seq, Undo { time, before }) = self.next.take()?;
        let time = self.past.table().timeline().show_past(time);
        Some(self.read_after(via).await.map(|after| Revision { seq, time, before, after }))
    }
}

impl Iterator for Revisions {
    type Item = Result<Revision>;

    fn next(&mut self) -> Option<Self::Item> {
        at_once(self.step(Via::Caller))
    }
}

impl fmt::Debug for Revisions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Revisions").field(&self.key).finish()
    }
}
