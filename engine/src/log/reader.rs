//! Reading the log, for recovery and for the change feed.

use super::{
    rules::{Expected, FrameVerdict, Gap, GapVerdict, judge_frame, judge_gap},
    segments::{LogDir, OpenSegment},
};
use crate::{
    base::{Error, Result, Seq},
    format::{
        Damage, Locate,
        frame::{Frame, MAX_FRAME, Position},
        log_record::LogRange,
    },
    io::{Activity, Lane},
    memory::{BLOCK, Buffer, MemoryUse},
};
use std::path::PathBuf;

/// Reads the whole groups of one log range.
pub(crate) struct LogReader<'a> {
    lane: &'a Lane,
    dir: &'a LogDir,
    end: Option<Position>,
    /// Just past the last whole group.
    cut: Position,
    segment: Option<OpenSegment>,
    window: Option<Window>,
    syncs: bool,
}

/// Part of a segment, as it was read.
pub(crate) struct Window {
    start: Position,
    segment_size: u64,
    bytes: Buffer,
}

impl Window {
    /// A change feed holds it between reads.
    pub fn count_for_feed(&mut self) {
        self.bytes.count_as(MemoryUse::Feeds);
    }

    fn bytes_from(&self, position: Position) -> Option<&[u8]> {
        let skipped = position.offset.checked_sub(self.start.offset)?;
        self.bytes.get(skipped as usize..).filter(|_| position.segment == self.start.segment)
    }

    /// Whether reading again could show no more of a frame at `position`.
    fn holds_frame(&self, position: Position) -> bool {
        let is_all_there_is = self.start.offset + self.bytes.len() as u64 >= self.segment_size;
        self.bytes_from(position)
            .is_some_and(|bytes| Frame::is_within(bytes) || (is_all_there_is && !bytes.is_empty()))
    }
}

impl<'a> LogReader<'a> {
    pub fn new(lane: &'a Lane, dir: &'a LogDir, log_range: LogRange) -> Self {
        Self {
            lane,
            dir,
            end: log_range.end,
            cut: log_range.start,
            segment: None,
            window: None,
            syncs: false,
        }
    }

    /// Makes all that it reads durable, even if the process that wrote it died between a write and its sync.
    pub fn syncing(self) -> Self {
        Self { syncs: true, ..self }
    }

    /// Goes on from the window of an earlier reader. That had an end, so all that it read was final.
    pub fn resuming(self, window: Option<Window>) -> Self {
        Self { window, ..self }
    }

    pub fn into_window(self) -> Option<Window> {
        self.window
    }

    /// Where the groups read so far end.
    pub fn position(&self) -> Position {
        self.cut
    }

    /// The file and offset of a position, for an error.
    pub fn locate(&self, position: Position) -> (PathBuf, u64) {
        (self.dir.segment_path(position.segment).path().into(), position.offset)
    }

    /// Appends to `rows` the next group, which must follow commit `after`. Returns false at the end.
    pub async fn read_group(&mut self, after: Seq, rows: &mut Vec<u8>) -> Result<bool> {
        let (mut position, before) = (self.cut, rows.len());
        while self.end.is_none_or(|end| self.cut < end) {
            let expected = Expected { after, begins_group: position == self.cut };
            let segment_size = self.load(position).await?;
            let Some(frame) = Frame::decode(self.bytes_from(position), position.place(self.dir.database))
            else {
                rows.truncate(before);
                return self.end_at(position, expected).await.map(|()| false);
            };
            let frame = frame.or_else(|damage| self.damaged(position, damage))?;
            let verdict = judge_frame(&frame, expected);
            if verdict == FrameVerdict::OutOfSequence {
                return self.damaged(position, Damage::OUT_OF_SEQUENCE);
            }
            rows.extend_from_slice(frame.payload);
            position = position.after_frame(frame.len(), segment_size);
            if verdict == FrameVerdict::EndsGroup {
                self.cut = position;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// No intact frame is at `position`. Fails unless the log may end there.
    async fn end_at(&mut self, position: Position, expected: Expected) -> Result<()> {
        let is_write_begun =
            !expected.begins_group || Frame::is_begun(self.bytes_from(position), expected.after);
        let is_before_recorded_end = self.end.is_some();
        // The search reads all the rest of the log, so it is made only if it can matter.
        let has_later_frame =
            !is_before_recorded_end && self.holds_frame_from(position, expected.after).await?;
        match judge_gap(Gap { is_before_recorded_end, has_later_frame, is_write_begun }) {
            GapVerdict::End => Ok(()),
            GapVerdict::TornTail => {
                tracing::info!(after = %expected.after, "cut off a write to the log that was never acknowledged");
                self.lane.note(Activity::TornTail);
                Ok(())
            }
            GapVerdict::Damage => {
                self.damaged(position, Damage("a commit that was durable no longer matches its checksum"))
            }
        }
    }

    /// Whether any segment has an intact frame at or after `from` that vouches for the one after commit `last`.
    pub async fn holds_frame_from(&mut self, from: Position, last: Seq) -> Result<bool> {
        for id in self.dir.list(self.lane).await?.into_iter().filter(|&id| id >= from.segment) {
            let mut position = from.max(Position::start_of(id));
            while position.segment == id {
                let size = self.load(position).await?;
                let frame = Frame::decode(self.bytes_from(position), position.place(self.dir.database));
                if frame
                    .is_some_and(|frame| frame.ok().is_none_or(|frame| frame.vouches_for_frame_after(last)))
                {
                    return Ok(true);
                }
                position = position.after_frame(BLOCK, size);
            }
        }
        Ok(false)
    }

    /// Makes the window hold any frame that begins at `position`, and returns the segment's size.
    async fn load(&mut self, position: Position) -> Result<u64> {
        let holds_frame = |window: &Window| window.holds_frame(position);
        if let Some(window) = self.window.take().filter(holds_frame) {
            return Ok(self.window.insert(window).segment_size);
        }
        let segment = match self.segment.take().filter(|segment| segment.id == position.segment) {
            Some(segment) => segment,
            None => {
                let segment = self.dir.open(self.lane, position.segment).await?;
                if self.syncs {
                    self.lane.sync(&segment.file).await?;
                }
                segment
            }
        };
        let segment = self.segment.insert(segment);
        if position.offset >= segment.size {
            return Err(Error::corrupt(&segment.file.path, position.offset, Damage::CUT_SHORT.0));
        }
        let end = self.end.filter(|&end| end.segment == segment.id && position < end);
        let end = end.map_or(segment.size, |end| end.offset.min(segment.size));
        let wanted = position.offset..end.min(position.offset + 2 * MAX_FRAME as u64);
        let (offset, bytes) = self.lane.read(&segment.file, wanted).await?;
        self.window =
            Some(Window { start: Position { offset, ..position }, segment_size: segment.size, bytes });
        Ok(segment.size)
    }

    fn bytes_from(&self, position: Position) -> &[u8] {
        self.window.as_ref().and_then(|window| window.bytes_from(position)).unwrap_or_default()
    }

    pub fn damaged<T>(&self, position: Position, damage: Damage) -> Result<T> {
        let (path, offset) = self.locate(position);
        Err(damage).at(&path, offset)
    }
}
