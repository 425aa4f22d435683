use super::Reader;
use crate::{
    base::Result,
    examine::survey::Survey,
    format::{
        Damage, DatabaseId,
        frame::{Frame, MAX_FRAME, Position, SegmentHeader},
    },
    memory::BLOCK,
};
use std::path::Path;

/// Finds the intact frames of a segment, whatever lies between them.
pub(in crate::examine) struct Frames<'a> {
    reader: Reader<'a>,
    database: DatabaseId,
    /// Where the search goes on.
    pub position: Position,
    size: u64,
    /// Its header or a frame has shown that the file is this segment.
    is_genuine: bool,
    /// The last intact frame made no sense.
    ends_malformed: bool,
}

impl<'a> Frames<'a> {
    pub fn open(survey: &'a Survey, path: &Path, database: DatabaseId, start: Position) -> Result<Self> {
        let mut reader = Reader::open(survey, path, 0)?;
        let header = reader.document(0..BLOCK as u64)?.and_then(|header: SegmentHeader| {
            let is_own = header.database == database && header.segment == start.segment && header.is_sound();
            let header = is_own.then_some(header).ok_or(Damage::FOREIGN_SEGMENT);
            reader.accept(0, header)
        });
        let size = header.as_ref().map_or(reader.len, |header| header.size);
        if size != reader.len {
            reader.report(reader.len, Damage::SEGMENT_LENGTH);
        }
        reader.read_ahead = 4 * MAX_FRAME as u64;
        Ok(Self {
            reader,
            database,
            position: start,
            size,
            is_genuine: header.is_some(),
            ends_malformed: false,
        })
    }

    /// Gives `visit` the next intact frame before `end`, with its place and that of the frame after it.
    pub fn next<T>(
        &mut self,
        end: Option<Position>,
        visit: impl FnOnce(Position, Frame<'_>, Position) -> T,
    ) -> Result<Option<T>> {
        while self.position.offset < self.size.min(self.reader.len)
            && end.is_none_or(|end| self.position < end)
        {
            let at = self.position;
            let bytes = self.reader.bytes(at.offset..self.size.min(at.offset + MAX_FRAME as u64))?;
            match Frame::decode(bytes, at.place(self.database)) {
                Some(Ok(frame)) => {
                    self.position.offset += frame.len().next_multiple_of(BLOCK) as u64;
                    (self.is_genuine, self.ends_malformed) = (true, false);
                    return Ok(Some(visit(at, frame, at.after_frame(frame.len(), self.size))));
                }
                Some(Err(damage)) => {
                    self.reader.report(at.offset, damage);
                    self.ends_malformed = true;
                }
                None => {}
            }
            self.position.offset += BLOCK as u64;
        }
        Ok(None)
    }

    /// Whether a frame that was not found was never there, unless it has rotted.
    pub fn is_whole(&self) -> bool {
        self.is_genuine
            && !self.ends_malformed
            && self.size <= self.reader.len
            && !self.reader.has_unreadable_blocks
    }
}
