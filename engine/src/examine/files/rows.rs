use super::Pieces;
use crate::{
    base::{Key, KeyRange, Result, Seq, after},
    format::{envelope::Content, row::Row},
};

/// The latest row of each intact key of a run, in order, and the key ranges that damage hides.
pub(in crate::examine) struct RunRows<'a> {
    pub pieces: Pieces<'a>,
    /// Complete up to the current row.
    pub gaps: Vec<KeyRange>,
    block: Vec<u8>,
    /// Where the current row is in the block.
    at: usize,
    /// The block's last key.
    last: Key,
}

impl<'a> RunRows<'a> {
    pub fn new(pieces: Pieces<'a>) -> Result<Self> {
        let mut rows = Self { pieces, gaps: Vec::new(), block: Vec::new(), at: 0, last: Key::new() };
        rows.find_row().map(|()| rows)
    }

    pub fn row(&self) -> Option<Row<'_>> {
        Row::take(&mut &self.block[self.at..]).ok()?.as_of(Seq::MAX)
    }

    pub fn advance(&mut self) -> Result<()> {
        self.step();
        self.find_row()
    }

    fn step(&mut self) {
        let mut rest = &self.block[self.at..];
        let _ = Row::take(&mut rest);
        self.at = self.block.len() - rest.len();
    }

    /// Passes over rows that only snapshots see, and over the ends of blocks.
    fn find_row(&mut self) -> Result<()> {
        while self.row().is_none() {
            if self.at < self.block.len() {
                self.step();
            } else if !self.load()? {
                break;
            }
        }
        Ok(())
    }

    /// Moves to the next intact block, and says whether there is one.
    fn load(&mut self) -> Result<bool> {
        let (start, mut has_gap) = (after(&self.last), false);
        (self.block, self.at) = (Vec::new(), 0);
        while self.block.is_empty()
            && let Some(piece) = self.pieces.next()?
        {
            if !matches!(piece.content, Some(Content::Index | Content::Auxiliary)) {
                self.block = self.pieces.rows_of(piece, &mut self.last).unwrap_or_default();
                has_gap |= self.block.is_empty();
            }
        }
        let first = Row::take(&mut &self.block[..]).ok();
        if has_gap {
            self.gaps.push(KeyRange::new(&start, first.map_or(KeyRange::END, |row| row.key)));
        }
        Ok(first.is_some())
    }
}
