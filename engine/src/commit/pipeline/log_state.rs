//! Who has the log's writer, and which of its writes are in flight.

use super::overlap::{Overlap, Sample};
use crate::{base::Seq, io::Time, log::LogWriter};
use std::{collections::VecDeque, time::Duration};

/// A seal vouches for the last group. It is written when the log has been idle for this long.
const SEAL_AFTER: Duration = Duration::from_millis(10);

pub(super) struct LogState {
    writer: Writer,
    /// For each write that has begun and not ended, the last commit before it.
    writes: VecDeque<Seq>,
    /// Whether the last of them was a caller's.
    was_lent: bool,
    overlap: Overlap,
    /// Unless it is full, no group overlaps another's write before this time.
    next_start: Option<Time>,
    /// When the last group was written, unless a seal has followed it.
    unsealed_since: Option<Time>,
}

/// The right to begin a write.
enum Writer {
    Idle(Box<LogWriter>),
    Borrowed,
    Ended,
}

/// Who borrows the writer.
#[derive(Clone, Copy)]
pub(super) enum Borrower {
    Caller,
    Shard { now: Time },
}

/// When a write may start, given the earlier ones that are in flight.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    Alone,
    /// It may only be got ready until they have ended.
    Afterwards,
    /// They are so many, and follow commit `durable`.
    Beside {
        others: usize,
        durable: Seq,
    },
}

impl LogState {
    pub fn new(writer: LogWriter, overlap: Overlap) -> Self {
        let writer = Writer::Idle(Box::new(writer));
        Self {
            writer,
            writes: VecDeque::new(),
            was_lent: false,
            overlap,
            next_start: None,
            unsealed_since: None,
        }
    }

    #[inline]
    pub fn writes(&self) -> usize {
        self.writes.len()
    }

    #[inline]
    fn is_writer_idle(&self) -> bool {
        matches!(self.writer, Writer::Idle(_))
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.is_writer_idle() && self.writes.is_empty()
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.writer, Writer::Ended)
    }

    /// Whether it can begin another write, for a group that is full or for any.
    #[inline]
    pub fn takes_group(&self, is_full: bool) -> bool {
        self.is_writer_idle()
            && self.writes.len() < self.overlap.most_writes()
            && (is_full || self.next_start.is_none())
    }

    /// A caller keeps the log to itself until its write is durable, so nothing could overlap that.
    #[inline]
    pub fn may_be_lent(&self) -> bool {
        self.is_idle() && self.overlap.most_writes() == 1
    }

    /// Whether a group can be copied and checksummed while the only write that is allowed is in flight.
    pub fn may_look_ahead(&self) -> bool {
        self.is_writer_idle() && self.writes.len() == 1 && self.overlap.most_writes() == 1
    }

    pub fn spacing(&self) -> Option<Duration> {
        self.overlap.spacing()
    }

    pub fn is_seal_due(&self, now: Time) -> bool {
        self.is_idle() && self.unsealed_since.is_some_and(|written| written + SEAL_AFTER <= now)
    }

    /// Notes the time, and returns when that must next be done.
    pub fn advance_to(&mut self, now: Time) -> Option<Time> {
        self.next_start.take_if(|time| *time <= now);
        // A caller that has the log may not ring when it is done, so an overdue seal is looked at again.
        let unsealed_since = self.unsealed_since.filter(|_| self.is_idle() || self.was_lent);
        let seal_time = unsealed_since.map(|written| (written + SEAL_AFTER).max(now + SEAL_AFTER / 2));
        self.next_start.into_iter().chain(seal_time).min()
    }

    /// Begins the write of what follows commit `after`. The writer must be idle.
    pub fn borrow(&mut self, after: Seq, borrower: Borrower) -> (Box<LogWriter>, Start) {
        let Writer::Idle(writer) = std::mem::replace(&mut self.writer, Writer::Borrowed) else {
            unreachable!("only an idle writer is borrowed");
        };
        let start = match self.writes.front() {
            None => Start::Alone,
            Some(_) if self.overlap.most_writes() == 1 => Start::Afterwards,
            Some(&durable) => Start::Beside { others: self.writes.len(), durable },
        };
        self.writes.push_back(after);
        self.was_lent = matches!(borrower, Borrower::Caller);
        if let Borrower::Shard { now } = borrower {
            self.next_start = self.spacing().map(|spacing| now + spacing);
        }
        (writer, start)
    }

    pub fn give_back(&mut self, writer: Box<LogWriter>) {
        if !self.has_ended() {
            self.writer = Writer::Idle(writer);
        }
    }

    /// The oldest write was a group's, and has ended. Says whether the log had been sealed.
    pub fn end_group(&mut self, sample: Sample, now: Time) -> bool {
        self.overlap.measure(sample);
        self.end_write();
        self.unsealed_since.replace(now).is_none()
    }

    pub fn end_seal(&mut self) {
        self.end_write();
        self.forgo_seal();
    }

    pub fn forgo_seal(&mut self) {
        self.unsealed_since = None;
    }

    fn end_write(&mut self) {
        self.writes.pop_front();
        if self.writes.is_empty() {
            self.next_start = None;
        }
    }

    /// A write has failed, so no other that is in flight counts either.
    pub fn end(&mut self) {
        self.writer = Writer::Ended;
        self.writes.clear();
    }

    /// Unless it is borrowed, or has ended.
    pub fn writer(&mut self) -> Option<&mut LogWriter> {
        if let Writer::Idle(writer) = &mut self.writer { Some(writer) } else { None }
    }
}
