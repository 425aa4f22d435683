//! Readers of single files that go on past damage, and tell the survey of it.

mod blobs;
mod data;
mod log;
mod reader;
mod rows;
mod segment;

pub(super) use blobs::Blobs;
pub(super) use data::{DataFile, Piece, Pieces};
pub(super) use log::LogWalk;
pub(super) use reader::Reader;
pub(super) use rows::RunRows;
pub(super) use segment::Frames;
