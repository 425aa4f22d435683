//! True time, and what a wrong wall clock may do.
//!
//! The model knows only true time. While a database is open, no step of the wall clock has any effect but on
//! the times that are passed in and out. When it opens, the wall clock is all that says how long it was
//! closed. So its past may shift by as much as the clock's error has changed since it last had to record it.

use ringwood::sim::Simulation;
use std::time::{Duration, SystemTime};

/// The engine rounds times down to a microsecond, and may do so twice.
const ROUNDING: Duration = Duration::from_micros(2);
/// For so long after a step, a deadline that is so long past is read by the clock as it was.
const GRACE: Duration = Duration::from_secs(30 * 60);

/// An idle database has noticed a correction after so long.
const NOTICE: Duration = Duration::from_secs(60);
/// A clock that shows less, which is the start of 2020, has plainly not been set.
const EARLIEST_SET: Duration = Duration::from_secs(1_577_836_800);

/// Bounds on a true time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub earliest: SystemTime,
    pub latest: SystemTime,
}

/// How much longer, and how much shorter, a database may think that it was closed for than it was.
#[derive(Clone, Copy)]
pub(super) struct Skew {
    pub ahead: Duration,
    pub behind: Duration,
}

/// The wall clock less the true time, in nanoseconds.
type Offset = i64;

#[derive(Clone, Copy)]
struct Step {
    time: SystemTime,
    offset_before: Offset,
    /// The commits up to this one were made before it.
    last_commit: u64,
    /// Whether the database that is open now had read the clock as it was, and so can take it back.
    is_correctable: bool,
}

pub(crate) struct Clock<'a> {
    sim: &'a Simulation,
    origin: SystemTime,
    offset: Offset,
    steps: Vec<Step>,
    /// The steps that have not been corrected in time, and so may show in the times of earlier commits.
    lasting: Vec<Step>,
    /// Those that have, and their corrections, until the database must have recorded that.
    corrected: Vec<Step>,
    /// After a crash, the database's time may resume before its last commit's. It catches up by then.
    pub(super) catches_up_by: SystemTime,
    /// The database has opened before the clock was set, and will learn from that how long it was closed.
    awaits_setting: bool,
    /// Since when the open database must know of the last step, having opened or stored a time.
    known_since: Option<SystemTime>,
    /// How many steps came before the database last had to record the clock.
    steps_recorded: usize,
    /// The sum of all openings' skews, by which a clock from before one may be out of step with the present one.
    slip: Duration,
    /// When a writer began to close the database, unless another has opened it since.
    closed_at: Option<SystemTime>,
}

fn shifted(time: SystemTime, offset: Offset) -> SystemTime {
    let length = Duration::from_nanos(offset.unsigned_abs());
    if offset < 0 { time - length } else { time + length }
}

impl Span {
    pub fn between(earliest: SystemTime, latest: SystemTime) -> Self {
        Self { earliest: earliest - ROUNDING, latest: latest + ROUNDING }
    }

    pub fn at(time: SystemTime) -> Self {
        Self::between(time, time)
    }

    /// A time that the database has stored, after an opening.
    pub(super) fn widen(&mut self, skew: Skew) {
        *self = Self::between(self.earliest - skew.ahead, self.latest + skew.behind);
    }
}

impl<'a> Clock<'a> {
    /// The wall clock must be right.
    pub(super) fn new(sim: &'a Simulation) -> Self {
        Self {
            sim,
            origin: sim.wall_clock() - sim.elapsed(),
            offset: 0,
            steps: Vec::new(),
            lasting: Vec::new(),
            corrected: Vec::new(),
            catches_up_by: SystemTime::UNIX_EPOCH,
            awaits_setting: false,
            known_since: None,
            steps_recorded: 0,
            slip: Duration::ZERO,
            closed_at: None,
        }
    }

    pub fn now(&self) -> SystemTime {
        self.origin + self.sim.elapsed()
    }

