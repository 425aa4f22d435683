//! The admitted commits that have not been published, and whose turn it is at the log. Nothing here does I/O.

use super::{
    counts::Counts,
    group::{Group, GroupInFlight},
    log_room::LogRoom,
    window::{GroupCommitWindow, LONG_GROUP},
};
use crate::{
    base::Seq,
    commit::{encoded::EncodedBatch, write_buffer::WriteBuffer},
    format::frame::Position,
    io::{Latch, Platform, Time},
    log::{LogWriter, room_for},
    memory::{BLOCK, Budget, Charge},
};
use smallvec::SmallVec;
use std::{collections::VecDeque, sync::Arc, time::Duration};

/// A seal vouches for the last group. It is written when the log has been idle for this long.
const SEAL_AFTER: Duration = Duration::from_millis(10);

pub(super) struct GroupQueue {
    last: Seq,
    /// Not yet written. The newest may still grow.
    waiting: VecDeque<Group>,
    /// Being written or applied, in commit order.
    in_flight: VecDeque<Arc<GroupInFlight>>,
    /// The bytes of both.
    bytes: usize,
    /// Follows that group by group, so that single commits do not touch the runtime's account.
    charge: Charge,
    log: Log,
    /// Where the last group that this opening wrote ends.
    log_end: Option<Position>,
    /// When the last group was written, unless a seal has followed it.
    unsealed_since: Option<Time>,
    pub room: LogRoom,
    pub window: GroupCommitWindow,
    pub counts: Counts,
    largest_group: usize,
    most_bytes: usize,
}

/// The right to write the log.
enum Log {
    Idle(Box<LogWriter>),
    Borrowed,
    Ended,
}

/// The log, borrowed for one write.
pub(super) struct LogWrite {
    pub writer: Box<LogWriter>,
    /// The last commit before what is written.
    pub after: Seq,
    /// `None` for a seal.
    pub group: Option<Arc<GroupInFlight>>,
}

/// What the log's task should do.
pub(super) enum NextWrite {
    Now(LogWrite),
    /// Look again when it is woken, or at this time.
    Wait(Option<Time>),
}

/// A write that is durable.
#[derive(Clone, Copy)]
pub(super) struct Written {
    pub bytes: usize,
    pub end: Position,
    pub at: Time,
    pub latency: Duration,
}

impl GroupQueue {
    pub fn new(
        last: Seq,
        writer: LogWriter,
        window: GroupCommitWindow,
        budget: &Budget,
        charge: Charge,
    ) -> Self {
        Self {
            last,
            waiting: VecDeque::new(),
            in_flight: VecDeque::new(),
            bytes: 0,
            charge,
            log: Log::Idle(Box::new(writer)),
            log_end: None,
            unsealed_since: None,
            room: LogRoom::default(),
            window,
            counts: Counts::new(),
            largest_group: budget.group,
            most_bytes: budget.queue,
        }
    }

    #[inline]
    pub fn last(&self) -> Seq {
        self.last
    }

    pub fn log_end(&self) -> Option<Position> {
        self.log_end
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.bytes >= self.most_bytes
    }

    /// Only one batch can be admitted past the limit, so this much means that it is a huge one.
    pub fn has_huge_batch(&self) -> bool {
        self.bytes >= 2 * self.most_bytes
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.in_flight.is_empty()
    }

