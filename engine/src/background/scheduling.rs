//! The scheduler's task: tells it what has happened, and starts the jobs that it chooses.

use super::{
    compaction,
    flush::Flusher,
    goals::{Answer, Request, Requests},
    owners::Owners,
};
use crate::{
    base::{Error, Result},
    io::Time,
    ring::ShardId,
    scheduler::{CompactionEnd, Facts, Job, Load, OldestGeneration, Scheduler},
    space::DiskState,
    version::{Horizon, SKIPS_WORTH_A_FLUSH, Version},
};
use futures_util::{
    FutureExt, StreamExt,
    future::{AbortHandle, BoxFuture},
    stream::FuturesUnordered,
};
use std::{
    future::poll_fn,
    sync::{Arc, atomic::Ordering::Relaxed},
    task::Poll,
    time::Duration,
};

/// Deadlines are looked at no more often than this, and no less often, since timers stop while a machine sleeps.
const SHORTEST_EXPIRY_CHECK: Duration = Duration::from_secs(1);
const LONGEST_EXPIRY_CHECK: Duration = Duration::from_secs(60);
/// Looking for a compaction walks every layer. Beyond so many layers it is done at most once in this long for each,
/// so that a stream of small flushes does not pay for the size of the database.
const LAYERS_PLANNED_FREELY: usize = 64;
const PLANNING_PAUSE_PER_LAYER: Duration = Duration::from_micros(10);

enum Ended {
    Flush(Result<()>),
    Compaction(ShardId, CompactionEnd),
}

struct Driver {
    owners: Arc<Owners>,
    scheduler: Scheduler<Answer>,
    flusher: Arc<Flusher>,
    /// The jobs run on the shards. These only hear how they end.
    running: FuturesUnordered<BoxFuture<'static, Ended>>,
    /// Gives up each shard's latest compaction.
    aborts: Vec<Option<AbortHandle>>,
    load: Load,
    disk: DiskState,
    next_planning: Time,
    next_expiry_check: Option<Time>,
}

/// What [`Facts`] borrows.
struct Observed {
    oldest_generation: Option<OldestGeneration>,
    version: Arc<Version>,
    horizon: Horizon,
}

pub(crate) async fn run(owners: Arc<Owners>, mut requests: Requests) {
    let lane = owners.housekeeping_lane();
    let mut driver = Driver::new(owners.clone());
    let mut hinted = owners.read_states.hints.listen();
    loop {
        let mut failed = owners.lifecycle.changed();
        let mut disk_changed = owners.disk.changed();
        let mut version_changed = owners.versions.changed();
        let mut generation_frozen = owners.gate.generation_frozen.rung();
        let deadline = driver.schedule().await;
        let something_happened = poll_fn(|context| {
            let mut has_news = false;
            while let Poll::Ready(Some(request)) = requests.poll_next_unpin(context) {
                driver.note_request(request);
                has_news = true;
            }
            while let Poll::Ready(Some(ended)) = driver.running.poll_next_unpin(context) {
                driver.note_ended(ended);
                has_news = true;
            }
            let has_hint = hinted.poll_unpin(context).is_ready();
            if has_hint {
                hinted = owners.read_states.hints.listen();
            }
            if version_changed.poll_unpin(context).is_ready() || has_hint {
                driver.check_expiry_by(lane.now() + SHORTEST_EXPIRY_CHECK);
                has_news = true;
            }
            has_news |= generation_frozen.poll_unpin(context).is_ready();
            has_news |= disk_changed.poll_unpin(context).is_ready();
            has_news |= failed.poll_unpin(context).is_ready();
            if has_news { Poll::Ready(()) } else { Poll::Pending }
        });
        lane.wait(something_happened, deadline).await;
        lane.yield_now().await;
    }
}

impl Driver {
    fn new(owners: Arc<Owners>) -> Self {
        let shards = owners.shards.len();
        Self {
            scheduler: Scheduler::new(shards),
            flusher: Arc::new(Flusher::new(owners.clone())),
            running: FuturesUnordered::new(),
            aborts: vec![None; shards],
            load: Load::Busy,
            disk: DiskState::Roomy,
            next_planning: Time::ZERO,
            next_expiry_check: Some(Time::ZERO),
            owners,
        }
    }

    fn note_request(&mut self, request: Request) {
        match request {
            Request::Reach(goal, answer) => self.scheduler.add_goal(goal, answer),
            Request::SetLoad(load) => self.load = load,
            Request::Pause => self.scheduler.set_paused(true),
            Request::Resume => self.scheduler.set_paused(false),
            Request::Stop => {
                self.scheduler.halt(Error::closed());
                self.aborts.iter().flatten().for_each(AbortHandle::abort);
            }
        }
    }

    fn check_expiry_by(&mut self, time: Time) {
        self.next_expiry_check = Some(self.next_expiry_check.map_or(time, |planned| planned.min(time)));
    }

