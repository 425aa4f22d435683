//! Trying a read-then-write again until it commits.

use super::parking::ParkingMeter;
use crate::{
    base::{Result, Seq},
    commit::{Admitted, Attempt, ReadSet, Ticket, Watch, WriteMode},
    db::{Batch, Db},
    io::{Activity, Lane, Seniority, Time},
    version::{RangeSet, ReadPoint},
};
use std::{sync::Arc, time::Duration};

/// After losing this often and for this long, a transaction makes writers of the keys that it read wait.
/// A quick one wins by chance well before that, which costs the others less.
const PATIENT_LOSSES: u32 = 3;
const PATIENCE: Duration = Duration::from_millis(2);
/// After this many claims that did not cover what the next try depended on, it makes all writers wait.
const MOST_MISSES: u32 = 3;
const SHORTEST_PRECEDENCE: Duration = Duration::from_micros(500);

/// What a try reads. Every try after the first sees all that has been admitted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sight {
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

pub(super) struct Contest<'a> {
    db: &'a Db,
    mode: WriteMode,
    losses: u32,
    first_lost: Option<Time>,
    last_lost: Time,
    /// Runs the async tries whose length sets that of a claim. Others must not wait out the time for which one is parked.
    meter: Option<Arc<ParkingMeter>>,
    /// How often it has asked for precedence.
    claims: u32,
    claimed: RangeSet,
    misses: u32,
    ticket: Ticket,
    precedence: Option<Watch<'a>>,
}

impl<'a> Contest<'a> {
    pub fn new(db: &'a Db, mode: WriteMode) -> Self {
        Self {
            db,
            mode,
            losses: 0,
            first_lost: None,
            last_lost: Time::ZERO,
            meter: None,
            claims: 0,
            claimed: RangeSet::default(),
            misses: 0,
            ticket: Ticket::NONE,
            precedence: None,
        }
    }

    /// Makes tries until one commits, and returns its outcome with the commit that must be durable before
    /// that is told.
    pub async fn run<T, F: Future<Output = Result<Try<T>>>>(
        mut self,
        first_sight: Sight,
        lane: &Lane,
        mut attempt: impl FnMut(ReadPoint) -> F,
    ) -> Result<(Admitted, T)> {
        let engine = self.db.engine();
        loop {
            let meter = self.meter.clone();
            let one_try = async {
                let read_point = if first_sight == Sight::Visible && self.losses == 0 {
                    engine.read_states.read_point(None, &engine.caller)
                } else {
                    engine.commits.head().await?
                };
                let Try { batch, reads, outcome } = attempt(read_point.clone()).await?;
                let admitted = self.finish(&read_point, (batch, reads), lane).await?;
                Result::<_>::Ok(admitted.map(|admitted| (admitted, outcome)))
            };
            let won = match meter {
                Some(meter) => Box::pin(meter.run(one_try)).await?,
                None => one_try.await?,
            };
            if let Some(won) = won {
                return Ok(won);
            }
        }
    }

    /// Ends a try. Unless it has lost, returns the commit to wait for: its own, or the last that it saw.
    pub async fn finish(
        &mut self,
        read_point: &ReadPoint,
        (batch, mut reads): (Batch, ReadSet),
        lane: &Lane,
    ) -> Result<Option<Admitted>> {
        let commits = &self.db.engine().commits;
        // Writing the log itself would keep the others waiting for a whole sync.
        let mode = if self.precedence.is_some() && self.mode == WriteMode::Blocking {
            WriteMode::NonBlocking
        } else {
            self.mode
        };
        if batch.is_empty() {
            self.precedence = None;
            return self.wait_for(read_point.pin.seq).map(Some);
        }
        // The clock cannot be made to wait, but now no other writer can act on what has expired.
        reads.deadline = reads.deadline.filter(|_| !self.holds_everything());
        let encoded = if batch.audited().is_empty() {
            batch.into_encoded(self.db)?
        } else {
            Box::pin(batch.into_audited(self.db, read_point, &mut reads, lane)).await?
        };
        let mut attempt = Attempt::new(encoded, mode, self.ticket);
        // Otherwise it would wait out the whole line again, only to find that what it read had changed again.
        if self.losses > 0 {
            attempt.seniority = Seniority::Returning;
        }
        let admitted = commits.submit_if_unchanged(attempt, (&reads, read_point), lane).await?;
        match admitted {
            Some(_) => self.precedence = None,
            None => self.lose(&reads),
        }
        Ok(admitted)
    }

    pub fn wait_for(&self, seq: Seq) -> Result<Admitted> {
        self.db.engine().read_states.check_open()?;
        self.db.engine().commits.hasten(seq, self.mode)
    }

    fn holds_everything(&self) -> bool {
        self.misses > MOST_MISSES
    }

    fn lose(&mut self, reads: &ReadSet) {
        let (commits, clock) = (&self.db.engine().commits, &self.db.engine().caller);
        clock.note(Activity::Conflict);
        self.losses += 1;
        let now = clock.now();
        let parked = self.meter.as_ref().map(|meter| meter.take()).unwrap_or_default();
        let last_try = (now - std::mem::replace(&mut self.last_lost, now)).saturating_sub(parked);
        if self.mode != WriteMode::Blocking && self.losses + 1 == PATIENT_LOSSES {
            self.meter = Some(ParkingMeter::new(clock));
        }
        if now - *self.first_lost.get_or_insert(now) < PATIENCE || self.losses < PATIENT_LOSSES {
            return;
        }
        if self.claims == 0 {
            clock.note(Activity::Precedence);
            self.ticket = commits.take_ticket();
        }
        // The oldest ticket gives way to nobody, so it wins once it is given long enough.
        let until = now + 2 * last_try + SHORTEST_PRECEDENCE * (1 << self.claims.min(10));
        let keys = reads.to_ranges();
        self.misses += u32::from(!self.claimed.covers(&keys) || reads.has_expired(clock));
        self.claimed = if self.holds_everything() { RangeSet::all() } else { keys };
        self.precedence = Some(commits.hold_keys(self.claimed.clone(), self.ticket, until));
        self.claims += 1;
    }
}
