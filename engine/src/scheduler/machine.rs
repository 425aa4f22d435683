use super::{
    goal::Goal,
    load::Load,
    picker::{MOST_LAYERS, Picker, Policy, Reason, Unreadable},
};
use crate::{
    base::{Error, ErrorKind, KeyRange, Result, Seq},
    error_handler::retry_delay,
    io::Time,
    ring::ShardId,
    space::DiskState,
    version::{CompactionPlan, Horizon, Layer, Version},
};

/// How the database stands.
pub(crate) struct Facts<'a> {
    pub now: Time,
    pub version: &'a Version,
    pub horizon: &'a Horizon,
    pub oldest_generation: Option<OldestGeneration>,
    pub disk: DiskState,
    pub load: Load,
    /// No file may change but for a goal.
    pub is_pristine: bool,
    /// Whether to look for compactions that no goal needs. That takes a walk of the whole version.
    pub may_plan: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OldestGeneration {
    Filling,
    /// It is frozen, or scans have spent more on its dead rows than a flush would cost.
    Due,
}

#[expect(clippy::large_enum_variant, reason = "it is matched as soon as it is made")]
pub(crate) enum Job {
    /// Of the oldest generation.
    Flush,
    Compaction {
        shard: ShardId,
        plan: CompactionPlan,
        reason: Reason,
    },
}

pub(crate) enum CompactionEnd {
    Done,
    /// An input could not be read. That puts nothing else at risk.
    Unreadable(Error),
    Failed(Error),
}

/// The jobs that are running, and the goals that callers wait for. `A` answers a caller.
pub(crate) struct Scheduler<A> {
    mode: Mode,
    goals: Vec<Waiting<A>>,
    jobs_started: JobNumber,
    /// The goals that a failure has ended.
    failed: Vec<(A, Error)>,
    flush: Option<RunningFlush>,
    /// One place for each shard.
    compactions: Vec<Option<RunningCompaction>>,
    flush_backoff: Backoff,
    compaction_backoff: Backoff,
    set_aside: Vec<SetAside>,
    /// How many compactions have failed to read since one last succeeded with nothing set aside.
    read_failures: u32,
}

enum Mode {
    Running,
    Paused,
    /// No job will start again, and goals get this error.
    Halted(Error),
}

/// Jobs are numbered from one, as they start.
type JobNumber = u64;

struct Waiting<A> {
    goal: Goal,
    answer: A,
    /// The last job that started before the goal came.
    after_job: JobNumber,
}

#[derive(Clone, Copy)]
struct RunningFlush {
    number: JobNumber,
    /// The last commit that was flushed before it.
    flushed_before: Seq,
}

struct RunningCompaction {
    number: JobNumber,
    range: KeyRange,
    /// That of its newest input.
    last_commit: Seq,
    /// The least id among the runs of its vnode.
    oldest_run: Option<u64>,
}

struct SetAside {
    layers: Unreadable,
    /// When to try them again, unless they are damaged.
    retry_at: Option<Time>,
}

#[derive(Default)]
struct Backoff {
    failures: u32,
    until: Time,
}

impl Backoff {
    fn fail(&mut self, now: Time) {
        self.until = now + retry_delay(self.failures);
        self.failures += 1;
    }

    fn cut_short(&mut self) {
        self.until = Time::ZERO;
    }
}

impl<A> Scheduler<A> {
    pub fn new(shards: usize) -> Self {
        Self {
            mode: Mode::Running,
            goals: Vec::new(),
            jobs_started: 0,
            failed: Vec::new(),
            flush: None,
            compactions: (0..shards).map(|_| None).collect(),
            flush_backoff: Backoff::default(),
            compaction_backoff: Backoff::default(),
            set_aside: Vec::new(),
            read_failures: 0,
        }
    }

    /// What the goal needs is tried at once, even if it has just failed. The failure of a job that starts
    /// from now on ends the goal.
    pub fn add_goal(&mut self, goal: Goal, answer: A) {
        if goal.needs_flushes() {
            self.flush_backoff.cut_short();
        }
        if goal.needs_compactions() {
            self.compaction_backoff.cut_short();
            self.set_aside.clear();
        }
        self.goals.push(Waiting { goal, answer, after_job: self.jobs_started });
    }

