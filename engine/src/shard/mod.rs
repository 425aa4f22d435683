//! A running engine: its shards, the tasks on each, and its start from what is on disk.

mod checkpoint;
mod directory;
mod executor;
mod recovery;

pub use directory::Access;
pub(crate) use directory::{Paths, create_dirs, lock, manifest_of_copy, unfinished};
pub(crate) use executor::{Crew, Executor};

use crate::{
    base::Result,
    commit::Commits,
    format::Origin,
    io::{Bell, IoPath, JobQueue, Jobs, Lane, Latch, Mailbox, Platform, at_once, block_on},
    log::LogDir,
    memory::{Budget, BufferPool},
    run::{PageCache, Store},
    tree::{Tree, Views},
    upkeep::{Counters, Ledger, Supply, Upkeep},
};
use directory::Directory;

use futures_util::{FutureExt, StreamExt};
use std::{sync::Arc, time::Duration};

pub(crate) struct Config {
    pub paths: Paths,
    pub shards: usize,
    pub budget: Budget,
    pub page_cache: PageCache,
    pub sync_window: Option<Duration>,
    /// `None` keeps what the database remembers.
    pub change_retention: Option<u64>,
}

/// Who does a read's I/O.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Via {
    /// The thread that asks, so the read is never pending.
    Caller,
    Shard,
}

pub(crate) struct Engine {
    pub commits: Arc<Commits>,
    pub views: Arc<Views>,
    pub store: Arc<Store>,
    pub upkeep: Arc<Upkeep>,
    pub log: LogDir,
    pub caller: Lane,
    pub no_io: Lane,
    /// Where callers send lookups, and work that must end even if they stop waiting for it.
    /// This and `lanes` have one for each shard.
    pub errands: Vec<JobQueue>,
    pub lanes: Vec<Lane>,
    pub io_path: IoPath,
    pub direct_io: bool,
    pub is_read_only: bool,
    pub last_writer: Option<Counters>,
    close_bell: Arc<Bell>,
    /// Set when the shards have ended and the directory is free.
    pub closed: Arc<Latch>,
}

impl Engine {
    pub fn open(platform: Arc<dyn Platform>, config: Config) -> Result<Self> {
        let Config { paths, shards, budget, page_cache, sync_window, change_retention } = config;
        let caller = Lane::caller(platform.clone(), BufferPool::new(budget.spare_buffers));
        let directory = at_once(Directory::open(&caller, &paths))?;
        let (database, origin) = (directory.manifest.database, Origin(platform.random()?));
        let counters = (directory.next_file(), directory.manifest.expired_through);
        let store =
            Arc::new(Store::new(paths.data, origin, budget, counters, (platform.machine(), page_cache))?);
        let tree = Arc::new(at_once(Tree::load(&directory.manifest.tree, &store, &caller, shards))?);
        let views = Views::new(tree.clone());

        let mailboxes: Vec<_> = (0..shards).map(|_| Mailbox::new()).collect();
        let lanes: Vec<_> = mailboxes.iter().map(|mailbox| caller.through(mailbox.clone())).collect();
        let commits = Arc::new(Commits::new(
            (views.clone(), budget, database),
            (caller.clone(), lanes.clone()),
            sync_window,
        ));
        let (flush_queues, flushes): (Vec<_>, Vec<_>) = lanes.iter().map(JobQueue::new).unzip();
        let (errands, lookups): (Vec<_>, Vec<_>) = lanes.iter().map(JobQueue::new).unzip();
        let queues = flushes.into_iter().zip(lookups).collect();
        let upkeep = Arc::new(Upkeep::new(
            (commits.clone(), views.clone(), store.clone()),
            flush_queues,
            (
                Ledger::new(directory.manifest.clone(), tree, directory.reserves.clone()),
                Supply::new(
                    (directory.log.clone(), directory.owner.clone()),
                    directory.segments.clone(),
                    directory.next_segment(),
                ),
            ),
        ));
        let mut engine = Self {
            commits,
            views,
            store,
            upkeep,
            log: directory.log.clone(),
            no_io: caller.without_io(),
            caller,
            errands,
            lanes,
            io_path: IoPath::default(),
            direct_io: directory.direct_io,
            is_read_only: paths.access == Access::Read,
            last_writer: Counters::decode(&directory.manifest.last_writer),
            close_bell: Arc::default(),
            closed: Latch::new(&platform, Duration::ZERO),
        };

        if engine.is_read_only {
            engine.commits.forbid_writes();
        }
        let started = engine.start_shards(&directory, mailboxes, queues);
        if let Err(error) = started.and_then(|()| engine.block_on(recovery::replay(&engine, &directory))) {
            // Failing first keeps closing from changing any file.
            engine.commits.fail(&error);
            drop(directory);
            engine.begin_close();
            let _ = engine.closed.wait();
            return Err(error);
        }
        if let Some(bytes) = change_retention.filter(|_| !engine.is_read_only) {
            engine.block_on(engine.upkeep.set_retention(bytes));
        }
        directory.orphans().for_each(|orphan| engine.store.discard(orphan));
        engine.commits.quiet_bell.ring();
        tracing::info!(dir = %engine.store.dir.display(), shards, io = %engine.io_path, direct_io = engine.direct_io, "opened");
        Ok(engine)
    }