    /// Gives a batch the next number, and returns the group that it is now the last of.
    #[inline]
    pub fn push(
        &mut self,
        batch: &mut EncodedBatch,
        buffer: &Arc<WriteBuffer>,
        platform: &Arc<dyn Platform>,
    ) -> &mut Group {
        let (after, len) = (self.last, batch.rows().len());
        self.last = after.plus(1);
        self.bytes += len;
        self.counts.add_commit(len as u64);
        let has_room = |group: &&mut Group| {
            group.rows.len() + len <= self.largest_group && Arc::ptr_eq(&group.buffer, buffer)
        };
        if let Some(group) = self.waiting.back_mut().filter(has_room) {
            self.room.reserve(room_for(group.rows.len() + len) - room_for(group.rows.len()));
            group.append(batch);
        } else {
            self.room.reserve(room_for(len));
            let mut group = Group::new(batch, after, buffer, Latch::new(platform, self.window.spin_time()));
            // Growing it step by step would keep the other writers waiting for the lock.
            let expected_len = (self.window.expected_writers() * len).min(self.largest_group);
            group.rows.reserve(expected_len.saturating_sub(len));
            self.waiting.push_back(group);
            self.charge.resize(self.bytes);
        }
        self.waiting.back_mut().expect("the batch is in a group")
    }

    /// Adds a group that is in the log already.
    pub fn push_replayed(&mut self, group: Group) -> Arc<GroupInFlight> {
        assert!(self.waiting.is_empty() && group.after == self.last, "recovery comes before any new commit");
        self.last = group.last();
        self.bytes += group.rows.len();
        self.launch(group)
    }

    /// Goes on from a commit that did not come through the log.
    pub fn skip_to(&mut self, seq: Seq) {
        assert!(self.last < seq && self.is_empty(), "nothing is admitted meanwhile");
        self.last = seq;
    }

    /// Counts another waiter of an unpublished commit, and returns what to wait on.
    pub fn add_waiter(&mut self, seq: Seq) -> Arc<Latch> {
        if let Some(in_flight) = self.in_flight.iter().find(|in_flight| seq <= in_flight.group.last()) {
            return in_flight.group.latch.clone();
        }
        let group = self.waiting.iter_mut().find(|group| seq <= group.last()).expect("it has been admitted");
        group.add_waiter();
        group.latch.clone()
    }

    /// The oldest group in flight that has rows on their way to the memtables.
    pub fn first_unapplied(&self) -> Option<Arc<GroupInFlight>> {
        self.in_flight.iter().find(|in_flight| !in_flight.is_applied()).cloned()
    }

    pub fn waiting_groups(&mut self) -> impl Iterator<Item = &mut Group> {
        self.waiting.iter_mut()
    }

    #[inline]
    pub fn is_log_idle(&self) -> bool {
        matches!(self.log, Log::Idle(_))
    }

    /// The oldest group, if the log is idle and the group has waited for enough writers.
    #[inline]
    pub fn due_group(&self) -> Option<&Group> {
        let oldest = self.waiting.front().filter(|_| self.is_log_idle())?;
        let is_full = self.waiting.len() > 1 || oldest.rows.len() >= LONG_GROUP;
        let has_its_writers = oldest.deferred_until.is_none() && self.window.is_satisfied(oldest.waiters);
        (is_full || has_its_writers).then_some(oldest)
    }

    pub fn next_write(&mut self, now: Time) -> NextWrite {
        self.window.close_if_due(now);
        let deferred_until = self.waiting.front_mut().and_then(|oldest| {
            oldest.deferred_until.take_if(|time| *time <= now);
            oldest.deferred_until
        });
        let seal_time = self.unsealed_since.map(|written| written + SEAL_AFTER);
        let is_seal_due =
            self.is_log_idle() && self.waiting.is_empty() && seal_time.is_some_and(|time| time <= now);
        if is_seal_due || self.due_group().is_some() {
            return NextWrite::Now(self.borrow_log());
        }
        // A caller that has the log may not ring when it is done, so an overdue seal is looked at again.
        let seal_time = seal_time.map(|time| time.max(now + SEAL_AFTER / 2));
        NextWrite::Wait([self.window.closes_at(), seal_time, deferred_until].into_iter().flatten().min())
    }

    /// Takes the idle log for the oldest group, or else for a seal.
    pub fn borrow_log(&mut self) -> LogWrite {
        let Log::Idle(writer) = std::mem::replace(&mut self.log, Log::Borrowed) else {
            unreachable!("only an idle log is borrowed");
        };
        self.window.close();
        match self.waiting.pop_front() {
            Some(group) => LogWrite { writer, after: group.after, group: Some(self.launch(group)) },
            None => {
                self.room.reserve(BLOCK);
                LogWrite { writer, after: self.last, group: None }
            }
        }
    }

