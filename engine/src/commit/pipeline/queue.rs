//! The admitted commits that have not been published, and which of them are due. Nothing here does I/O.

use super::{
    backlog::Backlog,
    chunk::{self, Chunk, ChunkContext, Reservation},
    counts::Counts,
    group::{Group, GroupInFlight, GroupSize},
    log_room::{LogRoom, LogUsage},
    log_state::{Borrower, LogState, Start},
    overlap::Sample,
    values::{PendingValues, ValueGroup, ValueWriters},
    window::{GroupCommitWindow, LONG_GROUP},
};
use crate::{
    base::Seq,
    commit::{allowance::Allowance, encoded::EncodedBatch, write_buffer::WriteBuffer},
    format::frame::Position,
    io::{Latch, Platform, Time},
    log::{LogWriter, room_for},
    memory::{BLOCK, Budget, Charge},
};
use smallvec::SmallVec;
use std::{collections::VecDeque, sync::Arc, time::Duration};

/// Admitting a batch under the allowance changes only the start of this, which is on the cache line of its lock.
#[repr(C)]
pub(super) struct GroupQueue {
    pub allowance: Allowance,
    /// The group that takes batches. The fields below count it only once it is closed.
    open: Option<Group>,
    /// Closed, and not yet written.
    full: VecDeque<FullGroup>,
    /// Being written or applied, in commit order.
    in_flight: VecDeque<Arc<GroupInFlight>>,
    last: Seq,
    bytes: usize,
    /// Follows that group by group, so that single commits do not touch the runtime's account.
    charge: Charge,
    pub log: LogState,
    /// Where the last group that this opening wrote ends.
    log_end: Option<Position>,
    room: LogRoom,
    pub window: GroupCommitWindow,
    counts: Counts,
    /// How many commits the last group had.
    usual_commits: usize,
    values: Arc<ValueWriters>,
    largest_group: usize,
    most_bytes: usize,
}

struct FullGroup {
    group: Group,
    values: Option<PendingValues>,
}

/// The log, borrowed for one write.
pub(super) struct LogWrite {
    pub writer: Box<LogWriter>,
    /// The last commit before what is written.
    pub after: Seq,
    /// `None` for a seal.
    pub group: Option<Arc<GroupInFlight>>,
    /// Only a shard may wait for these.
    pub values: Option<PendingValues>,
    pub start: Start,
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
    /// What its large values took in a blob file.
    pub value_bytes: usize,
    pub end: Position,
    pub at: Time,
    pub latency: Duration,
    pub start: Start,
}

impl GroupQueue {
    pub fn new(
        last: Seq,
        log: LogState,
        window: GroupCommitWindow,
        budget: &Budget,
        charge: Charge,
        values: Arc<ValueWriters>,
    ) -> Self {
        Self {
            allowance: Allowance::default(),
            open: None,
            full: VecDeque::new(),
            last,
            in_flight: VecDeque::new(),
            bytes: 0,
            charge,
            log,
            log_end: None,
            room: LogRoom::default(),
            window,
            counts: Counts::new(),
            usual_commits: 1,
            values,
            largest_group: budget.group,
            most_bytes: budget.queue,
        }
    }

    #[inline]
    pub fn last(&self) -> Seq {
        self.open.as_ref().map_or(self.last, Group::last)
    }

    pub fn log_end(&self) -> Option<Position> {
        self.log_end
    }

    pub fn log_usage(&self) -> LogUsage {
        self.room.usage(self.open.as_ref().map_or(0, |open| room_for(open.len())))
    }

    pub fn add_segment(&mut self, size: usize) {
        self.room.add_segment(size);
    }

    pub fn counts(&self) -> Counts {
        let mut counts = self.counts.clone();
        if let Some(open) = &self.open {
            counts.add_commits(open.commits(), open.len() as u64);
        }
        counts
    }

    /// Those that have been admitted and not published.
    #[inline]
    fn bytes(&self) -> usize {
        self.bytes + self.open.as_ref().map_or(0, Group::len)
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.bytes() >= self.most_bytes
    }

    /// Only one batch or chunk can be admitted past the limit, so this much means that it is a huge batch.
    pub fn has_huge_batch(&self) -> bool {
        self.bytes() >= 2 * self.most_bytes
    }

    pub fn has_waiting_groups(&self) -> bool {
        self.oldest().is_some()
    }

    pub fn is_empty(&self) -> bool {
        !self.has_waiting_groups() && self.in_flight.is_empty()
    }

    /// The next group to be written.
    #[inline]
    fn oldest(&self) -> Option<&Group> {
        self.full.front().map(|full| &full.group).or(self.open.as_ref())
    }

    fn waiting_groups(&mut self) -> impl Iterator<Item = &mut Group> {
        self.full.iter_mut().map(|full| &mut full.group).chain(&mut self.open)
    }

    /// The group of the batch that has just been pushed.
    #[inline]
    pub fn newest(&mut self) -> &mut Group {
        self.open.as_mut().expect("the batch is in a group")
    }

