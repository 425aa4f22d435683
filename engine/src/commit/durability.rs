//! Waiting for commits that were admitted earlier.

use super::{Admitted, Commits, WriteMode, outcome_unknown};
use crate::{
    base::{Result, Seq},
    format::frame::Position,
};

impl Commits {
    /// Joins the waiters of a commit that has been admitted, so that it is written without delay.
    pub fn hasten(&self, seq: Seq, mode: WriteMode) -> Result<Admitted> {
        self.read_states.check_process()?;
        let settled = || Ok(Admitted { seq, latch: self.settled.clone() });
        if seq <= self.read_states.durable() {
            return settled();
        }
        let mut state = self.state.lock();
        if seq <= self.read_states.durable() {
            return settled();
        } else if let Some(failure) = &state.failure {
            return Err(outcome_unknown(failure));
        } else if let Some(flight) = state.flights.iter().find(|flight| seq <= flight.group.last()) {
            return Ok(Admitted { seq, latch: flight.group.latch.clone() });
        }
        let group = state.groups.iter_mut().find(|group| seq <= group.last()).expect("it has been admitted");
        group.add_waiter();
        let latch = group.latch.clone();
        self.stop_on_panic(|| {
            self.dispatch(state, mode);
            Ok(Admitted { seq, latch })
        })
    }

    /// Waits for a commit that need not have been admitted yet, unless it never can be.
    pub async fn wait_until_durable(&self, seq: Seq) -> Result<()> {
        self.read_states.check_process()?;
        self.wait_for(|state| match (&state.failure, &state.stopped) {
            _ if seq <= self.read_states.durable() => Some(Ok(())),
            (_, Some(stopped)) if seq > state.last => Some(Err(stopped.clone())),
            (failure, _) => failure.clone().map(Err),
        })
        .await
    }

    /// Waits until this opening has written to the log, and a commit after `seq` is durable.
    pub async fn wait_until_logged(&self, seq: Seq) -> Result<()> {
        self.wait_for(|state| match &state.stopped {
            Some(stopped) => Some(Err(stopped.clone())),
            None => (state.log_end.is_some() && seq < self.read_states.durable()).then_some(Ok(())),
        })
        .await
    }

    /// Where the durable commits end, if this opening has written any.
    pub fn log_end(&self) -> Option<Position> {
        self.state.lock().log_end
    }
}
