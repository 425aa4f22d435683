use crate::{
    counts::Counts,
    layout::{SEPARATE_LOG_DIR, USUAL_LOG_DIR},
    neighbours::Neighbours,
    oracle::Oracle,
    plan::{Machine, Opening},
    session::Session,
};
use ringwood::sim::{Disk, Simulation, hooks::Trap};
use std::{cell::RefCell, collections::VecDeque, path::Path};

/// What lasts from one step of a plan to the next.
pub(super) struct Driver<'a> {
    pub sim: &'a Simulation,
    pub oracle: &'a RefCell<Oracle<'a>>,
    pub faults: &'a RefCell<Counts>,
    pub machine: Machine,
    pub data_disk: Disk,
    pub log_disk: Option<Disk>,
    pub opening: Opening,
    pub recovery_traps: VecDeque<Trap>,
    pub neighbours: Option<Neighbours<'a>>,
    pub session: Option<Session<'a>>,
}

impl Driver<'_> {
    pub fn log_dir(&self) -> &'static Path {
        Path::new(if self.log_disk.is_some() { SEPARATE_LOG_DIR } else { USUAL_LOG_DIR })
    }

    pub fn count(&self, hardship: &'static str) {
        self.faults.borrow_mut().add(hardship);
    }
}
