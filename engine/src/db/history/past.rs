use super::rows::{Entry, Layout, Undo, seq_of};
use crate::{
    base::{Direction, Error, ErrorKind, KeyRange, Result, Seq, Timestamp, Value, after},
    db::{
        Iter, KeyBounds, Snapshot, Table,
        keyspace::{Bounds, with_prefix},
        patched::{Patch, Patches},
    },
    io::{Lane, at_once},
    tree::Scan,
};
use std::time::SystemTime;

/// A table as it was after some commit. It holds what a [`Snapshot`] does, so it stays readable even once
/// that commit is older than the table's history.
#[derive(Clone, Debug)]
pub struct PastTable {
    pub(super) table: Table,
    pub(super) present: Snapshot,
    pub(super) seq: Seq,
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
        let (earliest, _) = PastTable::earliest(self)?;
        if seq > earliest.present.seq() {
            return Err(Error::new(ErrorKind::InvalidInput, format!("there is no commit {seq} yet")));
        }
        if seq < earliest.seq { Err(earliest.not_retained()) } else { Ok(PastTable { seq, ..earliest }) }
    }

    /// As [`as_of`](Self::as_of), after the last commit at or before a time. A commit's time is the system
    /// clock's when it took its place in the order, or that of the table's commit before if that is later.
    pub fn as_of_time(&self, time: SystemTime) -> Result<PastTable> {
        let (time, (earliest, since)) = (Timestamp::from(time), PastTable::earliest(self)?);
        if time < since {
            return Err(earliest.not_retained());
        }
        let (layout, mut scan) = (earliest.layout()?, earliest.scan()?);
        let later = KeyRange { start: layout.timeline_key(time, Seq::MAX), ..layout.timeline() };
        let seq = match earliest.seek(&mut scan, later, Direction::Forward)? {
            true => Seq::from(u64::from(seq_of(scan.row().key)?).saturating_sub(1)),
            false => earliest.present.seq(),
        };
        Ok(PastTable { seq, ..earliest })
    }
}

impl PastTable {
    /// The table after its last commit whose undo rows may be gone, and that commit's time.
    pub(super) fn earliest(table: &Table) -> Result<(Self, Timestamp)> {
        let history = table.keyspace().history()?;
        let past = Self { table: table.clone(), present: table.db().snapshot(), seq: Seq::default() };
        let mut scan = past.scan()?;
        // If the clock has been set back, merges may have dropped some rows of a commit that looks unexpired.
        let expired_through = table.db().engine().store.expired_through();
        let mut is_on_row = past.seek(&mut scan, history.layout.timeline(), Direction::Forward)?;
        while is_on_row && scan.row().deadline() <= Some(expired_through) {
            is_on_row = at_once(scan.next(past.lane()))?;
        }
        let entry = match is_on_row {
            true => Entry::decode(scan.row().plain().value)?,
            false => at_once(history.last_entry(&past.present, past.lane()))?,
        };
        drop(scan);
        Ok((Self { seq: entry.seq, ..past }, entry.time))
    }

    fn not_retained(&self) -> Error {
        let message =
            format!("the history of table {:?} reaches back only to commit {}", self.table.name(), self.seq);
        Error::new(ErrorKind::NotRetained, message)
    }

    pub(super) fn lane(&self) -> &Lane {
        &self.table.db().engine().caller
    }

    pub(super) fn layout(&self) -> Result<&Layout> {
        Ok(&self.table.keyspace().history()?.layout)
    }

    pub(super) fn scan(&self) -> Result<Scan> {
        self.present.reader(&self.table)?.scan()
    }

    fn seek(&self, scan: &mut Scan, range: KeyRange, direction: Direction) -> Result<bool> {
        scan.seek(range, direction);
        at_once(scan.next(self.lane()))
    }

    /// What the first later commit to a position replaced, if there is one.
    fn replaced(&self, scan: &mut Scan, position: &[u8]) -> Result<Option<Option<Value>>> {
        if !self.seek(scan, self.layout()?.undo_from(position, self.seq.plus(1)), Direction::Forward)? {
            return Ok(None);
        }
        Ok(Some(Undo::decode(&at_once(scan.value(self.lane()))?)?.before))
    }

    /// The last commit that it sees.
    pub fn seq(&self) -> Seq {
        self.seq
    }

    /// As [`Table::get`].
    pub fn get(&self, key: impl AsRef<[u8]>) -> Result<Option<Value>> {
        let replaced = self.replaced(&mut self.scan()?, &self.table.keyspace().position(key.as_ref())?)?;
        replaced.map_or_else(|| self.present.get(&self.table, key), Ok)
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
    fn first(&mut self, range: &KeyRange, direction: Direction) -> Result<Option<Patch>> {
        let (past, scan, layout, mut left) = (&self.past, &mut self.scan, self.past.layout()?, range.clone());
        while past.seek(scan, layout.undo_within(&left), direction)? {
            let position = layout.position_of(scan.row().key)?;
            match (past.replaced(scan, &position)?, direction) {
                (Some(before), _) => return Ok(Some((position, before))),
                (None, Direction::Forward) => left.start = after(&position),
                (None, Direction::Backward) => left.end = position,
            }
        }
        Ok(None)
    }
}
