//! Which tasks run on which shard.

use super::{directory::DirLock, executor::Executor, thread_pool::ThreadPool};
use crate::{
    background::{Owners, Requests, ShardQueues, closing, load, log_supplier, progress, scheduling},
    base::Result,
    io::{IoPath, JobQueue, Jobs, Lane, Latch, Mailbox},
    ring::ShardId,
};
use futures_util::StreamExt;
use std::sync::Arc;

/// The ends of one shard's channels that the shard itself holds.
pub(super) struct ShardInbox {
    mailbox: Arc<Mailbox>,
    flushes: Jobs,
    compactions: Jobs,
    jobs: Jobs,
}

pub(super) fn channels(caller: &Lane) -> (ShardQueues, ShardInbox) {
    let mailbox = Mailbox::new();
    let lane = caller.through(mailbox.clone());
    let (flush_queue, flushes) = JobQueue::new(&lane);
    let (compaction_queue, compactions) = JobQueue::new(&lane);
    let (job_queue, jobs) = JobQueue::new(&lane);
    let queues = ShardQueues { flushes: flush_queue, compactions: compaction_queue, jobs: job_queue };
    (queues, ShardInbox { mailbox, flushes, compactions, jobs })
}

/// What the shards take with them.
pub(super) struct Launch {
    pub inboxes: Vec<ShardInbox>,
    /// `None` for a database that is only read, which has no scheduler.
    pub requests: Option<Requests>,
    /// Released when the last shard has ended.
    pub locks: Vec<DirLock>,
    /// Set after that.
    pub closed: Arc<Latch>,
}

pub(super) fn start(owners: &Arc<Owners>, launch: Launch) -> Result<IoPath> {
    let Launch { inboxes, mut requests, locks, closed } = launch;
    let (panicked, ended) = (owners.clone(), owners.clone());
    let pool = ThreadPool::new(
        inboxes.iter().map(|inbox| inbox.mailbox.clone()).collect(),
        move |error| {
            panicked.lifecycle.fail(error);
            panicked.controller.stop();
            panicked.read_states.close();
        },
        move |outcome| {
            release(&ended);
            drop(locks);
            closed.set(outcome);
        },
    );
    let (last, mut io_path) = (inboxes.len() - 1, IoPath::default());
    for (shard, inbox) in inboxes.into_iter().enumerate() {
        let mailbox = inbox.mailbox.clone();
        let mut executor = Executor::new(mailbox.clone(), pool.clone());
        add_shard_tasks(&mut executor, owners, shard, inbox);
        if shard == last {
            match requests.take() {
                Some(requests) => add_writer_tasks(&mut executor, owners, requests, pool.clone()),
                None => add_reader_tasks(&mut executor, owners, pool.clone()),
            }
        }
        let spawned = owners.housekeeping_lane().platform().spawn(mailbox, Box::new(executor));
        io_path = spawned.inspect_err(|error| pool.shut_down(Err(error.clone())))?;
    }
    Ok(io_path)
}

/// Recovery commits nothing, so it would be taken for silence.
pub(super) fn start_after_recovery(owners: &Arc<Owners>) {
    let measured = owners.clone();
    let endless = owners.housekeeper().run(async move |_| {
        load::run(&measured).await;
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
    executor.add_background(owners, async |_| inbox.jobs.for_each_concurrent(None, |job| job).await);
    executor.add_background(owners, async |_| inbox.flushes.for_each(|job| job).await);
    executor.add_background(owners, async |_| inbox.compactions.for_each(|job| job).await);
}

/// The last shard does the housekeeping.
fn add_writer_tasks(
    executor: &mut Executor,
    owners: &Arc<Owners>,
    requests: Requests,
    pool: Arc<ThreadPool>,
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
    executor.add_background(owners, async |owners| progress::run(&owners).await);
    executor.add_background(owners, async |owners| owners.cleaner.run(owners.housekeeping_lane()).await);
    executor.add_background(owners, async move |owners| {
        owners.lifecycle.wait_until_closing().await;
        pool.shut_down(closing::close(&owners).await);
    });
}

fn add_reader_tasks(executor: &mut Executor, owners: &Arc<Owners>, pool: Arc<ThreadPool>) {
    executor.add_foreground(owners, async |owners| owners.controller.run_stopper().await);
    executor.add_background(owners, async move |owners| {
        owners.lifecycle.wait_until_closing().await;
        pool.shut_down(closing::close_unchanged(&owners).await);
    });
}

/// Gives back descriptors and memory, though handles may be kept.
fn release(owners: &Owners) {
    owners.lifecycle.end_closing();
    owners.controller.stop();
    owners.store.close_files();
    owners.log.location.release();
    owners.store.cache.close();
    owners.housekeeping_lane().buffers().close();
    owners.controller.release_memory();
}
