//! Trying a read-then-write again until it commits.

use crate::{
    base::{Result, Seq},
    commit::{Admitted, Manner, Reads, Ticket, Watch},
    db::{Batch, Db, Snapshot},
    io::{Activity, Lane, Time},
    tree::RangeSet,
};
use std::time::Duration;

/// After losing this often and for this long, a transaction makes writers of the keys that it read wait.
/// A quick one wins by chance well before that, which costs the others less.
const PATIENT_LOSSES: u32 = 3;
const PATIENCE: Duration = Duration::from_millis(2);
/// After this many claims that did not cover what the next try depended on, it makes all writers wait.
const MOST_MISSES: u32 = 3;
const SHORTEST_PRECEDENCE: Duration = Duration::from_micros(500);

pub(in crate::db) struct Contest<'a> {
    db: &'a Db,
    manner: Manner,
    losses: u32,
    first_lost: Option<Time>,
    last_lost: Time,
    /// How often it has asked for precedence.
    claims: u32,
    claimed: RangeSet,
    misses: u32,
    ticket: Ticket,
    precedence: Option<Watch<'a>>,
}

impl<'a> Contest<'a> {
    pub fn new(db: &'a Db, manner: Manner) -> Self {
        Self {
            db,
            manner,
            losses: 0,
            first_lost: None,
            last_lost: Time::ZERO,
            claims: 0,
            claimed: RangeSet::default(),
            misses: 0,
            ticket: Ticket::NONE,
            precedence: None,
        }
    }

    /// What the next try reads. The first sees only what any reader would.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        if self.losses == 0 { Ok(self.db.snapshot()) } else { self.head().await }
    }

    /// All that has been admitted. Building on that lets tries on one key share a sync.
    pub async fn head(&self) -> Result<Snapshot> {
        Ok(Snapshot { instant: self.db.engine().commits.head().await?, db: self.db.clone() })
    }

    /// Ends a try. Unless it has lost, returns the commit to wait for: its own, or the last that it saw.
    pub async fn finish(
        &mut self,
        snapshot: &Snapshot,
        (batch, mut reads): (Batch, Reads),
        lane: &Lane,
    ) -> Result<Option<Admitted>> {
        let commits = &self.db.engine().commits;
        // Writing the log itself would keep the others waiting for a whole sync.
        let manner = if self.precedence.is_some() && self.manner == Manner::Lead {
            Manner::Submit
        } else {
            self.manner
        };
        if batch.is_empty() {
            self.precedence = None;
            return self.wait_for(snapshot.seq()).map(Some);
        }
        // The clock cannot be made to wait, but now no other writer can act on what has expired.
        reads.deadline = reads.deadline.filter(|_| !self.holds_everything());
        let draft = if batch.audited().is_empty() {
            batch.into_draft(self.db)?
        } else {
            Box::pin(batch.into_audited_draft(snapshot, &mut reads, lane)).await?
        };
        let admitted = commits
            .submit_if_unchanged((draft, manner, self.ticket), (&reads, &snapshot.instant), lane)
            .await?;
        match admitted {
            Some(_) => self.precedence = None,
            None => self.lose(&reads),
        }
        Ok(admitted)
    }

    pub fn wait_for(&self, seq: Seq) -> Result<Admitted> {
        self.db.engine().views.check_open()?;
        self.db.engine().commits.hasten(seq, self.manner)
    }

    fn holds_everything(&self) -> bool {
        self.misses > MOST_MISSES
    }

    fn lose(&mut self, reads: &Reads) {
        let (commits, clock) = (&self.db.engine().commits, &self.db.engine().caller);
        clock.note(Activity::Conflict);
        self.losses += 1;
        let now = clock.now();
        let last_try = now - std::mem::replace(&mut self.last_lost, now);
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
