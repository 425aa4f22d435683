//! Tables that keep their old values.
//!
//! Each commit to such a table also writes, to a table of its own, what it replaced. Those rows expire like
//! any others. The past is the present with the first later undo row of each key laid over it.

mod past;
mod recording;
mod revisions;

pub use past::PastTable;
pub use revisions::{Revision, Revisions};
