//! Which tasks run on which shard.

use super::{Crew, DirLock, Engine, Executor};
use crate::{
    base::Result,
    io::{Jobs, Mailbox},
};
use futures_util::StreamExt;
use std::sync::Arc;

/// The ends of one shard's channels that the shard itself holds.
pub(super) struct Post {
    pub mailbox: Arc<Mailbox>,
    pub flushes: Jobs,
    pub errands: Jobs,
}

impl Engine {
    pub(super) fn start_shards(&mut self, locks: Vec<DirLock>, posts: Vec<Post>) -> Result<()> {
        let (commits, read_states) = (self.commits.clone(), self.read_states.clone());
        let (store, log, closed) = (self.store.clone(), self.log.location.clone(), self.closed.clone());
        let (buffers, memtables) = (self.caller.buffers().clone(), self.commits.clone());
        let crew = Crew::new(
            posts.iter().map(|post| post.mailbox.clone()).collect(),
            move |error| {
                commits.fail(error);
                read_states.close();
            },
            move |outcome| {
                store.close_files();
                log.release();
                store.cache.close();
                buffers.close();
                memtables.release_memory();
                drop(locks);
                closed.set(outcome);
            },
        );
        for (shard, post) in posts.into_iter().enumerate() {
            let (mailbox, executor) = (post.mailbox.clone(), self.executor(shard, post, &crew));
            let spawned = self.caller.platform().spawn(mailbox, Box::new(executor));
            self.io_path = spawned.inspect_err(|error| crew.dismiss(Err(error.clone())))?;
        }
        Ok(())
    }

    /// The first shard has the log and the last the housekeeping. All apply, flush and merge.
    fn executor(&self, shard: usize, Post { mailbox, flushes, errands }: Post, crew: &Arc<Crew>) -> Executor {
        let mut executor = Executor::new(mailbox, crew.clone());
        let (commits, upkeep) = (&self.commits, &self.upkeep);
        if shard == 0 {
            executor.add_foreground(commits, async move |commits| commits.run_log().await);
        }
        executor.add_foreground(commits, async move |commits| commits.run_applier(shard).await);
        let (is_last, is_read_only) = (shard == self.lanes.len() - 1, self.is_read_only);
        if is_last && !is_read_only {
            executor.add_foreground(upkeep, async move |upkeep| upkeep.run_supplier().await);
            let lane = self.lanes[shard].clone();
            executor.add_foreground(commits, async move |commits| commits.run_line(&lane).await);
        }
        executor.add_background(upkeep, async move |_| errands.for_each_concurrent(None, |job| job).await);
        if is_last {
            let (bell, crew) = (self.close_bell.clone(), crew.clone());
            executor.add_background(upkeep, async move |upkeep| {
                bell.rung().await;
                crew.dismiss(if is_read_only {
                    upkeep.close_unchanged().await
                } else {
                    upkeep.close().await
                });
            });
        }
        if is_last && !is_read_only {
            executor.add_background(upkeep, async move |upkeep| upkeep.run_recorder().await);
            executor.add_background(upkeep, async move |upkeep| upkeep.run_flusher().await);
            executor.add_background(upkeep, async move |upkeep| upkeep.run_sweeper().await);
            executor.add_background(upkeep, async move |upkeep| upkeep.run_idler().await);
            executor.add_background(upkeep, async move |upkeep| upkeep.run_expirer().await);
        }
        if !is_read_only {
            executor.add_background(upkeep, async move |_| flushes.for_each(|job| job).await);
            executor.add_background(upkeep, async move |upkeep| upkeep.run_merger(shard).await);
        }
        executor
    }
}
