use super::{
    PastTable,
    rows::{Undo, seq_of},
};
use crate::{
    base::{Direction, Result, Seq, Value},
    db::Table,
    io::at_once,
    tree::Scan,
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
    pub fn revisions(&self, key: impl AsRef<[u8]>) -> Result<Revisions> {
        let (past, _) = PastTable::earliest(self)?;
        let (mut scan, position) = (past.scan()?, self.keyspace().position(key.as_ref())?);
        scan.seek(past.layout()?.undo_from(&position, past.seq.plus(1)), Direction::Forward);
        let mut revisions = Revisions { scan, past, key: key.as_ref().into(), next: None };
        revisions.next = revisions.read()?;
        Ok(revisions)
    }
}

impl Revisions {
    fn read(&mut self) -> Result<Option<(Seq, Undo)>> {
        self.past.table.db().engine().views.check_open()?;
        if !at_once(self.scan.next(self.past.lane()))? {
            return Ok(None);
        }
        Ok(Some((seq_of(self.scan.row().key)?, Undo::decode(&at_once(self.scan.value(self.past.lane()))?)?)))
    }

    /// What a commit left is what the next one replaced.
    fn read_after(&mut self) -> Result<Option<Value>> {
        self.next = self.read()?;
        match &self.next {
            Some((_, undo)) => Ok(undo.before.clone()),
            None => self.past.present.get(&self.past.table, &self.key),
        }
    }
}

impl Iterator for Revisions {
    type Item = Result<Revision>;

    fn next(&mut self) -> Option<Self::Item> {
        let (seq, Undo { time, before }) = self.next.take()?;
        Some(self.read_after().map(|after| Revision { seq, time: time.into(), before, after }))
    }
}

impl fmt::Debug for Revisions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Revisions").field(&self.key).finish()
    }
}
