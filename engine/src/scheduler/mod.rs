//! Deciding what to flush and compact next. Nothing here does I/O, waits or reads a clock:
//! `background::scheduling` tells the [`Scheduler`] how things stand, and runs the jobs that it chooses.

mod goal;
mod load;
mod machine;
mod picker;

pub(crate) use goal::Goal;
pub(crate) use load::{Load, Unflushed};
pub(crate) use machine::{CompactionEnd, Facts, Job, OldestGeneration, Scheduler};

#[cfg(test)]
mod tests;