    /// Gives a batch the next number, if the allowance covers it and the newest chunk has a place for it.
    #[inline]
    pub fn push_allowed(&mut self, batch: &EncodedBatch) -> Option<Reservation> {
        let reservation = self.open.as_mut().filter(|_| self.allowance.covers(batch))?.reserve(batch)?;
        self.allowance.spend(batch);
        Some(reservation)
    }

    /// Gives a batch the next number.
    pub fn push(
        &mut self,
        batch: &mut EncodedBatch,
        buffer: &Arc<WriteBuffer>,
        platform: &Arc<dyn Platform>,
    ) -> Reservation {
        let batches = self.window.expected_writers().max(self.usual_commits);
        let expected = GroupSize { batches, most_bytes: self.largest_group };
        let has_room = |group: &&mut Group| {
            group.len() + batch.rows().len() <= expected.most_bytes && Arc::ptr_eq(group.buffer(), buffer)
        };
        if let Some(group) = self.open.as_mut().filter(has_room) {
            group.large_bytes += batch.large_bytes();
            return group.reserve(batch).unwrap_or_else(|| group.add_chunk(batch, expected));
        }
        self.close_group();
        let latch = Latch::new(platform, self.window.spin_time());
        let (group, reservation) =
            Group::new(batch, ChunkContext::new(self.last, buffer.clone(), latch), expected);
        self.open.insert(group).large_bytes = batch.large_bytes();
        self.charge.resize(self.bytes());
        reservation
    }

    fn close_group(&mut self) {
        let Some(group) = self.open.take() else { return };
        self.last = group.last();
        self.bytes += group.len();
        self.room.reserve(room_for(group.len()));
        self.counts.add_commits(group.commits(), group.len() as u64);
        self.usual_commits = group.commits() as usize;
        let values = self.has_values_apart(&group).then(|| {
            let (chunks, buffer) = (group.chunks().map(Chunk::prefix).collect(), group.buffer().clone());
            self.values.submit(ValueGroup { chunks, buffer, len: group.len(), last: group.last() })
        });
        self.full.push_back(FullGroup { group, values });
    }

    #[inline]
    fn has_values_apart(&self, group: &Group) -> bool {
        self.values.takes(group.large_bytes, group.waiters > 0, self.window.quickest_sync())
    }

    /// Whether the oldest group's large values are written apart from the log, or will be.
    #[inline]
    fn oldest_has_values_apart(&self) -> bool {
        match self.full.front() {
            Some(full) => full.values.is_some(),
            None => self.open.as_ref().is_some_and(|open| self.has_values_apart(open)),
        }
    }

    /// Adds commits that are in the log already.
    pub fn push_replayed(
        &mut self,
        batches: &mut EncodedBatch,
        context: ChunkContext,
    ) -> (Arc<GroupInFlight>, Reservation) {
        assert!(!self.has_waiting_groups(), "recovery comes before any new commit");
        let (group, reservation) = Group::new(batches, context, GroupSize { batches: 1, most_bytes: 0 });
        self.last = group.last();
        self.bytes += group.len();
        (self.launch(group), reservation)
    }

    /// Goes on from a commit that did not come through the log. It had this many bytes, unless it is a jump.
    pub fn skip_to(&mut self, seq: Seq, ingested_bytes: Option<u64>) {
        assert!(self.last < seq && self.is_empty(), "nothing is admitted meanwhile");
        self.last = seq;
        if let Some(bytes) = ingested_bytes {
            self.counts.add_commits(1, bytes);
        }
    }

    /// Counts another waiter of an unpublished commit, and returns what to wait on.
    pub fn add_waiter(&mut self, seq: Seq) -> Arc<Latch> {
        if let Some(in_flight) = self.in_flight.iter().find(|in_flight| seq <= in_flight.group.last()) {
            return in_flight.group.latch().clone();
        }
        let group = self.waiting_groups().find(|group| seq <= group.last()).expect("it has been admitted");
        group.waiters += 1;
        group.latch().clone()
    }

    /// The chunks that hold the commits from the one after `after` to `last`.
    pub fn backlog(&self, after: Seq, last: Seq) -> Backlog {
        let in_flight = self.in_flight.iter().map(|in_flight| &in_flight.group);
        let groups = in_flight
            .chain(self.full.iter().map(|full| &full.group))
            .chain(&self.open)
            .filter(|group| after < group.last());
        let chunks = groups.flat_map(Group::chunks).filter(|chunk| after < chunk::last_of(chunk));
        let chunks = chunks.take_while(|chunk| chunk.context().after < last).map(|chunk| chunk.prefix());
        Backlog { after, last, chunks: chunks.collect() }
    }

    /// Whether a caller may write the oldest group.
    #[inline]
    pub fn may_lend_log(&self) -> bool {
        self.log.may_be_lent() && !self.oldest_has_values_apart()
    }

