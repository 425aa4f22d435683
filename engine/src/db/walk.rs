//! A table's rows in one direction: what iterators and cursors are made of.

use super::{
    Table,
    keyspace::Selection,
    lookups::{Answer, look_up_all},
};
use crate::{
    base::{Direction, Error, ErrorKind, Key, KeyRange, Result, Timestamp, Value, after},
    engine::Via,
    io::at_once,
    version::Scan,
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
    blob: Option<Value>,
    /// In an index scan: the current row and those looked up with it.
    looked_up: VecDeque<Indexed>,
    lookups: usize,
}

struct Indexed {
    position: Key,
    deadline: Option<Timestamp>,
    /// `None` until it has been read.
    value: Option<Value>,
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
    pub fn reverse(&mut self, direction: Direction) {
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
        self.looked_up.front().map_or_else(|| self.scan.row().key, |row| &row.position)
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        self.looked_up.front().map_or_else(|| self.scan.row().deadline(), |row| row.deadline)
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    pub fn range(&self) -> &KeyRange {
        &self.selection.range
    }

    /// The caller's key at a position.
    pub fn key_at<'a>(&self, position: &'a [u8]) -> &'a [u8] {
        &position[self.lead_len..]
    }

    #[inline]
    pub fn row(&self) -> (&[u8], &[u8]) {
        if let Some(Indexed { position, value, .. }) = self.looked_up.front() {
            return (self.key_at(position), value.as_deref().unwrap_or_default());
        }
        let row = self.scan.row().plain();
        (&row.key[self.lead_len..], self.blob.as_deref().unwrap_or(row.value))
    }

    /// The current row for the caller to keep. Its value cannot be had again.
    #[inline]
    pub fn take_row(&mut self) -> (Value, Value) {
        let fetched = self.looked_up.front_mut().map_or(&mut self.blob, |row| &mut row.value).take();
        let (key, value) = self.row();
        (key.into(), fetched.unwrap_or_else(|| value.into()))
    }

    /// Moves to the next row, and says whether there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        if self.advance_in_block()? { Ok(true) } else { at_once(self.advance_further(Via::Caller)) }
    }

    #[inline]
    pub async fn advance_via(&mut self, via: Via) -> Result<bool> {
        if self.advance_in_block()? { Ok(true) } else { self.advance_further(via).await }
    }

    #[inline]
    fn advance_in_block(&mut self) -> Result<bool> {
        self.table.db().engine().read_states.check_open()?;
        self.blob = None;
        Ok(!self.selection.is_in_index && self.scan.next_in_block())
    }

    async fn advance_further(&mut self, via: Via) -> Result<bool> {
        if self.selection.is_in_index {
            return Box::pin(self.advance_in_index(via)).await;
        }
        let lane = self.table.db().engine().lane(via);
        let has_row = self.scan.next(lane).await?;
        if has_row {
            self.blob = self.scan.read_blob(lane).await?;
        }
        Ok(has_row)
    }

    async fn advance_in_index(&mut self, via: Via) -> Result<bool> {
        loop {
            self.looked_up.pop_front();
            if self.looked_up.is_empty() {
                self.look_ahead(via).await?;
            }
            let Some(row) = self.looked_up.front_mut() else { return Ok(false) };
            if row.value.is_none() {
                let (read_state, at) = self.scan.pin();
                let stored = self.table.keyspace().stored_key(&row.position[self.lead_len..])?;
                row.value = read_state.get(self.table.db().engine().lane(via), &stored, at).await?;
            }
            match row {
                Indexed { value: Some(_), .. } => return Ok(true),
                // A compaction of 0.1.0 dropped the row when it expired, and the clock has been set back since.
                Indexed { deadline: Some(_), .. } => {}
                _ => {
                    let message =
                        format!("the index of table {:?} names a row that is not there", self.table.name());
                    return Err(Error::new(ErrorKind::Corrupt, message));
                }
            }
        }
    }

    async fn look_ahead(&mut self, via: Via) -> Result<()> {
        let engine = self.table.db().engine();
        while self.looked_up.len() < self.lookups && self.scan.next(engine.lane(via)).await? {
            let row = self.scan.row();
            self.looked_up.push_back(Indexed {
                position: row.key.into(),
                deadline: row.deadline(),
                value: None,
            });
        }
        let keys = self.looked_up.iter().map(|row| self.key_at(&row.position));
        let answers = look_up_all(&self.table, self.scan.pin(), keys, SMALL_VALUE, via)?;
        let answers = if via == Via::Caller { engine.block_on_read(answers) } else { answers.await }?;
        for (row, answer) in self.looked_up.iter_mut().zip(answers) {
            row.value = if let Answer::Known(value) = answer { value } else { None };
        }
        self.lookups = (2 * self.lookups).min(MOST_LOOKUPS);
        Ok(())
    }
}