    fn note_ended(&mut self, ended: Ended) {
        let now = self.owners.housekeeping_lane().now();
        match ended {
            Ended::Flush(outcome) => self.scheduler.note_flush_ended(outcome, now),
            Ended::Compaction(shard, end) => self.scheduler.note_compaction_ended(shard, end, now),
        }
    }

    /// Starts every job that is due and answers the goals. Returns when to do so again if nothing happens.
    async fn schedule(&mut self) -> Option<Time> {
        let owners = self.owners.clone();
        if let Err(failure) = owners.lifecycle.check_health() {
            self.scheduler.halt(failure);
        }
        if std::mem::replace(&mut self.disk, owners.disk.state()) > DiskState::Roomy
            && self.disk == DiskState::Roomy
        {
            self.scheduler.note_room_freed();
        }
        let now = owners.housekeeping_lane().now();
        let may_plan = self.next_planning <= now;
        let observed = loop {
            let observed = self.observe(None);
            match self.scheduler.next_job(&self.facts(&observed, now, may_plan)) {
                None => break observed,
                Some(Job::Flush) => self.start_flush(&observed.version),
                Some(Job::Compaction { .. }) => self.start_compaction(now, may_plan).await,
            }
        };
        for (answer, outcome) in self.scheduler.take_answers(&self.facts(&observed, now, may_plan)) {
            let _ = answer.send(outcome);
        }
        if may_plan {
            let layers: usize = observed.version.vnodes.iter().map(|vnode| vnode.layers.len()).sum();
            self.next_planning =
                now + PLANNING_PAUSE_PER_LAYER * layers.saturating_sub(LAYERS_PLANNED_FREELY) as u32;
        }
        if self.next_expiry_check.is_some_and(|time| time <= now) {
            let wait = observed.version.next_expiry(&observed.horizon);
            self.next_expiry_check =
                wait.map(|wait| now + wait.clamp(SHORTEST_EXPIRY_CHECK, LONGEST_EXPIRY_CHECK));
        }
        let postponed_planning = (!may_plan).then_some(self.next_planning);
        [self.scheduler.next_retry(now), self.next_expiry_check, postponed_planning]
            .into_iter()
            .flatten()
            .min()
    }

    fn observe(&self, locked: Option<&Arc<Version>>) -> Observed {
        let owners = &self.owners;
        let oldest_generation = owners.gate.buffers().oldest().map(|oldest| {
            let slows_scans =
                oldest.buffer.generation.skipped.load(Relaxed) >= SKIPS_WORTH_A_FLUSH.max(oldest.rows as u64);
            if oldest.is_frozen || oldest.is_asked_to_flush || slows_scans {
                OldestGeneration::Due
            } else {
                OldestGeneration::Filling
            }
        });
        let version = locked.cloned().unwrap_or_else(|| owners.versions.current());
        let horizon = owners.read_states.expiry_horizon(version.flushed, owners.housekeeping_lane());
        Observed { oldest_generation, version, horizon }
    }

    fn facts<'a>(&self, observed: &'a Observed, now: Time, may_plan: bool) -> Facts<'a> {
        Facts {
            now,
            version: &observed.version,
            horizon: &observed.horizon,
            oldest_generation: observed.oldest_generation,
            disk: self.disk,
            load: self.load,
            is_pristine: self.owners.versions.is_pristine(),
            may_plan,
        }
    }

    fn start_flush(&mut self, version: &Version) {
        self.scheduler.note_started(&Job::Flush, version);
        let flusher = self.flusher.clone();
        let flush = self.owners.housekeeper().run(async move |lane| flusher.flush_oldest(&lane).await);
        self.running.push(flush.map(Ended::Flush).boxed());
    }

    /// Plans again under the version set's lock, since an edit that was being written may have reshaped the vnode.
    async fn start_compaction(&mut self, now: Time, may_plan: bool) {
        let owners = self.owners.clone();
        let locked = owners.versions.lock().await;
        let observed = self.observe(Some(locked.version()));
        let Some(job @ Job::Compaction { .. }) =
            self.scheduler.next_job(&self.facts(&observed, now, may_plan))
        else {
            return;
        };
        self.scheduler.note_started(&job, &observed.version);
        let Job::Compaction { shard, plan, reason } = job else { unreachable!("it has just been matched") };
        tracing::debug!(?reason, layers = plan.inputs.len(), shard, "began a compaction");
        if let Some(deadline) = plan.expires_through() {
            owners.store.note_expired(deadline);
        }
        let claim = locked.claim(&plan.vnode.range);
        let (abort, aborted) = AbortHandle::new_pair();
        self.aborts[shard] = Some(abort);
        let job_owners = owners.clone();
        let compaction = owners.shards[shard]
            .compactions
            .run(async move |lane| Ok(compaction::run(&job_owners, &lane, plan, claim, aborted).await));
        let ended = move |end: Result<_>| Ended::Compaction(shard, end.unwrap_or_else(CompactionEnd::Failed));
        self.running.push(compaction.map(ended).boxed());
    }
}