    /// Jobs that found the disk full are worth another try.
    pub fn note_room_freed(&mut self) {
        self.flush_backoff.cut_short();
        self.compaction_backoff.cut_short();
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        if !matches!(self.mode, Mode::Halted(_)) {
            self.mode = if is_paused { Mode::Paused } else { Mode::Running };
        }
    }

    pub fn halt(&mut self, error: Error) {
        self.mode = Mode::Halted(error);
    }

    /// The job to start now, if any.
    pub fn next_job(&self, facts: &Facts<'_>) -> Option<Job> {
        if !matches!(self.mode, Mode::Running) {
            return None;
        }
        if self.wants_flush(facts) { Some(Job::Flush) } else { self.next_compaction(facts) }
    }

    pub fn note_started(&mut self, job: &Job, version: &Version) {
        self.jobs_started += 1;
        let number = self.jobs_started;
        let Job::Compaction { shard, plan, .. } = job else {
            let other = self.flush.replace(RunningFlush { number, flushed_before: version.flushed });
            return assert!(other.is_none(), "one flush runs at a time");
        };
        let range = plan.vnode.range.clone();
        assert!(self.running().all(|other| other.range != range), "a vnode has one compaction at a time");
        self.compactions[*shard] = Some(RunningCompaction {
            number,
            range,
            last_commit: plan.vnode.layers[plan.inputs.end - 1].last_commit,
            oldest_run: plan
                .vnode
                .layers
                .iter()
                .filter_map(Layer::slice)
                .map(|slice| slice.run.record.id)
                .min(),
        });
    }

    pub fn note_flush_ended(&mut self, outcome: Result<()>, now: Time) {
        let RunningFlush { number, .. } = self.flush.take().expect("a flush was running");
        match outcome {
            Ok(()) => {
                self.flush_backoff = Backoff::default();
                self.compaction_backoff.cut_short();
            }
            Err(error) => {
                self.fail_goals(Goal::needs_flushes, number, &error);
                if !self.goals().any(Goal::needs_flushes) {
                    self.flush_backoff.fail(now);
                }
            }
        }
    }

    pub fn note_compaction_ended(&mut self, shard: ShardId, end: CompactionEnd, now: Time) {
        let RunningCompaction { number, range, last_commit, .. } =
            self.compactions[shard].take().expect("a compaction was running");
        self.set_aside.retain(|set_aside| set_aside.retry_at.is_none_or(|time| now < time));
        if let CompactionEnd::Unreadable(error) | CompactionEnd::Failed(error) = &end {
            self.fail_goals(Goal::needs_compactions, number, error);
            if self.goals().any(Goal::needs_compactions) {
                return;
            }
        }
        match end {
            CompactionEnd::Done => {
                self.compaction_backoff = Backoff::default();
                if self.set_aside.is_empty() {
                    self.read_failures = 0;
                }
            }
            CompactionEnd::Unreadable(error) => {
                let may_pass = error.kind() != ErrorKind::Corrupt;
                let retry_at = may_pass.then(|| now + retry_delay(self.read_failures));
                self.set_aside.push(SetAside { layers: Unreadable { range, last_commit }, retry_at });
                self.read_failures = self.read_failures.saturating_add(1);
            }
            CompactionEnd::Failed(_) => self.compaction_backoff.fail(now),
        }
    }

    /// Removes the goals that have been reached or never will be. No job may be left to start under these facts.
    pub fn take_answers(&mut self, facts: &Facts<'_>) -> Vec<(A, Result<()>)> {
        let mut answers: Vec<_> = self.failed.drain(..).map(|(answer, error)| (answer, Err(error))).collect();
        for waiting in std::mem::take(&mut self.goals) {
            let goal = waiting.goal;
            let outcome = match &self.mode {
                _ if self.is_reached(goal, facts) => Ok(()),
                Mode::Halted(error) if self.is_quiet() => Err(error.clone()),
                // Waiting would be a hang.
                Mode::Running if self.is_quiet() => {
                    debug_assert!(false, "{goal:?} is not reached, no job is running, and none can start");
                    Err(Error::new(
                        ErrorKind::Io,
                        format!("no flush or compaction leads to the goal {goal:?}"),
                    ))
                }
                _ => {
                    self.goals.push(waiting);
                    continue;
                }
            };
            answers.push((waiting.answer, outcome));
        }
        answers
    }

