use super::{Ledger, Need, Upkeep, retry_delay};
use crate::{
    base::{Error, ErrorKind, Result},
    io::{Activity, Lane},
    jobs::{CompactionFailure, compact},
    ring::ShardId,
    version::{CompactionPlan, Eagerness, Horizon, Slice, Unreadable},
};
use futures_util::{
    future::{Either, select},
    lock::MutexGuard,
};
use std::{pin::pin, sync::atomic::Ordering::SeqCst};

impl Upkeep {
    /// A shard's task: takes the most urgent merge that no other shard has taken.
    pub async fn run_merger(&self, shard: ShardId) {
        let (lane, mut failures) = (&self.shards[shard].lane, 0);
        loop {
            let chores = self.read_states.chores.listen();
            let Some(plan) = self.claim_merge().await else {
                let ledger = self.ledger.lock().await;
                let retry_at = ledger.obstacles.unreadable.iter().filter_map(|layers| layers.retry_at).min();
                drop(ledger);
                lane.wait(chores, retry_at).await;
                continue;
            };
            let output = self.write_merge(lane, &plan).await;
            let merged = self.end_merge(lane, plan, output).await;
            self.merge_ended.notify();
            if merged.is_err() {
                self.back_off(lane, failures).await;
            }
            failures = if merged.is_ok() { 0 } else { failures + 1 };
        }
    }

    /// Waits for the merges that have begun, and lets none begin while the guard lasts.
    pub(super) async fn pause_merges(&self) -> MutexGuard<'_, ()> {
        let paused = self.claiming.lock().await;
        loop {
            let ended = self.merge_ended.listen();
            if self.ledger.lock().await.obstacles.merging.is_empty() {
                return paused;
            }
            ended.await;
        }
    }

    async fn claim_merge(&self) -> Option<CompactionPlan> {
        let _claiming = self.claiming.lock().await;
        let mut ledger = self.ledger.lock().await;
        let now = self.lane().now();
        ledger.obstacles.unreadable.retain(|layers| layers.retry_at.is_none_or(|time| now < time));
        let plan = self.next_merge(&ledger)?;
        plan.expires_through().into_iter().for_each(|deadline| self.store.note_expired(deadline));
        ledger.obstacles.merging.push(plan.vnode.range.clone());
        Some(plan)
    }

    fn next_merge(&self, ledger: &Ledger) -> Option<CompactionPlan> {
        if self.stop_merging.0.load(SeqCst) || self.commits.check_health().is_err() {
            return None;
        }
        let eagerness = match ledger.compacting_before {
            Some(before) => Eagerness::Compact(before),
            None if self.is_short_of_space.load(SeqCst) => Eagerness::ShortOfSpace,
            None if self.is_idle() => Eagerness::Idle,
            None => Eagerness::Busy,
        };
        // Reading a checkpoint leaves it as it is, so that it can be brought up to date.
        if ledger.manifest.head.checkpoint_of.is_some() && ledger.compacting_before.is_none() {
            return None;
        }
        ledger.version.plan_compaction(&ledger.obstacles, eagerness, self.expiry_horizon(ledger))
    }

    pub(super) fn expiry_horizon(&self, ledger: &Ledger) -> Horizon {
        self.read_states.expiry_horizon(ledger.version.flushed, self.lane())
    }

    /// Gives up if the database closes: a merge can take seconds, and nothing depends on it.
    async fn write_merge(&self, lane: &Lane, plan: &CompactionPlan) -> Result<Option<Slice>> {
        let stopped = self.stop_merging.1.listen();
        if self.stop_merging.0.load(SeqCst) {
            return Err(Error::closed());
        }
        let spacing = self.read_states.current()?.version.sample_spacing(
            0,
            self.shards.len(),
            self.store.budget.smallest_vnode,
        );
        match select(pin!(compact(&self.store, lane, plan, spacing)), stopped).await {
            Either::Left((Ok(output), _)) => Ok(output),
            Either::Left((Err(CompactionFailure::Reading(error)), _)) if !error.may_pass() => {
                tracing::error!(%error, "a merge could not read its input, which is set aside");
                lane.note(Activity::MergeSetAside);
                let ledger = &mut *self.ledger.lock().await;
                let may_be_passing = error.kind() != ErrorKind::Corrupt;
                ledger.obstacles.unreadable.push(Unreadable {
                    range: plan.vnode.range.clone(),
                    age: plan.vnode.layers[plan.inputs.end - 1].age,
                    retry_at: may_be_passing.then(|| lane.now() + retry_delay(ledger.read_failures)),
                });
                ledger.read_failures = ledger.read_failures.saturating_add(1);
                Err(error)
            }
            Either::Left((Err(CompactionFailure::Reading(error) | CompactionFailure::Writing(error)), _)) => {
                self.note_outcome(Err(error))
            }
            Either::Right(_) => Err(Error::closed()),
        }
    }

    async fn end_merge(
        &self,
        lane: &Lane,
        plan: CompactionPlan,
        output: Result<Option<Slice>>,
    ) -> Result<()> {
        let mut ledger = self.ledger.lock().await;
        ledger.obstacles.merging.retain(|range| *range != plan.vnode.range);
        let committed = async {
            // While a vnode is being merged, all that happens to it is that flushes add layers on top.
            let mut vnodes = ledger.version.vnodes.clone();
            plan.apply(&mut vnodes[ledger.version.vnode_of(&plan.vnode.range.start)], output?);
            let (flushed, log) = (ledger.version.flushed, ledger.log.clone());
            self.commit_version(lane, &mut ledger, (flushed, vnodes), log, Need::Routine).await
        };
        let committed = committed.await;
        match &committed {
            Ok(()) => {
                lane.note(Activity::Merge);
                if ledger.obstacles.unreadable.is_empty() {
                    ledger.read_failures = 0;
                }
                tracing::debug!(layers = plan.inputs.len(), depth = ledger.version.depth(), "merged");
                self.publish(&ledger);
            }
            Err(error) => ledger.merge_failures = (ledger.merge_failures.0 + 1, Some(error.clone())),
        }
        // Whoever finds the merge done must find its inputs in the trash.
        drop(plan);
        committed
    }

    /// Lets merges try what they could not read again.
    pub(super) async fn retry_unreadable(&self) {
        self.ledger.lock().await.obstacles.unreadable.clear();
    }

    /// How many merges have failed so far.
    pub(super) async fn failed_merges(&self) -> u64 {
        self.ledger.lock().await.merge_failures.0
    }

    /// Waits for merges to bring something about, unless more than `failures` have failed first.
    pub(super) async fn merge_until(&self, failures: u64, is_done: impl Fn(&Ledger) -> bool) -> Result<()> {
        self.read_states.chores.notify();
        loop {
            let (ended, chores) = (self.merge_ended.listen(), self.read_states.chores.listen());
            let ledger = self.ledger.lock().await;
            self.commits.check_health()?;
            match &ledger.merge_failures {
                _ if is_done(&ledger) => return Ok(()),
                (count, Some(error)) if *count > failures => return Err(error.clone()),
                _ if self.stop_merging.0.load(SeqCst) => return Err(Error::closed()),
                _ if ledger.obstacles.merging.is_empty() && self.next_merge(&ledger).is_none() => {
                    debug_assert!(!ledger.obstacles.unreadable.is_empty(), "no merge leads to the goal");
                    return Err(Error::new(ErrorKind::Io, "the merges that are left cannot be made"));
                }
                _ => drop(ledger),
            }
            self.retry.notify();
            select(ended, chores).await;
        }
    }
}
