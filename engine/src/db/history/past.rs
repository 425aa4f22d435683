use crate::{
    base::{Direction, Error, ErrorKind, KeyRange, Result, Seq, Timestamp, Value},
    db::{
        Iter, KeyBounds, Pending, Snapshot, Table,
        history_rows::{Entry, Layout, Undo, seq_of},
        history_table::HistoryTable,
        keyspace::{Bounds, with_prefix},
        patched::{Patch, Patches},
    },
    engine::Via,
    io::{Lane, at_once},
    version::{Purpose, Scan},
};
use futures_util::future::BoxFuture;
use std::time::SystemTime;

/// A table as it was after some commit. It holds what a [`Snapshot`] does, so it stays readable even once
/// that commit is older than the table's history.
#[derive(Clone, Debug)]
pub struct PastTable {
    table: Table,
    present: Snapshot,
    seq: Seq,
    /// The history's rows with deadlines up to this had expired when the snapshot was taken.
    cutoff: Timestamp,
}

impl Table {
    /// The table as it was after a commit. It must keep its [`history`](crate::TableOptions::history()), and
    /// the error is `NotRetained` if that no longer has all that has changed since.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// let prices = db.table_with("prices", ringwood::TableOptions::new().history(Duration::from_secs(86_400)))?;
    /// let monday = prices.put("tea", "2")?;
    /// prices.put("tea", "3")?;
    /// prices.delete("tea")?;
    ///
    /// assert_eq!(prices.as_of(monday)?.get("tea")?.as_deref(), Some(&b"2"[..]));
    /// let revisions = prices.revisions("tea")?.collect::<Result<Vec<_>, _>>()?;
    /// assert_eq!((revisions.len(), &revisions[2].after), (3, &None));
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn as_of(&self, seq: Seq) -> Result<PastTable> {
        at_once(self.after_commit(seq, Via::Caller))
    }

    /// [`as_of`](Self::as_of) for async code.
    pub fn as_of_async(&self, seq: Seq) -> Pending<PastTable> {
        let table = self.clone();
        Pending::new(async move { table.after_commit(seq, Via::Shard).await })
    }

    async fn after_commit(&self, seq: Seq, via: Via) -> Result<PastTable> {
        let (earliest, _) = PastTable::earliest(self, via).await?;
        if seq > earliest.present.seq() {
            return Err(Error::invalid(format!("there is no commit {seq} yet")));
        }
        if seq < earliest.seq { Err(earliest.not_retained()) } else { Ok(PastTable { seq, ..earliest }) }
    }

    /// As [`as_of`](Self::as_of), after the last commit at or before a time. A commit's time is when it
    /// took its place in the order.
    pub fn as_of_time(&self, time: SystemTime) -> Result<PastTable> {
        at_once(self.at_time(time, Via::Caller))
    }

    /// [`as_of_time`](Self::as_of_time) for async code.
    pub fn as_of_time_async(&self, time: SystemTime) -> Pending<PastTable> {
        let table = self.clone();
        Pending::new(async move { table.at_time(time, Via::Shard).await })
    }

    async fn at_time(&self, time: SystemTime, via: Via) -> Result<PastTable> {
        let (earliest, since) = PastTable::earliest(self, via).await?;
        let time = self.timeline().past_at(time);
        if time < since {
            return Err(earliest.not_retained());
        }
        let (layout, mut scan) = (earliest.layout()?, earliest.scan()?);
        let later = KeyRange { start: layout.timeline_key(time, Seq::MAX), ..layout.timeline() };
        let seq = match seek(&mut scan, later, Direction::Forward, earliest.lane(via)).await? {
            true => Seq::from(u64::from(seq_of(scan.row().key)?).saturating_sub(1)),
            false => earliest.present.seq(),
        };
        Ok(PastTable { seq, ..earliest })
    }
}

impl PastTable {
    /// The table after its last commit whose undo rows may be gone, and that commit's time.
    pub(super) async fn earliest(table: &Table, via: Via) -> Result<(Self, Timestamp)> {
        let history = table.keyspace().history()?;
        let (engine, present) = (table.db().engine(), table.db().snapshot());
        engine.read_states.check_open()?;
        let cutoff =
            HistoryTable::cutoff(engine.read_states.history_length(history.id()), present.read_point.time);
        let past = Self { table: table.clone(), present, seq: Seq::default(), cutoff };
        let (mut scan, lane) = (past.scan()?, past.lane(via));
        let mut is_on_row = seek(&mut scan, history.layout().timeline(), Direction::Forward, lane).await?;
        while let Some(early) = engine.versions.early_expiry()
            && is_on_row
            && scan.row().deadline() <= Some(early.through)
            && seq_of(scan.row().key)? <= early.last
        {
            is_on_row = scan.next(lane).await?;
        }
        let entry = match is_on_row {
            true => Entry::decode(scan.row().plain().value)?,
            false => {
                let (read_state, at) = scan.pin();
                history.stored_entry(read_state, at, lane).await?
            }
        };
        drop(scan);
        Ok((Self { seq: entry.seq, ..past }, entry.time))
    }

