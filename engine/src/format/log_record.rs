//! What the manifest says of the log.

use super::frame::Position;
use crate::base::{Seq, TableId};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// Small flushes are joined until about so many fill the feed's retention, which bounds the list.
const KEPT_PER_RETENTION: u64 = 32;
/// An ingestion takes no log, but counts as this much so that the list stays bounded.
const INGESTION_BYTES: u64 = 4096;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LogRecord {
    /// The parts of the log that hold unflushed commits.
    pub ranges: Vec<LogRange>,
    /// No log range begins at or after this segment. It is zero until the first write.
    pub next_segment: u64,
    pub feed: Option<FeedRecord>,
    pub numbering: Numbering,
    /// The blob files that the feed's commits name values in. Those of unflushed commits are found by recovery.
    pub feed_files: Vec<LoggedFile>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LoggedFile {
    pub id: u64,
    /// The last commit that names it.
    pub last: Seq,
}

/// Whether another database may have given out this one's commit numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Numbering {
    #[default]
    Own,
    /// A copy that has not been written to. Its source may have gone on from the same commit.
    Inherited,
    /// A copy whose commit `to`, which changes nothing, directly follows commit `from`.
    Jumped { from: Seq, to: Seq },
}

/// What one opening of the database wrote. Frames past its end were never acknowledged, and recording
/// the end is what keeps them from coming back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LogRange {
    /// The last commit before it.
    pub after: Seq,
    pub start: Position,
    /// `None` while the log range is being written.
    pub end: Option<Position>,
}

/// The flushed commits that are kept for the change feed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FeedRecord {
    /// How many bytes of log to keep.
    pub retention: u64,
    /// Every commit after this one can be read.
    pub floor: Seq,
    /// Oldest first.
    pub kept: VecDeque<Kept>,
}

/// The commits of one flush, or one ingestion.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Kept {
    pub last: Seq,
    pub bytes: u64,
    pub ranges: Vec<LogRange>,
    /// The table that commit `last` put runs into, without the log.
    pub ingested: Option<TableId>,
}

impl LogRecord {
    /// Lets go of the commits up to `last`, which took `bytes` of log up to `floor` and have been flushed.
    pub fn trim(&mut self, last: Seq, floor: Position, bytes: u64) {
        let flushed = self.ranges.iter().filter(|log_range| log_range.start < floor);
        let cut = |&log_range: &LogRange| LogRange {
            end: Some(floor.min(log_range.end.unwrap_or(floor))),
            ..log_range
        };
        self.keep(Kept { last, bytes, ranges: flushed.map(cut).collect(), ingested: None });
        self.ranges.retain(|log_range| log_range.end.is_none_or(|end| end > floor));
        for log_range in &mut self.ranges {
            log_range.start = log_range.start.max(floor);
        }
    }

    /// Of all the files that the log names, records those that the feed may need.
    pub fn keep_for_feed(&mut self, files: &[LoggedFile]) {
        let floor = self.feed.as_ref().map_or(Seq::MAX, |feed| feed.floor);
        self.feed_files = files.iter().copied().filter(|file| file.last > floor).collect();
    }

    /// Notes that commit `seq`, which follows all that is in the log, went straight into runs.
    pub fn bypass(&mut self, seq: Seq, table: TableId) {
        self.keep(Kept { last: seq, bytes: INGESTION_BYTES, ranges: Vec::new(), ingested: Some(table) });
    }

    fn keep(&mut self, kept: Kept) {
        for log_range in &mut self.ranges {
            log_range.after = log_range.after.max(kept.last);
        }
        if let Some(feed) = &mut self.feed {
            match feed.kept.back_mut() {
                Some(last)
                    if last.bytes < feed.retention / KEPT_PER_RETENTION
                        && last.ingested.is_none()
                        && kept.ingested.is_none() =>
                {
                    last.join(kept)
                }
                _ => feed.kept.push_back(kept),
            }
            feed.shrink();
        }
    }

    /// Keeps `retention` bytes of log for the feed from now on, when the last commit is `last`.
    pub fn set_retention(&mut self, retention: u64, last: Seq) {
        let feed = self.feed.take().unwrap_or(FeedRecord { retention, floor: last, kept: VecDeque::new() });
        if retention > 0 {
            self.feed.insert(FeedRecord { retention, ..feed }).shrink();
        }
    }

    /// How many bytes of log are kept for the feed.
    pub fn retention(&self) -> u64 {
        self.feed.as_ref().map_or(0, |feed| feed.retention)
    }

    /// Ends the log range that was being written, if there is one.
    pub fn end_at(&mut self, end: Position) {
        if let Some(log_range) = self.ranges.last_mut() {
            log_range.end.get_or_insert(end);
        }
        self.ranges.retain(|log_range| log_range.end != Some(log_range.start));
        self.next_segment = self.next_segment.max(end.segment + 1);
    }

    /// The log ranges kept for the feed, and then the unflushed ones.
    pub fn all_ranges(&self) -> impl Iterator<Item = &LogRange> {
        let kept = self.feed.iter().flat_map(|feed| &feed.kept).flat_map(|kept| &kept.ranges);
        kept.chain(&self.ranges)
    }

    pub fn needs(&self, segment: u64) -> bool {
        self.all_ranges().any(|log_range| {
            log_range.start.segment <= segment
                && log_range.end.is_none_or(|end| Position::start_of(segment) < end)
        })
    }
}

impl Kept {
    fn join(&mut self, next: Self) {
        (self.last, self.bytes) = (next.last, self.bytes + next.bytes);
        for log_range in next.ranges {
            match self.ranges.last_mut() {
                Some(last) if last.end == Some(log_range.start) => last.end = log_range.end,
                _ => self.ranges.push(log_range),
            }
        }
    }
}

impl FeedRecord {
    fn shrink(&mut self) {
        let mut bytes: u64 = self.kept.iter().map(|kept| kept.bytes).sum();
        while let Some(oldest) = self.kept.pop_front_if(|oldest| bytes - oldest.bytes >= self.retention) {
            bytes -= oldest.bytes;
            self.floor = self.floor.max(oldest.last);
        }
    }
}