    pub fn has_stepped(&self) -> bool {
        !self.steps.is_empty()
    }

    fn is_set(&self, offset: Offset) -> bool {
        shifted(self.now(), offset) >= SystemTime::UNIX_EPOCH + EARLIEST_SET
    }

    /// Whether `told` is a time that a commit has stored. It is told by the wall clock, which shows nothing
    /// before 1970. If a step has lasted since the commit, it may be told by the clock as it was.
    pub(super) fn tells(&self, told: SystemTime, time: Span, commit: u64) -> bool {
        let has_stepped = self.lasting.last().is_some_and(|step| commit <= step.last_commit);
        let earlier = self.lasting.iter().filter(|_| has_stepped).map(|step| step.offset_before);
        let slip = if has_stepped { self.slip } else { Duration::ZERO };
        earlier.chain([self.offset]).any(|offset| {
            let convert = |time| shifted(time, offset).max(SystemTime::UNIX_EPOCH);
            (convert(time.earliest - slip)..=convert(time.latest + slip)).contains(&told)
        })
    }

    /// Whether the wall clock, as it is now, says when a true time was.
    pub fn is_unambiguous(&self, time: SystemTime) -> bool {
        self.lasting.is_empty() || self.known_since.is_some_and(|since| since + ROUNDING < time)
    }

    /// A deadline by the clock as it was before its step, if the database must read it so.
    pub fn deadline_before_step(&self, ttl: Duration) -> Option<SystemTime> {
        let [step @ Step { is_correctable: true, .. }] = self.lasting[..] else { return None };
        let deadline = shifted(self.now() + ttl, step.offset_before);
        let is_clear = ttl > ROUNDING && deadline + GRACE + ROUNDING < self.sim.wall_clock();
        (is_clear && self.now() < step.time + GRACE).then_some(deadline)
    }

    /// The wall clock has been set. If that is for the first time, the opening has its effect only now.
    pub(super) fn note_step(&mut self, last_commit: u64) -> Option<Skew> {
        if !self.has_noticed_correction() {
            self.void_corrections();
        }
        let (now, offset_before) = (self.now(), self.offset);
        self.offset = match self.sim.wall_clock().duration_since(now) {
            Ok(ahead) => ahead.as_nanos() as Offset,
            Err(behind) => -(behind.duration().as_nanos() as Offset),
        };
        let is_undone = |step: &Step| step.offset_before == self.offset && now <= step.time + GRACE;
        // The database may take this for the correction of a step that an earlier opening recorded.
        let may_correct = self.lasting.iter().any(is_undone);
        let is_correctable = self.known_since.take().is_some() && self.is_set(offset_before) && !may_correct;
        let step = Step { time: now, offset_before, last_commit, is_correctable };
        self.steps.push(step);
        let is_corrected = |step: &Step| step.is_correctable && is_undone(step);
        match self.lasting.iter().position(is_corrected) {
            Some(first) => self.corrected.extend(self.lasting.drain(first..).chain([step])),
            None => self.lasting.push(step),
        }
        if !(self.awaits_setting && self.is_set(self.offset)) {
            return None;
        }
        self.awaits_setting = false;
        let set_clocks =
            self.steps.iter().map(|step| step.offset_before).filter(|&offset| self.is_set(offset));
        let most_time_closed = self.sim.elapsed();
        Some(Skew { ahead: self.skew_from(set_clocks).ahead + most_time_closed, behind: Duration::ZERO })
    }

    fn has_noticed_correction(&self) -> bool {
        self.corrected.last().is_none_or(|correction| correction.time + NOTICE <= self.now())
    }

    /// The database may not know of them.
    fn void_corrections(&mut self) {
        self.lasting.extend(self.corrected.drain(..).map(|step| Step { is_correctable: false, ..step }));
        self.lasting.sort_by_key(|step| step.time);
    }

