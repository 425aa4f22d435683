use super::cover::Holder;
use crate::{
    base::{Direction, Key, KeyRange, Result, Seq},
    format::row::Row,
    io::Lane,
    memtable::{MemtableCursor, WriteOrder},
    run::{Run, RunCursor},
};

/// One sorted input of a scan, showing for each key what a reader at one commit sees there. It shows rows that
/// range tombstones hide too, and remembers how far it is known to be clear of them.
pub(super) struct Source {
    pub cursor: Cursor,
    pub holder: Holder,
    pub clearance: Clearance,
}

pub(super) enum Cursor {
    Memtable(MemtableCursor),
    Run(RunCursor),
}

/// What is known of the range tombstones over a source's next rows.
#[derive(Default)]
pub(super) struct Clearance {
    /// The bound up to which no newer tombstone hides the source. `None` is the end of the scan's span.
    until: Option<Key>,
    /// Up to there, a memtable's entries from before this are hidden by a tombstone of their own generation.
    deleted: Option<WriteOrder>,
}

impl Clearance {
    /// For the keys of `clear`, which are the next that a scan of `span` meets.
    pub fn of(clear: &KeyRange, deleted: Option<WriteOrder>, span: &KeyRange, direction: Direction) -> Self {
        let until = clear.far_edge(direction);
        Self { until: (until != span.far_edge(direction)).then(|| Key::from_slice(until)), deleted }
    }

    /// For a source that is about to go on from `edge`, beyond which nothing is known.
    pub fn ending_at(edge: &[u8]) -> Self {
        Self { until: Some(Key::from_slice(edge)), deleted: None }
    }

    #[inline]
    pub fn reaches(&self, key: &[u8], direction: Direction) -> bool {
        match (&self.until, direction) {
            (None, _) => true,
            (Some(end), Direction::Forward) => *key < **end,
            (Some(start), Direction::Backward) => *key >= **start,
        }
    }

    /// Whether it is known that no range tombstone hides the source's row at `key`.
    #[inline]
    pub fn shows(&self, key: &[u8], direction: Direction) -> bool {
        self.deleted.is_none() && self.reaches(key, direction)
    }
}

impl Source {
    #[inline(always)]
    pub fn row(&self, seq: Seq) -> Option<Row<'_>> {
        match &self.cursor {
            Cursor::Memtable(cursor) => cursor.entry()?.as_of(seq).map(|entry| entry.row),
            Cursor::Run(cursor) => cursor.row()?.as_of(seq),
        }
    }

    /// Whether a tombstone of its own generation hides the current row, which the clearance must reach.
    pub fn is_on_deleted_entry(&self, seq: Seq) -> bool {
        let (Cursor::Memtable(cursor), Some(deleted)) = (&self.cursor, self.clearance.deleted) else {
            return false;
        };
        cursor.entry().and_then(|entry| entry.as_of(seq)).is_some_and(|entry| entry.order < deleted)
    }

    /// Whether the cursor is on a key, even one with nothing for this reader.
    #[inline]
    pub fn is_on_key(&self) -> bool {
        match &self.cursor {
            Cursor::Memtable(cursor) => cursor.entry().is_some(),
            Cursor::Run(cursor) => cursor.row().is_some(),
        }
    }

    #[inline]
    pub fn advance(&mut self) {
        match &mut self.cursor {
            Cursor::Memtable(cursor) => cursor.advance(),
            Cursor::Run(cursor) => cursor.advance(),
        }
    }

    /// Passes over all rows up to `edge` without reading them.
    pub fn skip_to(&mut self, edge: &[u8]) {
        match &mut self.cursor {
            Cursor::Memtable(cursor) => cursor.skip_to(edge),
            Cursor::Run(cursor) => cursor.skip_to(edge),
        }
        self.clearance = Clearance::ending_at(edge);
    }

    #[inline]
    pub fn needs_load(&self) -> bool {
        matches!(&self.cursor, Cursor::Run(cursor) if cursor.needs_load())
    }

    pub async fn load(&mut self, lane: &Lane) -> Result<()> {
        if let Cursor::Run(cursor) = &mut self.cursor { cursor.load(lane).await } else { Ok(()) }
    }

    pub fn run(&self) -> Option<&Run> {
        if let Cursor::Run(cursor) = &self.cursor { Some(&cursor.run) } else { None }
    }
}
