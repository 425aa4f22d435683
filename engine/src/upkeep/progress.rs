//! Recording, outside the log, how far it has been written and what the clock has done.
//!
//! Without this, a log whose end has been wiped would pass for one that a crash had cut short.

use super::Upkeep;
use crate::{
    base::Result,
    format::{DatabaseId, Locate, document::Document, names::DURABLE, progress::Progress},
    io::{File, Lane, Location, Mode},
    memory::BLOCK,
};
use futures_util::future::{Either, select};
use std::{future::pending, pin::pin, time::Duration};

/// The record is at most this far behind the log, and the time that it takes to write.
const INTERVAL: Duration = Duration::from_millis(200);
/// How often the clock is read while a step may yet be corrected.
const CLOCK_WATCH: Duration = Duration::from_secs(10);

/// The writer of a database's `DURABLE` file.
pub(crate) struct ProgressFile {
    location: Location,
    database: DatabaseId,
    state: State,
    /// It was found at opening, or has been written since.
    may_exist: bool,
}

enum State {
    Unwritten,
    Open { file: File, next_slot: usize },
    Closed,
}

impl ProgressFile {
    pub fn new(dir: &Location, database: DatabaseId, was_found: bool) -> Self {
        Self { location: dir.join(DURABLE), database, state: State::Unwritten, may_exist: was_found }
    }

    /// What an opening that was never closed has left. One of another database says nothing of this one.
    pub async fn read(lane: &Lane, dir: &Location, database: DatabaseId) -> Result<Option<Progress>> {
        let file = dir.join(DURABLE);
        let Some(bytes) = lane.read_file(&file).await? else { return Ok(None) };
        let progress = Progress::latest(&bytes, file.path())?.at(file.path(), 0)?;
        Ok(Some(progress).filter(|progress| progress.database == database))
    }

    async fn write(&mut self, lane: &Lane, progress: &Progress) -> Result<()> {
        let mut slot = progress.encode();
        slot.resize(BLOCK, 0);
        match &mut self.state {
            State::Unwritten => {
                self.may_exist = true;
                let temp = self.location.with_extension("new");
                lane.replace(&temp, &self.location, &slot.repeat(Progress::SLOTS), 0).await?;
                let file = lane.open(&self.location, Mode::WriteThrough).await?;
                self.state = State::Open { file, next_slot: 0 };
            }
            State::Open { file, next_slot } => {
                let mut buffer = lane.buffer(BLOCK)?;
                buffer.copy_from_slice(&slot);
                lane.write(file, (*next_slot * BLOCK) as u64, buffer).await?;
                *next_slot = (*next_slot + 1) % Progress::SLOTS;
            }
            State::Closed => {}
        }
        Ok(())
    }

    /// Returns the file, for deleting once the manifest says all that it does.
    pub(super) fn close(&mut self) -> Option<Location> {
        self.state = State::Closed;
        self.may_exist.then(|| self.location.clone())
    }
}

impl Upkeep {
    /// Reads the clock while a step may yet be corrected, since a correction that is noticed late passes for
    /// a step of its own. Ends when there is one to record.
    async fn wait_for_correction(&self) {
        let (lane, timeline) = (self.lane(), self.lane().timeline());
        // A database that has not been written to must stay as it is.
        while timeline.has_dispute() && matches!(self.progress.lock().await.state, State::Open { .. }) {
            lane.sleep_until(lane.now() + CLOCK_WATCH).await;
            timeline.observe();
            if timeline.has_unrecorded_step() {
                return;
            }
        }
        pending().await
    }

    /// A task: records progress while commits are made, and at once when a writer waits for a step of the clock.
    pub async fn run_recorder(&self) {
        let (lane, commits) = (self.lane(), &self.commits);
        let mut recorded = self.read_states.durable();
        loop {
            let due = async {
                commits.wait_until_logged(recorded).await?;
                lane.sleep_until(lane.now() + INTERVAL).await;
                Result::<()>::Ok(())
            };
            let step = async {
                select(commits.clock_bell.rung(), pin!(self.wait_for_correction())).await;
            };
            if let Either::Left((Err(_), _)) = select(pin!(due), pin!(step)).await {
                return;
            }
            let file = &mut *self.progress.lock().await;
            let (durable, clock) = (self.read_states.durable(), lane.timeline().state());
            let progress = Progress { database: file.database, durable, clock: clock.record.clone() };
            if commits.check_health().is_err() {
                return;
            }
            let outcome = self.note_outcome(file.write(lane, &progress).await);
            if outcome.is_ok() {
                lane.timeline().note_recorded(&clock);
            }
            // After a shortage, the next commit brings the next try.
            recorded = durable;
            commits.note_clock_recorded(outcome);
        }
    }
}