    fn not_retained(&self) -> Error {
        let message =
            format!("the history of table {:?} reaches back only to commit {}", self.table.name(), self.seq);
        Error::new(ErrorKind::NotRetained, message)
    }

    pub(super) fn table(&self) -> &Table {
        &self.table
    }

    pub(super) fn lane(&self, via: Via) -> &Lane {
        self.table.db().engine().lane(via)
    }

    pub(super) fn layout(&self) -> Result<&Layout> {
        Ok(self.table.keyspace().history()?.layout())
    }

    pub(super) fn scan(&self) -> Result<Scan> {
        let (read_state, at) = self.present.reader(&self.table)?.read_state()?;
        Ok(Scan::new(read_state.clone(), (at.seq, self.cutoff), Purpose::Read))
    }

    /// What the first later commit to a position replaced, if there is one.
    async fn replaced(&self, scan: &mut Scan, position: &[u8], lane: &Lane) -> Result<Option<Option<Value>>> {
        let later = self.layout()?.undo_from(position, self.seq.plus(1));
        if !seek(scan, later, Direction::Forward, lane).await? {
            return Ok(None);
        }
        Ok(Some(Undo::decode(&scan.value(lane).await?)?.before))
    }

    pub(super) async fn present_value(&self, key: &[u8], lane: &Lane) -> Result<Option<Value>> {
        let row =
            self.present.reader(&self.table)?.row(lane, &self.table.keyspace().stored_key(key)?).await?;
        Ok(row.map(|(value, _)| value))
    }

    async fn value(&self, key: &[u8], via: Via) -> Result<Option<Value>> {
        match self.replaced(&mut self.scan()?, &self.table.keyspace().position(key)?, self.lane(via)).await? {
            Some(before) => Ok(before),
            None => self.present_value(key, self.lane(via)).await,
        }
    }

    /// The last commit that it sees.
    pub fn seq(&self) -> Seq {
        self.seq
    }

    /// As [`Table::get`].
    pub fn get(&self, key: impl AsRef<[u8]>) -> Result<Option<Value>> {
        at_once(self.value(key.as_ref(), Via::Caller))
    }

    /// As [`Table::get_async`].
    pub fn get_async(&self, key: impl AsRef<[u8]>) -> Pending<Option<Value>> {
        let (past, key) = (self.clone(), Value::from(key.as_ref()));
        Pending::new(async move { past.value(&key, Via::Shard).await })
    }

    /// As [`Table::iter`].
    pub fn iter(&self) -> Iter {
        self.range(..)
    }

    /// As [`Table::range`].
    pub fn range(&self, range: impl KeyBounds) -> Iter {
        self.rows(range.bounds())
    }

    /// As [`Table::prefix`].
    pub fn prefix(&self, prefix: impl AsRef<[u8]>) -> Iter {
        with_prefix(prefix.as_ref(), |bounds| self.rows(bounds))
    }

    fn rows(&self, bounds: Bounds<'_>) -> Iter {
        let parts = || {
            let walk =
                self.present.reader(&self.table)?.walk(self.table.keyspace().select_in_order(bounds))?;
            Ok((walk, Undoing { scan: self.scan()?, past: self.clone() }))
        };
        Iter::patched(parts())
    }
}

struct Undoing {
    // The scan's pages go before the handle that may be the database's last.
    scan: Scan,
    past: PastTable,
}

impl Patches for Undoing {
    fn first<'a>(
        &'a mut self,
        range: &'a KeyRange,
        direction: Direction,
        via: Via,
    ) -> BoxFuture<'a, Result<Option<Patch>>> {
        let Self { scan, past } = self;
        Box::pin(async move {
            let (layout, lane) = (past.layout()?, past.lane(via));
            if !seek(scan, layout.undo_within(range), direction, lane).await? {
                return Ok(None);
            }
            let position = layout.position_of(scan.row().key)?;
            let replaced = past.replaced(scan, &position, lane).await?;
            Ok(Some((position, replaced)))
        })
    }
}

async fn seek(scan: &mut Scan, range: KeyRange, direction: Direction, lane: &Lane) -> Result<bool> {
    scan.seek(range, direction);
    scan.next(lane).await
}
