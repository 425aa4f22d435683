//! Admitting a batch only if what it was computed from is still so.
//!
//! A few keys are looked up under the admission lock. Anything more is checked outside
//! it, up to a commit from which a watch takes over.

use super::{Admitted, Commits, State, admission::Attempt, watch::WatchId};
use crate::{
    base::{Direction, Key, KeyRange, Result, Seq, Timestamp, after},
    io::{Activity, Lane, Seniority},
    tree::{Instant, Purpose, RangeSet, Scan, View, Views},
};
use smallvec::SmallVec;
use std::{borrow::Cow, sync::Arc};

const MOST_KEYS_UNDER_THE_LOCK: usize = 16;

/// The stored keys that a transaction has read, present or not.
#[derive(Default)]
pub(crate) struct Reads {
    pub keys: SmallVec<[Key; 2]>,
    pub ranges: Vec<KeyRange>,
    /// When the first of the rows that it found expires, which changes it as a delete would.
    pub deadline: Option<Timestamp>,
}

impl Reads {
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
    pub fn holds(&self, views: &Views) -> bool {
        match *self {
            Self::Unchanged(ref keys, since) => {
                let is_unchanged =
                    |view: &View, key| !view.generations.iter().any(|each| each.changes_key(key, since));
                views.current().is_ok_and(|view| {
                    view.tree.flushed <= since && keys.iter().all(|key| is_unchanged(&view, key))
                })
            }
            Self::Untripped(_) => false,
        }
    }
}

impl Commits {
    /// Holds all that has been admitted, durable or not. Nothing read at it may reach the caller until it is.
    pub async fn head(&self) -> Result<Instant> {
        self.views.check_process()?;
        self.caught_up(|state| {
            state.stopped.clone().map_or_else(|| Ok(self.views.instant(Some(state.last), &self.caller)), Err)
        })
        .await
    }

    /// Admits a batch that was computed from `reads` at `instant`, unless they would now read differently.
    pub async fn submit_if_unchanged(
        &self,
        mut attempt: Attempt,
        (reads, instant): (&Reads, &Instant),
        lane: &Lane,
    ) -> Result<Option<Admitted>> {
        self.views.check_process()?;
        let since = instant.moment.seq;
        attempt.deadline = reads.deadline;
        if reads.ranges.is_empty() && reads.keys.len() <= MOST_KEYS_UNDER_THE_LOCK {
            let unchanged = Condition::Unchanged(Cow::Borrowed(&reads.keys), since);
            let admitted = self.admit(&mut attempt, Some(&unchanged)).await?;
            if admitted.is_some() || self.views.current()?.tree.flushed <= since {
                return Ok(admitted);
            }
            attempt.seniority = Seniority::Returning;
        }
        let ranges = reads.to_ranges();
        let watching = self.caught_up(|state| {
            (
                self.watch(state, ranges.clone(), None),
                self.views.current().map(|view| view.clone()),
                state.last,
            )
        });
        let (watch, view, last) = watching.await;
        let view = view?;
        let has_changed = if view.tree.flushed <= since {
            let changes = |range| view.generations.iter().any(|each| each.changes_range(range, since));
            ranges.ranges().iter().any(changes)
        } else {
            Box::pin(self.reads_differently(&ranges, instant, (view.clone(), last), lane)).await?
        };
        drop(view);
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
        instant: &Instant,
        (view, last): (Arc<View>, Seq),
        lane: &Lane,
    ) -> Result<bool> {
        lane.note(Activity::Rereading);
        let mut then = Scan::new(
            self.views.read(Some(instant))?.0.clone(),
            (instant.moment.seq, instant.time),
            Purpose::Read,
        );
        let mut now = Scan::new(view, (last, instant.time), Purpose::Read);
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
