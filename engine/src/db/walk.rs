//! A table's rows in one direction: what iterators and cursors are made of.

use super::{
    Table,
    keyspace::Selection,
    lookups::{Answer, look_up_all},
};
use crate::{
    base::{Direction, Error, ErrorKind, Key, KeyRange, Result, Value, after},
    io::at_once,
    tree::Scan,
};
use std::collections::VecDeque;

/// An index scan looks this many rows up at first, and twice as many each time, up to the most.
const FEWEST_LOOKUPS: usize = 4;
const MOST_LOOKUPS: usize = 256;
/// A value longer than this is fetched only when its row is reached.
const SMALL_VALUE: usize = 4096;

pub(super) struct Walk {
    // The scan's pages go before the handle that may be the database's last.
    scan: Scan,
    table: Table,
    selection: Selection,
    lead_len: usize,
    /// The current row's value, if that is in a blob file.
    blob: Option<Vec<u8>>,
    /// In an index scan: the current row and those looked up with it, by their keys in the index.
    looked_up: VecDeque<(Key, Option<Value>)>,
    lookups: usize,
}

impl Walk {
    pub fn new(scan: Scan, table: Table, selection: Selection) -> Self {
        let lead_len = table.keyspace().lead_len(selection.is_in_index);
        Self { scan, table, selection, lead_len, blob: None, looked_up: VecDeque::new(), lookups: 0 }
    }

    /// Another walk of the same rows at the same moment.
    pub fn fork(&self) -> Self {
        Self::new(self.scan.fork(), self.table.clone(), self.selection.clone())
    }

    /// Goes to just before the first row in `direction`.
    pub fn rewind(&mut self, direction: Direction) {
        self.restart(self.selection.range.clone(), direction);
    }

    pub fn seek(&mut self, key: &[u8]) -> Result<()> {
        let start = self.table.keyspace().seek_key(key)?;
        self.restart(KeyRange { start, end: self.selection.range.end.clone() }, Direction::Forward);
        Ok(())
    }

    /// Sets off from the current row in `direction`.
    pub fn turn(&mut self, direction: Direction) {
        let mut range = self.selection.range.clone();
        match direction {
            Direction::Forward => range.start = after(self.position()),
            Direction::Backward => range.end = self.position().into(),
        }
        self.restart(range, direction);
    }

    fn restart(&mut self, range: KeyRange, direction: Direction) {
        self.scan.seek(range, direction);
        self.looked_up.clear();
        self.lookups = FEWEST_LOOKUPS;
    }

    /// The current row's stored key. Positions compare in the order of the walk.
    pub fn position(&self) -> &[u8] {
        self.looked_up.front().map_or_else(|| self.scan.row().key, |(key, _)| key)
    }

    #[inline]
    pub fn row(&self) -> (&[u8], &[u8]) {
        if let Some((key, value)) = self.looked_up.front() {
            return (&key[self.lead_len..], value.as_deref().unwrap_or_default());
        }
        let row = self.scan.row().plain();
        (&row.key[self.lead_len..], self.blob.as_deref().unwrap_or(row.value))
    }

    /// Moves to the next row, and says whether there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        self.table.db().engine().views.check_open()?;
        self.blob = None;
        if self.selection.is_in_index {
            return self.advance_in_index();
        }
        if self.scan.next_in_block() { Ok(true) } else { self.advance_in_table() }
    }

    fn advance_in_table(&mut self) -> Result<bool> {
        let lane = &self.table.db().engine().caller;
        let has_row = at_once(self.scan.next(lane))?;
        if has_row {
            self.blob = at_once(self.scan.read_blob(lane))?;
        }
        Ok(has_row)
    }

    fn advance_in_index(&mut self) -> Result<bool> {
        self.looked_up.pop_front();
        if self.looked_up.is_empty() {
            self.look_ahead()?;
        }
        let Some((key, value)) = self.looked_up.front_mut() else { return Ok(false) };
        if value.is_none() {
            let ((view, at), stored) =
                (self.scan.moment(), self.table.keyspace().stored_key(&key[self.lead_len..])?);
            *value = at_once(view.get(&self.table.db().engine().caller, &stored, at))?;
        }
        value.as_ref().map(|_| true).ok_or_else(|| {
            let message = format!("the index of table {:?} names a row that is not there", self.table.name());
            Error::new(ErrorKind::Corrupt, message)
        })
    }

    fn look_ahead(&mut self) -> Result<()> {
        let mut keys = Vec::with_capacity(self.lookups);
        while keys.len() < self.lookups && at_once(self.scan.next(&self.table.db().engine().caller))? {
            keys.push(Key::from_slice(self.scan.row().key));
        }
        let own_keys = keys.iter().map(|key| &key[self.lead_len..]);
        let answers = look_up_all(&self.table, self.scan.moment(), own_keys, SMALL_VALUE)?;
        let values =
            answers.into_iter().map(|answer| if let Answer::Known(value) = answer { value } else { None });
        self.looked_up = keys.into_iter().zip(values).collect();
        self.lookups = (2 * self.lookups).min(MOST_LOOKUPS);
        Ok(())
    }
}
