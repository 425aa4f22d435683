//! Mixed work on Ringwood that can be killed at any moment, and the check of what it leaves.
//!
//! Each writer has a table of its own and a fixed [`script`] of commits, and reports each one before it
//! starts the next. So after a kill its table must be exactly as the reported commits leave it, or as one more does.

mod database;
mod expectations;
mod life;
mod script;
mod side_work;
mod writer;

pub use expectations::Expectations;
pub use life::{Event, Life, Window};
