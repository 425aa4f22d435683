use super::walk::Walk;
use crate::base::{Direction, Error, Result};
use std::{fmt, time::SystemTime};

/// Moves both ways over a table as it was when the cursor was made, lending each row instead of copying it.
///
/// Until it is dropped, it keeps the memtables and files of that moment from being freed.
///
/// ```
/// # let dir = tempfile::tempdir().unwrap();
/// # let users = ringwood::Db::open(dir.path())?.table("users")?;
/// users.put("ada", "1815")?;
/// users.put("grace", "1906")?;
///
/// let mut cursor = users.cursor();
/// assert_eq!(cursor.seek("g")?, Some((&b"grace"[..], &b"1906"[..])));
/// assert_eq!(cursor.prev()?, Some((&b"ada"[..], &b"1815"[..])));
/// assert_eq!(cursor.prev()?, None);
/// # Ok::<(), ringwood::Error>(())
/// ```
pub struct Cursor {
    walk: Result<Walk>,
    state: State,
}

enum State {
    New,
    /// On a row that it reached going this way.
    On(Direction),
    /// Off the end that lies this way.
    Past(Direction),
    /// Lost until the next seek.
    Failed(Error),
}

type Row<'a> = Result<Option<(&'a [u8], &'a [u8])>>;

impl Cursor {
    pub(super) fn new(walk: Result<Walk>) -> Self {
        Self { walk, state: State::New }
    }

    /// Moves to the first row at or after `key`.
    pub fn seek(&mut self, key: impl AsRef<[u8]>) -> Row<'_> {
        self.walk.as_mut().map_err(|error| error.clone())?.seek(key.as_ref())?;
        self.state = State::On(Direction::Forward);
        self.step(Direction::Forward)
    }

    /// Moves to the next row. From a new cursor, or from before the start, that is the first.
    #[allow(clippy::should_implement_trait, reason = "an iterator cannot lend its rows")]
    #[inline]
    pub fn next(&mut self) -> Row<'_> {
        self.step(Direction::Forward)
    }

    /// Moves to the previous row. From a new cursor, or from past the end, that is the last.
    #[inline]
    pub fn prev(&mut self) -> Row<'_> {
        self.step(Direction::Backward)
    }

    /// When the row that it is on expires. `None` if it never does, or if the cursor is on no row.
    pub fn deadline(&self) -> Option<SystemTime> {
        let walk = self.walk.as_ref().ok().filter(|_| matches!(self.state, State::On(_)))?;
        walk.deadline().map(|deadline| walk.table().timeline().show_deadline(deadline))
    }

    #[inline]
    fn step(&mut self, direction: Direction) -> Row<'_> {
        let walk = self.walk.as_mut().map_err(|error| error.clone())?;
        match &self.state {
            State::On(heading) if *heading == direction => {}
            State::On(_) => walk.reverse(direction),
            State::Past(end) if *end == direction => return Ok(None),
            State::New | State::Past(_) => walk.rewind(direction),
            State::Failed(error) => return Err(error.clone()),
        }
        let has_row = walk.advance().inspect_err(|error| self.state = State::Failed(error.clone()))?;
        self.state = if has_row { State::On(direction) } else { State::Past(direction) };
        Ok(has_row.then(|| walk.row()))
    }
}

impl fmt::Debug for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Cursor")
    }
}