    /// The oldest group if it can take no more, for the log's holder to write next.
    pub fn launch_full_group(&mut self) -> Option<Arc<GroupInFlight>> {
        let is_full = self.waiting.len() > 1;
        self.waiting.pop_front_if(|_| is_full).map(|group| self.launch(group))
    }

    fn launch(&mut self, group: Group) -> Arc<GroupInFlight> {
        self.charge.resize(self.bytes);
        let in_flight = GroupInFlight::new(group);
        self.in_flight.push_back(in_flight.clone());
        in_flight
    }

    /// Says whether the log's task has something new to do or to time.
    pub fn note_group_written(&mut self, group: &Group, written: Written, expects_more: bool) -> bool {
        self.room.spend(room_for(group.rows.len()), written.bytes);
        self.log_end = Some(written.end);
        group.buffer.note_logged(written.bytes, written.end);
        self.counts.add_group(group.commits, written.latency);
        self.window.measure(written.bytes, written.latency);
        if expects_more {
            let already_waiting = self.waiting.front().map_or(0, |next| next.waiters);
            self.window.open(group.waiters + already_waiting, written.at);
        }
        let was_sealed = self.unsealed_since.replace(written.at).is_none();
        was_sealed || self.window.closes_at().is_some() || !self.waiting.is_empty()
    }

    pub fn note_seal_written(&mut self, written: Written) {
        self.room.spend(BLOCK, written.bytes);
        self.unsealed_since = None;
    }

    /// `None` ends the log, after a write that failed.
    pub fn return_log(&mut self, writer: Option<Box<LogWriter>>) {
        self.log = writer.map_or(Log::Ended, Log::Idle);
    }

    /// Removes the finished groups that have no unfinished one before them.
    pub fn pop_finished(&mut self) -> SmallVec<[Arc<GroupInFlight>; 2]> {
        let mut finished = SmallVec::new();
        while let Some(in_flight) = self.in_flight.pop_front_if(|in_flight| in_flight.is_finished()) {
            self.bytes -= in_flight.group.rows.len();
            finished.push(in_flight);
        }
        self.charge.resize(self.bytes);
        finished
    }

    /// Makes every waiting group due.
    pub fn hurry(&mut self) {
        self.window.close();
        self.waiting.iter_mut().for_each(|group| group.deferred_until = None);
    }

    /// Gives up all that has not been written, and returns what the unpublished commits' writers wait on.
    pub fn abort(&mut self) -> Vec<Arc<Latch>> {
        self.unsealed_since = None;
        let in_flight = self.in_flight.iter().map(|in_flight| in_flight.group.latch.clone());
        in_flight.chain(self.waiting.drain(..).map(|group| group.latch)).collect()
    }

    pub fn is_log_borrowed(&self) -> bool {
        matches!(self.log, Log::Borrowed)
    }

    /// Has the log let go of its segments, and returns where it had got to. It must not be borrowed.
    pub fn abandon_segments(&mut self) -> Option<Position> {
        assert!(!self.is_log_borrowed() && self.waiting.is_empty(), "nothing is left to write");
        self.room = LogRoom::default();
        self.unsealed_since = None;
        let Log::Idle(writer) = &mut self.log else { return None };
        writer.abandon_segments()
    }

    /// Gives back the segments' descriptors, unless the log is being written.
    pub fn close_segments(&mut self) {
        if let Log::Idle(writer) = &mut self.log {
            writer.close_segments();
        }
    }

    /// Lets go of the groups that a failure has left, with their memtables, and of the log's segments.
    pub fn clear(&mut self) {
        self.in_flight.clear();
        self.charge.resize(0);
        if let Log::Idle(writer) = &mut self.log {
            writer.abandon_segments();
        }
    }
}
