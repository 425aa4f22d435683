//! Admitting a batch only if what it was computed from is still so.
//!
//! A few keys are looked up under the admission lock. Anything more is checked outside
//! it, up to a commit from which a watch takes over.

use super::{Admitted, Commits, State, admission::Attempt, watch::WatchId};
use crate::{
    base::{Direction, Key, KeyRange, Result, Seq, Timestamp, after},
    io::{Activity, Lane, Seniority},
    version::{Purpose, RangeSet, ReadPoint, ReadState, ReadStates, Scan},
};
use smallvec::SmallVec;
use std::{borrow::Cow, sync::Arc};

const MOST_KEYS_UNDER_THE_LOCK: usize = 16;

/// The stored keys that a transaction has read, present or not.
#[derive(Default)]
pub(crate) struct ReadSet {
    pub keys: SmallVec<[Key; 2]>,
    pub ranges: Vec<KeyRange>,
    /// When the first of the rows that it found expires, which changes it as a delete would.
    pub deadline: Option<Timestamp>,
}

impl ReadSet {
    pub fn note_deadline(&mut self, deadline: Option<Timestamp>) {
        self.deadline = self.deadline.into_iter().chain(deadline).min();
    }

    pub fn has_expired(&self, clock: &Lane) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= clock.timeline().now())
    }

    pub fn to_ranges(&self) -> RangeSet {
        let keys = self.keys.iter().map(|key| KeyRange { start: key.clone(), end: after(key) });
        keys.chain(self.ranges.iter().filter(|range| !range.is_empty()).cloned()).collect()
    }
}

pub(super) enum Condition<'a> {
    /// The memtables show that no commit after this one has changed these keys.
    Unchanged(Cow<'a, [Key]>, Seq),
    Untripped(WatchId),
}

impl Condition<'_> {
    pub fn to_owned(&self) -> Condition<'static> {
        match self {
            Self::Unchanged(keys, since) => Condition::Unchanged(keys.to_vec().into(), *since),
            Self::Untripped(watch) => Condition::Untripped(*watch),
        }
    }

    /// Whether it can be seen to hold without catching up.
    pub fn plainly_holds(&self, state: &mut State) -> bool {
        match *self {
            Self::Unchanged(ref keys, since) => {
                since == state.last || state.recent.rule_out(keys, since, state.last)
            }
            Self::Untripped(watch) => !state.watches.is_tripped(watch),
        }
    }

    /// Settles a doubt, once the memtables have caught up.
    pub fn holds(&self, read_states: &ReadStates) -> bool {
        match *self {
            Self::Unchanged(ref keys, since) => {
                let is_unchanged = |read_state: &ReadState, key| {
                    !read_state.generations.iter().any(|each| each.changes_key(key, since))
                };
                read_states.current().is_ok_and(|read_state| {
                    read_state.version.flushed <= since
                        && keys.iter().all(|key| is_unchanged(&read_state, key))
                })
            }
            Self::Untripped(_) => false,
        }
    }
}

impl Commits {
    /// Holds all that has been admitted, durable or not. Nothing read at it may reach the caller until it is.
    pub async fn head(&self) -> Result<ReadPoint> {
        self.read_states.check_process()?;
        self.caught_up(|state| {
            state
                .stopped
                .clone()
                .map_or_else(|| Ok(self.read_states.read_point(Some(state.last), &self.caller)), Err)
        })
        .await
    }

    /// Admits a batch that was computed from `reads` at `instant`, unless they would now read differently.
    pub async fn submit_if_unchanged(
        &self,
        mut attempt: Attempt,
        (reads, read_point): (&ReadSet, &ReadPoint),
        lane: &Lane,
    ) -> Result<Option<Admitted>> {
        self.read_states.check_process()?;
        let since = read_point.pin.seq;
        attempt.deadline = reads.deadline;
        if reads.ranges.is_empty() && reads.keys.len() <= MOST_KEYS_UNDER_THE_LOCK {
            let unchanged = Condition::Unchanged(Cow::Borrowed(&reads.keys), since);
            let admitted = self.admit(&mut attempt, Some(&unchanged)).await?;
            if admitted.is_some() || self.read_states.current()?.version.flushed <= since {
                return Ok(admitted);
            }
            attempt.seniority = Seniority::Returning;
        }
        let ranges = reads.to_ranges();
        let watching = self.caught_up(|state| {
            (
                self.watch(state, ranges.clone(), None),
                self.read_states.current().map(|read_state| read_state.clone()),
                state.last,
            )
        });
        let (watch, read_state, last) = watching.await;
        let read_state = read_state?;
        let has_changed = if read_state.version.flushed <= since {
            let changes = |range| read_state.generations.iter().any(|each| each.changes_range(range, since));
            ranges.ranges().iter().any(changes)
        } else {
            Box::pin(self.reads_differently(&ranges, read_point, (read_state.clone(), last), lane)).await?
        };
        drop(read_state);
        if has_changed {
            Ok(None)
        } else {
            self.admit(&mut attempt, Some(&Condition::Untripped(watch.id))).await
        }
    }

    /// Runs do not say which commit wrote a row, so once later commits have been flushed, rows are compared.
    async fn reads_differently(
        &self,
        ranges: &RangeSet,
        read_point: &ReadPoint,
        (read_state, last): (Arc<ReadState>, Seq),
        lane: &Lane,
    ) -> Result<bool> {
        lane.note(Activity::Rereading);
        let mut then = Scan::new(
            self.read_states.read(Some(read_point))?.0.clone(),
            (read_point.pin.seq, read_point.time),
            Purpose::Read,
        );
        let mut now = Scan::new(read_state, (last, read_point.time), Purpose::Read);
        for range in ranges.ranges() {
            then.seek(range.clone(), Direction::Forward);
            now.seek(range.clone(), Direction::Forward);
            loop {
                match (then.next(lane).await?, now.next(lane).await?) {
                    (false, false) => break,
                    (true, true) if then.row() == now.row() => {}
                    (true, true)
                        if (then.row().key, then.row().deadline())
                            == (now.row().key, now.row().deadline())
                            && then.value(lane).await? == now.value(lane).await? => {}
                    _ => return Ok(true),
                }
            }
        }
        Ok(false)
    }
}