    fn start_shards(
        &mut self,
        directory: &Directory,
        mailboxes: Vec<Arc<Mailbox>>,
        queues: Vec<(Jobs, Jobs)>,
    ) -> Result<()> {
        let (commits, views) = (self.commits.clone(), self.views.clone());
        let (store, locks, closed) = (self.store.clone(), directory.locks.clone(), self.closed.clone());
        let crew = Crew::new(
            mailboxes.clone(),
            move |error| {
                commits.fail(error);
                views.close();
            },
            move |outcome| {
                store.close_files();
                drop(locks);
                closed.set(outcome);
            },
        );
        for (shard, (mailbox, queue)) in mailboxes.into_iter().zip(queues).enumerate() {
            let executor = self.executor(shard, Executor::new(mailbox.clone(), crew.clone()), queue, &crew);
            let spawned = self.caller.platform().spawn(mailbox, Box::new(executor));
            self.io_path = spawned.inspect_err(|error| crew.dismiss(Err(error.clone())))?;
        }
        Ok(())
    }

    /// The first shard has the log and the last the housekeeping. All apply, flush and merge.
    fn executor(
        &self,
        shard: usize,
        mut executor: Executor,
        (flushes, lookups): (Jobs, Jobs),
        crew: &Arc<Crew>,
    ) -> Executor {
        let (commits, upkeep) = (&self.commits, &self.upkeep);
        if shard == 0 {
            executor.add_foreground(commits, async move |commits| commits.run_log().await);
        }
        executor.add_foreground(commits, async move |commits| commits.run_applier(shard).await);
        let (is_last, is_read_only) = (shard == self.lanes.len() - 1, self.is_read_only);
        if is_last && !is_read_only {
            executor.add_foreground(upkeep, async move |upkeep| upkeep.run_supplier().await);
        }
        executor.add_background(upkeep, async move |_| lookups.for_each_concurrent(None, |job| job).await);
        if is_last {
            let (bell, crew) = (self.close_bell.clone(), crew.clone());
            executor.add_background(upkeep, async move |upkeep| {
                bell.rung().await;
                crew.dismiss(if is_read_only { upkeep.close_unchanged() } else { upkeep.close().await });
            });
        }
        if is_last && !is_read_only {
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

    #[inline]
    pub fn lane(&self, via: Via) -> &Lane {
        if via == Via::Caller { &self.caller } else { &self.lanes[self.lanes.len() - 1] }
    }

    /// Spreads async callers' reads over the shards.
    pub fn lane_for(&self, key: &[u8]) -> &Lane {
        &self.lanes[key.last().map_or(0, |&byte| usize::from(byte)) % self.lanes.len()]
    }

    /// Has the housekeeping shard do a job, which goes on even if the future is dropped.
    pub fn errand<T, F, J>(&self, job: J) -> impl Future<Output = Result<T>> + use<T, F, J>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
        J: FnOnce(Lane) -> F,
    {
        self.errands[self.errands.len() - 1].run(job)
    }

    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        // Most calls need not wait, and then need nothing to be woken by.
        let mut future = std::pin::pin!(future);
        future.as_mut().now_or_never().unwrap_or_else(|| block_on(self.caller.platform(), future))
    }

    /// Closing goes on by itself from here, and ends by setting `closed`.
    pub fn begin_close(&self) {
        self.commits.stop_admitting();
        self.close_bell.ring();
    }
}
