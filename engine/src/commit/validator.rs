//! Admitting a batch only if what it was computed from is still so.

use super::{
    conflicts::{Check, Conflict, ReadSet},
    controller::{Attempt, Condition, Outcome, Verdict, Watched, WriteController},
};
use crate::{
    base::{Direction, KeyRange, Result},
    io::{Activity, Lane, boxed},
    version::{Purpose, RangeSet, ReadPoint, ReadStates, Scan},
};
use std::sync::Arc;

const MOST_KEYS_UNDER_THE_LOCK: usize = 16;

/// A few keys are looked up among the recent writes, under the admission lock. Anything more is checked outside it,
/// up to a commit from which a watch takes over.
pub(crate) struct Validator {
    controller: Arc<WriteController>,
    read_states: Arc<ReadStates>,
}

impl Validator {
    pub fn new(controller: Arc<WriteController>, read_states: Arc<ReadStates>) -> Self {
        Self { controller, read_states }
    }

    /// Admits a batch that was computed from `reads` at `read_point`, unless they would now read differently.
    pub async fn submit(
        &self,
        attempt: &mut Attempt,
        reads: &ReadSet,
        read_point: &ReadPoint,
        lane: &Lane,
    ) -> Result<Verdict> {
        if reads.ranges.is_empty() && reads.keys.len() <= MOST_KEYS_UNDER_THE_LOCK {
            let check = Check::Unchanged { keys: reads.keys.clone(), since: read_point.pin.seq };
            let condition = Condition { check, scanned: Vec::new(), deadline: reads.deadline };
            match self.controller.submit_if(attempt, &condition).await? {
                Outcome::Decided(verdict) => return Ok(verdict),
                Outcome::Unchecked => attempt.skip_wait_queue(),
            }
        }
        boxed(|| self.submit_watched(attempt, reads, read_point, lane)).await
    }

    async fn submit_watched(
        &self,
        attempt: &mut Attempt,
        reads: &ReadSet,
        read_point: &ReadPoint,
        lane: &Lane,
    ) -> Result<Verdict> {
        let (ranges, since) = (reads.to_ranges(), read_point.pin.seq);
        let Watched { watch, after, read_state } = self.controller.watch(&ranges).await?;
        let changed = if read_state.version.flushed <= since {
            let is_changed = |range: &&KeyRange| {
                read_state.generations.iter().any(|each| each.changes_range(range, since))
            };
            let changed = ranges.ranges().iter().find(is_changed).cloned();
            drop(read_state);
            changed
        } else {
            let now = Scan::new(read_state, (after, read_point.time), Purpose::Read);
            self.first_difference(&ranges, read_point, now, lane).await?
        };
        if let Some(range) = changed {
            return Ok(Verdict::Conflict(Conflict::Changed(range)));
        }
        let condition = Condition {
            check: Check::Untouched(watch.id),
            scanned: reads.scanned().collect(),
            deadline: reads.deadline,
        };
        match self.controller.submit_if(attempt, &condition).await? {
            Outcome::Decided(verdict) => Ok(verdict),
            Outcome::Unchecked => unreachable!("a watch needs no memtables"),
        }
    }

    /// Runs do not say which commit wrote a row, so once later commits have been flushed, rows are compared.
    async fn first_difference(
        &self,
        ranges: &RangeSet,
        read_point: &ReadPoint,
        mut now: Scan,
        lane: &Lane,
    ) -> Result<Option<KeyRange>> {
        lane.note(Activity::Rereading);
        let read_state = self.read_states.read(Some(read_point))?.0.clone();
        let mut then = Scan::new(read_state, (read_point.pin.seq, read_point.time), Purpose::Read);
        for range in ranges.ranges() {
            then.seek(range.clone(), Direction::Forward);
            now.seek(range.clone(), Direction::Forward);
            if !have_same_rows(&mut then, &mut now, lane).await? {
                return Ok(Some(range.clone()));
            }
        }
        Ok(None)
    }
}

async fn have_same_rows(then: &mut Scan, now: &mut Scan, lane: &Lane) -> Result<bool> {
    loop {
        match (then.next(lane).await?, now.next(lane).await?) {
            (true, true) => {}
            (had_more, has_more) => return Ok(had_more == has_more),
        }
        let (old, new) = (then.row(), now.row());
        if old.key != new.key || old.deadline() != new.deadline() {
            return Ok(false);
        }
        // A large value may have moved to a blob file, or from one to another.
        if old != new && then.value(lane).await? != now.value(lane).await? {
            return Ok(false);
        }
    }
}
