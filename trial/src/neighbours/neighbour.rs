//! One neighbour, as its caller and the driver both see it, and which errors and delays it may have.

use super::model::Model;
use crate::{
    plan::NeighbourCall,
    violation::{Guarantee, Verdict, Violation, ensure},
};
use ringwood::{Db, Error, ErrorKind, Table, sim::hooks::Surroundings};
use std::{collections::VecDeque, time::Duration};

pub(super) const STUCK_DISK: &str = "neighbour's disk stuck";
pub(super) const FULL_DISK: &str = "neighbour's disk full";
pub(super) const PANIC: &str = "neighbour's panic";
/// What a report calls the neighbours' hardships.
pub(crate) const TROUBLES: [&str; 3] = [STUCK_DISK, FULL_DISK, PANIC];

/// As for the main database's calls.
const LONGEST_CALL: Duration = Duration::from_secs(20);

pub(super) struct Neighbour {
    pub dir: String,
    pub disk: usize,
    pub model: Model,
    pub handles: Option<(Db, Table)>,
    pub calls: VecDeque<NeighbourCall>,
    pub has_caller: bool,
    /// When the call that is under way began, or its disk was last freed.
    pub waiting_since: Option<Duration>,
    pub is_stuck: bool,
    pub is_beside_stuck_disk: bool,
    pub excuses: Excuses,
    /// What the caller has found, checked and suffered since the driver last looked.
    pub violation: Option<Violation>,
    pub checks: Vec<&'static str>,
    pub troubles: Vec<&'static str>,
    pub surroundings: Surroundings,
}

/// What has befallen one opening.
#[derive(Default)]
pub(super) struct Excuses {
    pub crashes_before: u64,
    pub was_full: bool,
    pub has_panicked: bool,
}

impl Neighbour {
    pub fn new(dir: String, disk: usize, surroundings: Surroundings) -> Self {
        Self {
            dir,
            disk,
            model: Model::default(),
            handles: None,
            calls: VecDeque::new(),
            has_caller: false,
            waiting_since: None,
            is_stuck: false,
            is_beside_stuck_disk: false,
            excuses: Excuses::default(),
            violation: None,
            checks: Vec::new(),
            troubles: Vec::new(),
            surroundings,
        }
    }

    pub fn is_dead(&self) -> bool {
        self.surroundings.crashes() != self.excuses.crashes_before
    }

    /// Every error needs a cause in this database or on its disk.
    pub fn excuse(&mut self, error: &Error) -> Verdict {
        use ErrorKind::{Closed, Io, NoSpace, OutcomeUnknown, ReadOnly};
        let check = match error.kind() {
            NoSpace if self.excuses.was_full => "neighbours: errors of a full disk",
            Io | OutcomeUnknown | ReadOnly | Closed if self.excuses.has_panicked => {
                "neighbours: errors after a panic"
            }
            Io | OutcomeUnknown | ReadOnly if self.is_dead() => "neighbours: errors after a crash",
            _ => {
                return Err(Guarantee::Independence.broken(format!("a call failed without cause: {error:?}")));
            }
        };
        self.checks.push(check);
        Ok(())
    }

    pub fn check_wait(&self) -> Verdict {
        let Some(since) = self.waiting_since.filter(|_| !self.is_stuck) else { return Ok(()) };
        let waited = self.surroundings.elapsed() - since;
        ensure!(waited <= LONGEST_CALL, Guarantee::Independence, "a call has waited for {waited:?}");
        Ok(())
    }

    /// Says in a violation which database it is of.
    pub fn blame(&self, verdict: Verdict) -> Verdict {
        verdict.map_err(|violation| violation.within(&self.dir))
    }
}
