use crate::{
    base::{KeyRange, Timestamp},
    commit::{
        conflicts::{Blocker, Check, Conflict, Contender, Ticket},
        encoded::EncodedBatch,
        pipeline::{Admitted, WriteMode},
    },
    io::Seniority,
    space::Round,
};
use std::time::Duration;

/// One batch's way through admission.
pub(crate) struct Attempt {
    pub(super) batch: EncodedBatch,
    pub(super) mode: WriteMode,
    pub(super) ticket: Ticket,
    pub(super) seniority: Seniority,
    /// Refusals of log room from before this round are not meant for it.
    pub(super) waiting_since: Option<Round>,
    pub(super) has_asked_for_clock: bool,
    pub(super) has_lease_on_everything: bool,
    pub(super) stalled: Duration,
}

impl Attempt {
    #[inline]
    pub fn new(mut batch: EncodedBatch, mode: WriteMode) -> Self {
        batch.end();
        Self {
            batch,
            mode,
            ticket: Ticket::YOUNGEST,
            seniority: Seniority::New,
            waiting_since: None,
            has_asked_for_clock: false,
            has_lease_on_everything: false,
            stalled: Duration::ZERO,
        }
    }

    /// Only leases older than the contender will block it.
    pub fn contend_as(&mut self, contender: &Contender<'_>) {
        self.ticket = contender.ticket();
    }

    /// The clock cannot be made to wait. But while no other writer can act on a row that has expired, that is no
    /// conflict.
    pub fn note_lease_on_everything(&mut self) {
        self.has_lease_on_everything = true;
    }

    /// How long it has waited for room.
    pub fn stalled(&self) -> Duration {
        self.stalled
    }

    /// For a transaction that is trying again. If it waited out the whole queue, it would only find that what it
    /// read had changed again.
    pub fn skip_wait_queue(&mut self) {
        self.seniority = Seniority::Returning;
    }

    /// The batch of an attempt that was not admitted.
    pub fn into_batch(self) -> EncodedBatch {
        self.batch
    }

    /// Moves the batch out, for as long as it is in the wait queue.
    pub(super) fn take(&mut self) -> Self {
        Self { batch: std::mem::take(&mut self.batch), ..*self }
    }
}

/// What a batch was computed from, and so depends on.
#[derive(Clone)]
pub(in crate::commit) struct Condition {
    pub check: Check,
    pub scanned: Vec<KeyRange>,
    /// When the first of the rows that were read expires.
    pub deadline: Option<Timestamp>,
}

/// What became of an attempt. One that was not admitted keeps its batch.
pub(crate) enum Verdict {
    Admitted(Admitted),
    Conflict(Conflict),
    Blocked(Blocker),
}

pub(in crate::commit) enum Outcome {
    Decided(Verdict),
    /// Its keys need a watch: commits after the read point have been flushed, or keep putting them in doubt.
    Unchecked,
}
