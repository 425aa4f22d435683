//! The commit log: one stream of groups, written a frame at a time into prepared segments.

mod reader;
mod rules;
mod segments;
mod writer;

pub(crate) use reader::{LogReader, Window};
pub(crate) use segments::{LogDir, Segment, SegmentOrder};
pub(crate) use writer::{Appending, LogWriter, room_for};