    /// The database has ended, in any way.
    pub fn note_ending(&mut self, was_untroubled: bool) {
        if !(was_untroubled && self.has_noticed_correction()) {
            self.void_corrections();
        }
        self.corrected.clear();
        self.known_since = None;
        self.lasting.iter_mut().for_each(|step| step.is_correctable = false);
        self.awaits_setting = false;
    }

    /// A time that is stored after a step must be right after a crash, so the step has been recorded by now.
    pub(super) fn note_acknowledged(&mut self, commit: u64) {
        let before = self.steps.iter().rposition(|step| step.last_commit < commit);
        self.steps_recorded = self.steps_recorded.max(before.map_or(0, |index| index + 1));
        if self.steps_recorded == self.steps.len() {
            self.known_since.get_or_insert(self.now());
            self.corrected.clear();
        }
    }

    pub(super) fn note_closed(&mut self, began_at: Option<SystemTime>) {
        (self.steps_recorded, self.closed_at) = (self.steps.len(), began_at);
        self.corrected.clear();
    }

    /// The files may tell of any earlier time, because they are damaged or are an old copy.
    pub(super) fn forget_records(&mut self) {
        (self.steps_recorded, self.closed_at) = (0, None);
        self.lasting = self.steps.iter().map(|&step| Step { is_correctable: false, ..step }).collect();
    }

    /// Whether the database's time cannot be earlier than any that it has shown.
    pub(super) fn was_closed(&self) -> bool {
        self.closed_at.is_some()
    }

    /// For a database that goes by any of these clocks.
    fn skew_from(&self, offsets: impl Iterator<Item = Offset> + Clone) -> Skew {
        let changes = offsets.clone().map(|offset| self.offset - offset);
        let length = |change: Option<Offset>| Duration::from_nanos(change.unwrap_or(0).max(0) as u64);
        // A clock that has not been set says nothing of how much time has passed.
        let are_all_set = offsets.chain([self.offset]).all(|offset| self.is_set(offset));
        let unseen = if are_all_set { Duration::ZERO } else { self.sim.elapsed() };
        Skew {
            ahead: length(changes.clone().max()),
            behind: length(changes.map(|change| -change).max()).max(unseen),
        }
    }

    /// For a copy that was made at any time.
    pub(super) fn skew_of_copy(&self) -> Skew {
        self.skew_from(self.steps.iter().map(|step| step.offset_before))
    }

    /// The database has opened with so many commits.
    pub(super) fn note_opening(&mut self, last_commit: u64, is_read_only: bool) -> Skew {
        let mut skew =
            self.skew_from(self.steps[self.steps_recorded..].iter().map(|step| step.offset_before));
        // It cannot know that a step was not corrected while it was closed, and errs towards keeping rows.
        let doubted =
            self.lasting.iter().map(|step| step.offset_before).filter(|&offset| self.is_set(offset));
        let doubt = self.skew_from(doubted);
        // If the clock that it recorded makes time run backwards, an earlier one is all that it has.
        if !skew.behind.is_zero() {
            skew.ahead = skew.ahead.max(doubt.ahead);
        }
        skew.behind = skew.behind.max(doubt.behind);
        self.note_ending(false);
        self.known_since = Some(self.now());
        self.awaits_setting = !self.is_set(self.offset);
        if let Some(closed_at) = self.closed_at {
            skew.behind = skew.behind.min(self.now().duration_since(closed_at).unwrap_or_default());
        }
        if self.closed_at.is_none() || self.catches_up_by > self.now() {
            self.catches_up_by = self.catches_up_by.max(self.now()) + skew.behind.min(self.sim.elapsed());
        }
        self.closed_at = self.closed_at.filter(|_| is_read_only);
        self.slip += skew.ahead + skew.behind;
        for step in self.steps.iter_mut().chain(&mut self.lasting) {
            step.last_commit = step.last_commit.min(last_commit);
        }
        skew
    }
}