    /// When a job that has failed may be tried again.
    pub fn next_retry(&self, now: Time) -> Option<Time> {
        let set_aside = self.set_aside.iter().filter_map(|set_aside| set_aside.retry_at);
        let times = set_aside.chain([self.flush_backoff.until, self.compaction_backoff.until]);
        times.filter(|&time| now < time).min()
    }

    fn running(&self) -> impl Iterator<Item = &RunningCompaction> {
        self.compactions.iter().flatten()
    }

    fn is_quiet(&self) -> bool {
        self.flush.is_none() && self.running().next().is_none()
    }

    fn goals(&self) -> impl Iterator<Item = Goal> {
        self.goals.iter().map(|waiting| waiting.goal)
    }

    /// A job counts only once it has ended, by when it has let go of the files that it replaced.
    fn is_reached(&self, goal: Goal, facts: &Facts<'_>) -> bool {
        match goal {
            Goal::Flushed(seq) => match self.flush {
                Some(flush) => seq <= flush.flushed_before,
                None => seq <= facts.version.flushed || facts.oldest_generation.is_none(),
            },
            Goal::Compacted { before } => {
                self.running().all(|compaction| compaction.oldest_run.is_none_or(|id| id >= before))
                    && !Picker::new(facts.version, facts.horizon, Policy::Everything { before })
                        .has_requested_work()
            }
            Goal::Shallow => facts.version.depth() <= MOST_LAYERS,
            Goal::Quiet => self.is_quiet(),
        }
    }

    fn wants_flush(&self, facts: &Facts<'_>) -> bool {
        let Some(oldest) = facts.oldest_generation else { return false };
        if self.flush.is_some() || facts.now < self.flush_backoff.until {
            return false;
        }
        let is_for_goal = self.goals().any(|goal| goal.needs_flushes() && !self.is_reached(goal, facts));
        is_for_goal || (oldest == OldestGeneration::Due && !facts.is_pristine)
    }

    fn next_compaction(&self, facts: &Facts<'_>) -> Option<Job> {
        // The first shard has the log, so it is the last to be given one.
        let shard = self.compactions.iter().rposition(Option::is_none)?;
        let is_for_goal = self.goals().any(Goal::needs_compactions);
        if facts.now < self.compaction_backoff.until
            || !(is_for_goal || (facts.may_plan && !facts.is_pristine))
        {
            return None;
        }
        let is_taken = |range: &KeyRange| self.running().any(|compaction| compaction.range == *range);
        let is_still_set_aside =
            |set_aside: &&SetAside| set_aside.retry_at.is_none_or(|time| facts.now < time);
        let unreadable: Vec<_> =
            self.set_aside.iter().filter(is_still_set_aside).map(|set_aside| &set_aside.layers).collect();
        let (plan, reason) =
            Picker::new(facts.version, facts.horizon, self.policy(facts)).pick(is_taken, &unreadable)?;
        Some(Job::Compaction { shard, plan, reason })
    }

    fn policy(&self, facts: &Facts<'_>) -> Policy {
        let requests = self.goals().filter_map(|goal| match goal {
            Goal::Compacted { before } => Some(before),
            _ => None,
        });
        match requests.max() {
            Some(before) => Policy::Everything { before },
            None if facts.disk > DiskState::Roomy => Policy::ShortOfSpace,
            None if facts.load == Load::Busy => Policy::UnderLoad,
            None => Policy::AtRest,
        }
    }

    /// A goal that came after the job had started gets a try of its own, since the cause may have gone by then.
    fn fail_goals(&mut self, needs_job: fn(Goal) -> bool, job: JobNumber, error: &Error) {
        let ended = self.goals.extract_if(.., |waiting| needs_job(waiting.goal) && waiting.after_job < job);
        self.failed.extend(ended.map(|waiting| (waiting.answer, error.clone())));
    }
}
