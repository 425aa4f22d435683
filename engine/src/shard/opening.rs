//! Starting an engine from what is on disk.

use super::{Access, Engine, Paths, directory::Directory, recovery, tasks::Post};
use crate::{
    base::Result,
    commit::Commits,
    format::{Origin, names::MANIFEST},
    io::{IoPath, JobQueue, Lane, Latch, Mailbox, Platform, SharedJobs, at_once, block_on},
    memory::{Budget, BufferPool},
    run::{PageCache, Store},
    upkeep::{Counters, Ledger, ProgressFile, Supply, Upkeep},
    version::{ReadStates, Version},
};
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

impl Engine {
    pub fn open(platform: Arc<dyn Platform>, config: Config) -> Result<Self> {
        platform.check_may_block()?;
        let caller = Lane::caller(platform, BufferPool::new(config.budget.spare_buffers));
        let mut directory = at_once(Directory::open(&caller, &config.paths))?;
        let (mut engine, posts) =
            Self::assemble(caller.resuming(directory.clock()), &config, &mut directory)?;
        if engine.is_read_only {
            engine.commits.forbid_writes();
        } else {
            at_once(directory.claim(&engine.caller))?;
        }
        let started = engine.start_shards(std::mem::take(&mut directory.locks), posts);
        if let Err(error) = started.and_then(|()| engine.block_on(recovery::replay(&engine, &directory))) {
            // Failing first keeps closing from changing any file.
            engine.commits.fail(&error);
            let _ = engine.begin_close().and_then(|()| engine.closed.wait());
            return Err(error);
        }
        if let Some(early) = &mut engine.early_expiry {
            early.last = early.last.min(engine.commits.last());
        }
        if let Some(bytes) = config.change_retention.filter(|_| !engine.is_read_only) {
            block_on(engine.caller.platform(), engine.upkeep.set_retention(bytes));
        }
        if !engine.is_read_only {
            block_on(engine.caller.platform(), engine.upkeep.replace_abandoned_manifest(&engine.caller));
        }
        directory.orphans().for_each(|orphan| engine.store.discard(orphan));
        engine.commits.quiet_bell.ring();
        let (dir, shards) = (engine.store.dir.display(), config.shards);
        tracing::info!(%dir, shards, io = %engine.io_path, direct_io = engine.direct_io, "opened");
        Ok(engine)
    }

    /// An engine of the manifest's tree, whose shards are not yet running.
    fn assemble(caller: Lane, config: &Config, directory: &mut Directory) -> Result<(Self, Vec<Post>)> {
        let manifest_file = directory.manifest_file.take().expect("a directory is opened once");
        let (platform, manifest) = (caller.platform().clone(), &directory.manifest);
        let store = Arc::new(Store::new(
            directory.location.clone(),
            Origin(platform.random()?),
            config.budget,
            directory.next_file(),
            manifest.head.expired_through,
            platform.machine(),
            config.page_cache,
        )?);
        let version = Arc::new(at_once(Version::load(&manifest.version, &store, &caller, config.shards))?);
        let read_states = ReadStates::new(version.clone());

        let (lanes, flush_queues, errands, posts): (Vec<_>, _, Vec<_>, _) = (0..config.shards)
            .map(|_| {
                let mailbox = Mailbox::new();
                let lane = caller.through(mailbox.clone());
                let ((flush_queue, flushes), (errand_queue, errands)) =
                    (JobQueue::new(&lane), JobQueue::new(&lane));
                (lane, flush_queue, errand_queue, Post { mailbox, flushes, errands })
            })
            .collect();
        let commits = Arc::new(Commits::new(
            read_states.clone(),
            config.budget,
            directory.log.database,
            directory.location.join(MANIFEST),
            caller.clone(),
            lanes,
            config.sync_window,
        ));
        let ledger = Ledger::new(manifest.clone(), manifest_file, version, directory.reserves.clone());
        let supply = Supply::new(
            directory.log.clone(),
            directory.owner.clone(),
            directory.segments.clone(),
            directory.next_segment(),
        );
        let engine = Self {
            upkeep: Arc::new(Upkeep::new(
                commits.clone(),
                read_states.clone(),
                store.clone(),
                flush_queues,
                ledger,
                supply,
                ProgressFile::new(&directory.location, manifest.head.database, directory.progress.is_some()),
            )),
            commits,
            read_states,
            store,
            log: directory.log.clone(),
            no_io: caller.without_io(),
            caller,
            lanes: errands.iter().map(JobQueue::lane_for_callers).collect(),
            errands,
            io_path: IoPath::default(),
            direct_io: directory.direct_io,
            is_read_only: config.paths.access == Access::Read,
            last_writer: Counters::decode(&manifest.head.last_writer),
            early_expiry: manifest.head.early_expiry,
            upkeep_jobs: SharedJobs::default(),
            checkpoints: SharedJobs::default(),
            close_bell: Arc::default(),
            closed: Latch::new(&platform, Duration::ZERO),
        };
        Ok((engine, posts))
    }
}
