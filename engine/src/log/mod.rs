//! The commit log: one stream of groups, written a frame at a time into prepared segments.

mod deferred;
mod reader;
mod rules;
mod segments;
mod values;
mod writer;

pub(crate) use deferred::{DeferredFile, Extent, Keeper};
pub(crate) use reader::{LogReader, Window};
pub(crate) use segments::{LogDir, Segment, SegmentOrder};
pub(crate) use values::fetch_values;
pub(crate) use writer::{Appending, LogGroup, LogWriter, room_for};
