use crate::{
    base::{Result, Seq},
    format::row::Row,
    io::Lane,
    memtable::{MemtableCursor, WriteOrder},
    run::{Run, RunCursor},
};

/// One sorted input of a scan, showing for each key what a reader at one commit sees there.
pub(super) enum Source {
    Memtable {
        cursor: MemtableCursor,
        /// Its place in the view.
        generation: usize,
        /// Entries before this have been removed by a range delete.
        deleted: Option<WriteOrder>,
    },
    Run(RunCursor),
}

impl Source {
    #[inline(always)]
    pub fn row(&self, seq: Seq) -> Option<Row<'_>> {
        match self {
            Self::Memtable { cursor, deleted, .. } => {
                cursor.entry()?.as_of(seq).filter(|entry| Some(entry.order) > *deleted).map(|entry| entry.row)
            }
            Self::Run(cursor) => cursor.row()?.as_of(seq),
        }
    }

    /// Whether the cursor is on a key, even one with nothing for this reader.
    #[inline]
    pub fn is_on_key(&self) -> bool {
        match self {
            Self::Memtable { cursor, .. } => cursor.entry().is_some(),
            Self::Run(cursor) => cursor.row().is_some(),
        }
    }

    #[inline]
    pub fn advance(&mut self) {
        match self {
            Self::Memtable { cursor, .. } => cursor.advance(),
            Self::Run(cursor) => cursor.advance(),
        }
    }

    #[inline]
    pub fn needs_load(&self) -> bool {
        matches!(self, Self::Run(cursor) if cursor.needs_load())
    }

    pub async fn load(&mut self, lane: &Lane) -> Result<()> {
        if let Self::Run(cursor) = self { cursor.load(lane).await } else { Ok(()) }
    }

    pub fn run(&self) -> Option<&Run> {
        if let Self::Run(cursor) = self { Some(&cursor.run) } else { None }
    }
}
