//! Trying a read-then-write again until it commits.

use super::stopwatch::Stopwatch;
use crate::{
    base::{KeyRange, Result, Seq, TableId},
    commit::{Admitted, Attempt, Conflict, Contender, EncodedBatch, ReadSet, Verdict, WriteMode},
    db::{Batch, Db},
    io::{Activity, Lane, boxed},
    version::{RangeSet, ReadPoint},
};
use std::time::Duration;

/// A quick transaction wins by chance well before it has lost this often, which costs the others less than a lease.
const MOST_LOSSES: u32 = 8;
/// One whose runs have wasted this much time stops after fewer losses, or as soon as it meets a lease.
const COSTLY_WASTE: Duration = Duration::from_micros(100);
const MOST_COSTLY_LOSSES: u32 = 3;
/// After this many leases that did not cover what the next try depended on, it asks for more.
const MOST_MISSES: u32 = 3;
/// A lease lasts for twice the last try, and a margin that doubles each time.
const FIRST_MARGIN: Duration = Duration::from_micros(500);
const MOST_DOUBLINGS: u32 = 10;

/// What the first try reads. Every later one sees all that has been admitted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ReadView {
    /// Only what any reader would.
    Visible,
    /// Even commits that are not yet durable. Building on them lets tries on one key share a sync.
    Admitted,
}

/// What one try would write, what that depends on, and what the caller is told if it commits.
pub(super) struct Try<T> {
    pub batch: Batch,
    pub reads: ReadSet,
    pub outcome: T,
}

/// What a call's lost tries have cost.
#[derive(Clone, Copy, Debug, Default)]
struct Losses {
    count: u32,
    /// How long the bodies ran for, in all and at most.
    total: Duration,
    longest: Duration,
}

impl Losses {
    fn add(&mut self, body_time: Duration) {
        self.count += 1;
        self.total += body_time;
        self.longest = self.longest.max(body_time);
    }

    /// The longest of several runs is taken to be like the others, since its thread may have been preempted.
    fn waste(self) -> Duration {
        match self.count {
            0 | 1 => self.total,
            count => (self.total - self.longest) / (count - 1) * count,
        }
    }

    /// Whether to queue for a lease instead of trying again at once.
    fn call_for_lease(self, are_keys_leased: impl FnOnce() -> bool) -> bool {
        let is_costly = self.waste() >= COSTLY_WASTE;
        self.count >= MOST_LOSSES || (is_costly && (self.count >= MOST_COSTLY_LOSSES || are_keys_leased()))
    }
}

/// The leases that a call has had, and what the next must cover.
#[derive(Default)]
struct LeaseHistory {
    taken: u32,
    keys: RangeSet,
    /// How often it has lost on keys that its lease did not cover, and to a row that expired.
    misses: u32,
    expiries: u32,
}

impl LeaseHistory {
    fn covers_everything(&self) -> bool {
        self.expiries > MOST_MISSES
    }

    /// `conflict` is `None` if the try had to give way to an older lease.
    fn note_loss(&mut self, conflict: Option<&Conflict>, reads: &ReadSet) {
        match conflict {
            Some(Conflict::Expired) => self.expiries += 1,
            Some(Conflict::Changed(range)) if self.taken > 0 => {
                let is_covered = self.keys.overlapping(range).first().is_some_and(|keys| keys.covers(range));
                self.misses += u32::from(!is_covered);
            }
            _ => {}
        }
        let read = reads.to_ranges();
        self.keys = if self.covers_everything() {
            RangeSet::all()
        } else if self.misses >= MOST_MISSES {
            // It reads other keys each time, so it takes every table that it has been seen to read.
            let tables =
                read.ranges().iter().filter_map(|range| TableId::of(&range.start)).map(TableId::range);
            tables.chain(self.keys.ranges().iter().cloned()).collect()
        } else {
            read
        };
    }
}

pub(super) struct RetryLoop<'a> {
    db: &'a Db,
    mode: WriteMode,
    losses: Losses,
    /// From the first time that it has to wait.
    contender: Option<Contender<'a>>,
    leases: Option<Box<LeaseHistory>>,
}