    /// The oldest group, if the log can take it and it has waited for enough writers.
    #[inline]
    pub fn due_group(&self) -> Option<&Group> {
        let is_full = !self.full.is_empty();
        let oldest = self.oldest().filter(|_| self.log.takes_group(is_full))?;
        let is_wanted = oldest.waiters > 0 || oldest.deferred_until.is_none();
        let has_its_writers = is_wanted && self.window.is_satisfied(oldest.waiters);
        (is_full || oldest.len() >= LONG_GROUP || has_its_writers).then_some(oldest)
    }

    pub fn next_write(&mut self, now: Time) -> NextWrite {
        self.window.close_if_due(now);
        let time_of_log = self.log.advance_to(now);
        let deferred_until = self.waiting_groups().next().and_then(|oldest| {
            oldest.deferred_until.take_if(|time| *time <= now);
            oldest.deferred_until
        });
        let is_seal_due = !self.has_waiting_groups() && self.log.is_seal_due(now);
        let can_get_ready =
            self.log.may_look_ahead() && self.full.front().is_some_and(|full| full.values.is_none());
        if is_seal_due || can_get_ready || self.due_group().is_some() {
            return NextWrite::Now(self.borrow_log(Borrower::Shard { now }));
        }
        NextWrite::Wait([self.window.closes_at(), time_of_log, deferred_until].into_iter().flatten().min())
    }

    /// Takes the log for the oldest group, or else for a seal.
    pub fn borrow_log(&mut self, borrower: Borrower) -> LogWrite {
        self.window.close();
        if self.full.is_empty() {
            self.close_group();
        }
        let (after, group, values) = match self.full.pop_front() {
            Some(FullGroup { group, values }) => (group.after, Some(self.launch(group)), values),
            None => {
                self.room.reserve(BLOCK);
                (self.last, None, None)
            }
        };
        let (writer, start) = self.log.borrow(after, borrower);
        LogWrite { writer, after, group, values, start }
    }

    fn launch(&mut self, group: Group) -> Arc<GroupInFlight> {
        self.charge.resize(self.bytes());
        let in_flight = GroupInFlight::new(group);
        self.in_flight.push_back(in_flight.clone());
        in_flight
    }

    /// Says whether the log's task has something new to do or to time.
    pub fn note_group_written(&mut self, group: &Group, written: Written, expects_more: bool) -> bool {
        self.room.spend(room_for(group.len()), written.bytes, written.latency);
        self.log_end = Some(written.end);
        group.buffer().note_logged(written.bytes + written.value_bytes, written.end);
        self.counts.add_group(group.commits(), written.latency);
        self.window.measure(written.bytes, written.latency);
        let others = if let Start::Beside { others, .. } = written.start { others } else { 0 };
        let had_queue = self.has_waiting_groups() || self.log.writes() > 1;
        let sample = Sample { bytes: written.bytes, latency: written.latency, others, had_queue };
        let was_sealed = self.log.end_group(sample, written.at);
        if expects_more {
            let already_waiting = self.oldest().map_or(0, |next| next.waiters);
            self.window.open(group.waiters + already_waiting, written.at, self.log.spacing());
        }
        was_sealed || self.window.closes_at().is_some() || had_queue
    }

    pub fn note_seal_written(&mut self, written: Written) {
        self.room.spend(BLOCK, written.bytes, written.latency);
        self.log.end_seal();
    }

    /// Removes the finished groups that have no unfinished one before them.
    pub fn pop_finished(&mut self) -> SmallVec<[Arc<GroupInFlight>; 2]> {
        let mut finished = SmallVec::new();
        while let Some(in_flight) = self.in_flight.pop_front_if(|in_flight| in_flight.is_finished()) {
            self.bytes -= in_flight.group.len();
            finished.push(in_flight);
        }
        self.charge.resize(self.bytes());
        finished
    }

    /// Makes every waiting group due.
    pub fn hurry(&mut self) {
        self.window.close();
        self.waiting_groups().for_each(|group| group.deferred_until = None);
    }

    /// Gives up all that has not been written, and returns what the unpublished commits' writers wait on.
    pub fn abort(&mut self) -> Vec<Arc<Latch>> {
        self.log.forgo_seal();
        self.close_group();
        self.values.clear();
        let in_flight = self.in_flight.iter().map(|in_flight| in_flight.group.latch().clone());
        in_flight.chain(self.full.drain(..).map(|full| full.group.latch().clone())).collect()
    }

    /// Has the log let go of its segments, and returns where it had got to. It must not be being written.
    pub fn abandon_segments(&mut self) -> Option<Position> {
        assert!(self.log.writes() == 0 && !self.has_waiting_groups(), "nothing is left to write");
        self.room.clear();
        self.log.forgo_seal();
        self.log.writer()?.abandon_segments()
    }

    /// Lets go of the groups that a failure has left, with their memtables, and of the log's segments.
    pub fn clear(&mut self) {
        self.in_flight.clear();
        self.charge.resize(0);
        if let Some(writer) = self.log.writer() {
            writer.abandon_segments();
        }
    }
}
