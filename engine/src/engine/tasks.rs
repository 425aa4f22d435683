//! Which tasks run on which shard.

use super::directory::DirLock;
use crate::{
    background::{
        Owners, Requests, ShardQueues, closing, deferring, load, log_supplier, progress, scheduling,
    },
    io::{JobQueue, Jobs, Lane, Latch, Port, shield},
    ring::ShardId,
    runtime::{Attachment, Executor, Membership},
};
use futures_util::StreamExt;
use std::sync::Arc;

/// The ends of one shard's channels that the shard itself holds.
pub(super) struct ShardInbox {
    port: Arc<Port>,
    flushes: Jobs,
    compactions: Jobs,
    jobs: Jobs,
}

pub(super) fn channels(caller: &Lane, port: Arc<Port>) -> (ShardQueues, ShardInbox) {
    let lane = caller.through(port.clone());
    let (flush_queue, flushes) = JobQueue::new(&lane);
    let (compaction_queue, compactions) = JobQueue::new(&lane);
    let (job_queue, jobs) = JobQueue::new(&lane);
    let queues = ShardQueues { flushes: flush_queue, compactions: compaction_queue, jobs: job_queue };
    (queues, ShardInbox { port, flushes, compactions, jobs })
}

/// What the shards take with them.
pub(super) struct Launch {
    pub membership: Membership,
    pub inboxes: Vec<ShardInbox>,
    /// `None` for a database that is only read, which has no scheduler.
    pub requests: Option<Requests>,
    /// Released when the last executor has ended.
    pub locks: Vec<DirLock>,
    /// Set after that.
    pub closed: Arc<Latch>,
}

pub(super) fn start(owners: &Arc<Owners>, launch: Launch) {
    let Launch { membership, inboxes, mut requests, locks, closed } = launch;
    let (panicked, ended, host) = (owners.clone(), owners.clone(), membership.host().clone());
    let closer = owners.housekeeping_lane().closer().clone();
    closer.start(inboxes[0].port.clone());
    let attachment = Attachment::new(
        inboxes.iter().map(|inbox| inbox.port.clone()).collect(),
        move |error| {
            panicked.lifecycle.fail(error);
            panicked.controller.stop();
            panicked.read_states.close();
        },
        move |outcome| {
            shield(|| release(&ended));
            membership.close_files();
            drop((ended, locks));
            closer.finish(move || membership.leave(move || closed.set(outcome)));
        },
    );
    let last = inboxes.len() - 1;
    for (shard, inbox) in inboxes.into_iter().enumerate() {
        let mut executor = Executor::new(inbox.port.clone(), attachment.clone());
        add_shard_tasks(&mut executor, owners, shard, inbox);
        if shard == last {
            match requests.take() {
                Some(requests) => add_writer_tasks(&mut executor, owners, requests, attachment.clone()),
                None => add_reader_tasks(&mut executor, owners, attachment.clone()),
            }
        }
        host.attach(executor);
    }
}

/// Recovery commits nothing, so it would be taken for silence.
pub(super) fn start_after_recovery(owners: &Arc<Owners>) {
    let measured = owners.clone();
    let endless = owners.housekeeper().run(async move |_| {
        measured.claim_room_for_flushes();
        load::run(&measured).await;
        // Writes have stopped, and so no flush is coming.
        measured.disk.claim(0);
        Ok(())
    });
    drop(endless);
}

/// The first shard has the log. All apply, flush and compact.
fn add_shard_tasks(executor: &mut Executor, owners: &Arc<Owners>, shard: ShardId, inbox: ShardInbox) {
    if shard == 0 {
        executor.add_foreground(owners, async |owners| {
            owners.pipeline.run_log(&owners.shards[0].jobs.lane).await
        });
    }
    executor.add_foreground(owners, async move |owners| {
        owners.pipeline.run_applier(shard, &owners.shards[shard].jobs.lane).await
    });
    executor.add_foreground(owners, async move |owners| {
        owners.values.run(shard, &owners.shards[shard].jobs.lane).await
    });
    executor.add_background(owners, async |_| inbox.jobs.for_each_concurrent(None, |job| job).await);
    executor.add_background(owners, async |_| inbox.flushes.for_each(|job| job).await);
    executor.add_background(owners, async |_| inbox.compactions.for_each(|job| job).await);
}

/// The last shard does the housekeeping.
fn add_writer_tasks(
    executor: &mut Executor,
    owners: &Arc<Owners>,
    requests: Requests,
    attachment: Arc<Attachment>,
) {
    executor.add_foreground(owners, async |owners| owners.controller.run_stopper().await);
    executor.add_foreground(owners, async |owners| log_supplier::run(&owners).await);
    executor.add_foreground(owners, async |owners| {
        owners.controller.run_wait_queue(owners.housekeeping_lane()).await
    });
    executor.add_foreground(owners, async |owners| {
        owners.gate.contenders.run_timer(owners.housekeeping_lane()).await
    });
    executor.add_background(owners, |owners| scheduling::run(owners, requests));
    executor.add_background(owners, async |owners| deferring::run(&owners).await);
    executor.add_background(owners, async |owners| progress::run(&owners).await);
    executor.add_background(owners, async |owners| owners.cleaner.run(owners.housekeeping_lane()).await);
    executor.add_background(owners, async move |owners| {
        owners.lifecycle.wait_until_closing().await;
        attachment.shut_down(Box::pin(closing::close(&owners)).await);
    });
}

fn add_reader_tasks(executor: &mut Executor, owners: &Arc<Owners>, attachment: Arc<Attachment>) {
    executor.add_foreground(owners, async |owners| owners.controller.run_stopper().await);
    executor.add_background(owners, async move |owners| {
        owners.lifecycle.wait_until_closing().await;
        attachment.shut_down(Box::pin(closing::close_unchanged(&owners)).await);
    });
}

/// Gives back descriptors and memory, though handles may be kept.
fn release(owners: &Owners) {
    owners.lifecycle.end_closing();
    owners.controller.stop();
    owners.log.location.release();
    owners.deferred.unmap();
    owners.disk.claim(0);
    owners.store.close();
    owners.controller.release_memory();
}