/// How one try ended.
struct Tried<T> {
    verdict: Verdict,
    /// Empty if it was admitted.
    batch: EncodedBatch,
    reads: ReadSet,
    outcome: T,
    /// Neither counts the time for which the future was parked, or the batch waited for room.
    body_time: Duration,
    try_time: Duration,
}

impl<'a> RetryLoop<'a> {
    pub fn new(db: &'a Db, mode: WriteMode) -> Self {
        Self { db, mode, losses: Losses::default(), contender: None, leases: None }
    }

    /// Makes tries until one commits, and returns its outcome with the commit that must be durable before
    /// that is told.
    pub async fn run<T, F: Future<Output = Result<Try<T>>>>(
        mut self,
        first_view: ReadView,
        lane: &Lane,
        mut body: impl FnMut(ReadPoint) -> F,
    ) -> Result<(Admitted, T)> {
        let mut view = first_view;
        // The engine's own bodies are short, so their first try is not worth timing.
        let mut stopwatch = if view == ReadView::Visible { Stopwatch::start(lane) } else { Stopwatch::Off };
        loop {
            let tried = stopwatch.run(self.try_once(view, &stopwatch, lane, &mut body)).await?;
            let Tried { verdict, batch, reads, outcome, body_time, try_time } = tried;
            if let Verdict::Admitted(admitted) = verdict {
                return Ok((admitted, outcome));
            }
            drop(outcome);
            lane.note(Activity::Conflict);
            self.losses.add(body_time);
            self.wait_to_retry(verdict, batch, &reads, try_time).await?;
            view = ReadView::Admitted;
            stopwatch = Stopwatch::start(lane);
        }
    }

    /// Makes the one try of a transaction whose caller deals with conflicts. Unless it has lost, returns the commit
    /// to wait for.
    pub async fn commit_once(
        mut self,
        read_point: &ReadPoint,
        batch: Batch,
        mut reads: ReadSet,
        lane: &Lane,
    ) -> Result<Option<Admitted>> {
        let engine = self.db.engine();
        if batch.is_empty() {
            return wait_for(self.db, read_point.pin.seq, self.mode).map(Some);
        }
        let mut attempt = self.prepare(read_point, batch, &mut reads, lane).await?;
        loop {
            match engine.validator.submit(&mut attempt, &reads, read_point, lane).await? {
                Verdict::Admitted(admitted) => return Ok(Some(admitted)),
                Verdict::Conflict(_) => {
                    engine.caller.note(Activity::Conflict);
                    return Ok(None);
                }
                Verdict::Blocked(blocker) => {
                    attempt.contend_as(self.contender());
                    self.contender().wait_for(&blocker).await?;
                }
            }
        }
    }

    async fn try_once<T, F: Future<Output = Result<Try<T>>>>(
        &mut self,
        view: ReadView,
        stopwatch: &Stopwatch<'_>,
        lane: &Lane,
        body: &mut impl FnMut(ReadPoint) -> F,
    ) -> Result<Tried<T>> {
        let engine = self.db.engine();
        let read_point = match view {
            ReadView::Visible => engine.read_states.read_point(None, &engine.caller),
            ReadView::Admitted => engine.controller.read_point_at_head().await?,
        };
        let before_body = stopwatch.elapsed();
        let Try { batch, mut reads, outcome } = body(read_point.clone()).await?;
        let body_time = stopwatch.elapsed().saturating_sub(before_body);
        let (verdict, batch, try_time) = if batch.is_empty() {
            // Any lease ends first, since waiting may write the log.
            self.contender = None;
            (
                Verdict::Admitted(wait_for(self.db, read_point.pin.seq, self.mode)?),
                EncodedBatch::default(),
                body_time,
            )
        } else {
            let mut attempt = self.prepare(&read_point, batch, &mut reads, lane).await?;
            let verdict = engine.validator.submit(&mut attempt, &reads, &read_point, lane).await?;
            let try_time = stopwatch.elapsed().saturating_sub(attempt.stalled()).max(body_time);
            (verdict, attempt.into_batch(), try_time)
        };
        Ok(Tried { verdict, batch, reads, outcome, body_time, try_time })
    }

