//! Carries out a plan, and tells the oracle all that happens.

mod backups;
mod directories;
mod hardship;
mod lifecycle;
mod names;
mod sharing;
mod state;
mod steps;

pub(super) use names::HARDSHIPS;
pub(super) use steps::drive;
