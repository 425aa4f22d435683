//! `ringwood-bench data`: loading, reading and recovering a large table.

mod args;
mod case;
mod metrics;
mod reading;
mod schedule;
mod writing;

pub use args::Args;
pub use case::Case;
pub use schedule::run;