    /// Adds to `reads` the rows that the batch replaces in tables with a history.
    async fn prepare(
        &self,
        read_point: &ReadPoint,
        batch: Batch,
        reads: &mut ReadSet,
        lane: &Lane,
    ) -> Result<Attempt> {
        let encoded = if batch.audited().is_empty() {
            batch.into_encoded(self.db)?
        } else {
            boxed(|| batch.into_audited(self.db, read_point, reads, lane)).await?
        };
        // A lease's holder that wrote the log itself would keep the others waiting for a whole sync.
        let would_block_others = self.leases.is_some() && self.mode == WriteMode::Blocking;
        let mut attempt =
            Attempt::new(encoded, if would_block_others { WriteMode::NonBlocking } else { self.mode });
        if let Some(contender) = &self.contender {
            attempt.contend_as(contender);
        }
        if self.leases.as_ref().is_some_and(|leases| leases.covers_everything()) {
            attempt.note_lease_on_everything();
        }
        if self.losses.count > 0 {
            attempt.skip_wait_queue();
        }
        Ok(attempt)
    }

    async fn wait_to_retry(
        &mut self,
        verdict: Verdict,
        batch: EncodedBatch,
        reads: &ReadSet,
        try_time: Duration,
    ) -> Result<()> {
        let engine = self.db.engine();
        let (contested, conflict, blocker) = match &verdict {
            Verdict::Conflict(conflict @ Conflict::Changed(range)) => (range.clone(), Some(conflict), None),
            Verdict::Conflict(conflict @ Conflict::Expired) => (first_read(reads), Some(conflict), None),
            Verdict::Blocked(blocker) => (blocker.contested.clone(), None, Some(blocker)),
            Verdict::Admitted(_) => unreachable!("the try was lost"),
        };
        let are_keys_leased = || blocker.is_some() || engine.gate.contenders.is_leased(&contested);
        if self.leases.is_none() && !self.losses.call_for_lease(are_keys_leased) {
            return match blocker {
                Some(blocker) => self.contender().wait_for(blocker).await,
                None => Ok(()),
            };
        }
        let leases = self.leases.get_or_insert_with(|| {
            engine.caller.note(Activity::Precedence);
            Box::default()
        });
        leases.note_loss(conflict, reads);
        // The oldest ticket gives way to nobody, so it wins once it is given long enough.
        let length = 2 * try_time + FIRST_MARGIN * (1 << leases.taken.min(MOST_DOUBLINGS));
        leases.taken += 1;
        let keys = leases.keys.clone();
        self.contender().take_lease(&contested, &batch, &keys, length).await
    }

    fn contender(&mut self) -> &mut Contender<'a> {
        self.contender.get_or_insert_with(|| self.db.engine().gate.contenders.join())
    }
}

fn first_read(reads: &ReadSet) -> KeyRange {
    reads.to_ranges().ranges().first().cloned().unwrap_or_else(KeyRange::all)
}

/// The commit to wait for, so that all that was read up to `seq` is durable.
pub(super) fn wait_for(db: &Db, seq: Seq, mode: WriteMode) -> Result<Admitted> {
    db.engine().read_states.check_open()?;
    db.engine().pipeline.request_sync(seq, mode)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quick_transaction_tries_again_at_once_and_a_costly_one_queues() {
        // The microseconds of each lost run, whether the keys are leased, and whether it queues.
        let cases: [(&[u64], bool, bool); 8] = [
            (&[2], false, false),
            (&[14; 7], true, false),
            (&[0; 8], false, true),
            (&[9000; 2], false, false),
            (&[34; 3], false, true),
            (&[100], true, true),
            (&[2, 9000, 2], true, false),
            (&[0, 9000, 9000], false, true),
        ];
        for (runs, is_leased, queues) in cases {
            let mut losses = Losses::default();
            runs.iter().for_each(|&micros| losses.add(Duration::from_micros(micros)));
            assert_eq!(losses.call_for_lease(|| is_leased), queues, "{runs:?}, leased: {is_leased}");
        }
    }
}
