//! Starting an engine from what is on disk.

use super::{
    checkpoint,
    directory::{Access, Directory, Paths},
    engine::Engine,
    recovery,
    tasks::{self, Launch},
};
use crate::{
    background::{Counters, Goals, Owners, ProgressFile, ShardQueues},
    base::Result,
    cleaner::Cleaner,
    commit::{AdmissionGate, CommitPipeline, PipelineConfig, Validator, WriteController},
    error_handler::ErrorHandler,
    format::{Origin, manifest::ManifestEdit, names::MANIFEST},
    io::{Bell, Lane, Latch, Platform, SharedJobs, at_once},
    lifecycle::{Lifecycle, State},
    memory::{Budget, BufferPool},
    run::{PageCache, Store},
    segment_pool::{FoundLog, SegmentPool},
    space::DiskSpace,
    version::{ReadStates, Version},
    version_set::{Adoption, ManifestWriter, VersionSet},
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

pub(crate) fn open(platform: Arc<dyn Platform>, config: Config) -> Result<Engine> {
    platform.check_may_block()?;
    let is_writer = config.paths.access != Access::Read;
    let caller = Lane::caller(platform, BufferPool::new(config.budget.spare_buffers));
    let mut directory = at_once(Directory::open(&caller, &config.paths))?;
    let caller = caller.resuming(directory.clock());

    let (shards, inboxes) = (0..config.shards).map(|_| tasks::channels(&caller)).unzip();
    let (goals, requests) = Goals::new();
    let owners = Arc::new(assemble(&caller, &config, &mut directory, shards, goals)?);
    if is_writer {
        at_once(directory.claim(&caller))?;
    }
    let closed = Latch::new(caller.platform(), Duration::ZERO);
    let locks = std::mem::take(&mut directory.locks);
    let started = tasks::start(
        &owners,
        Launch { inboxes, requests: is_writer.then_some(requests), locks, closed: closed.clone() },
    );
    let engine = Engine {
        no_io: caller.without_io(),
        lanes: owners.shards.iter().map(|shard| shard.jobs.lane_for_callers()).collect(),
        io_path: started.clone().unwrap_or_default(),
        direct_io: directory.direct_io,
        last_writer: Counters::decode(&directory.manifest.head.last_writer),
        closed,
        checkpoint_source: checkpoint::Source::new(owners.clone(), config.paths.access),
        maintenance: SharedJobs::default(),
        checkpoints: SharedJobs::default(),
        owners,
        caller,
    };

    let adoption = is_writer.then(|| Adoption {
        lane: &engine.caller,
        orphans: directory.orphans().collect(),
        change_retention: config.change_retention,
    });
    let recovery = recovery::recover(&engine.owners, &engine.caller, &directory, adoption);
    if let Err(error) = started.and_then(|_| engine.block_on(recovery)) {
        // Failing first keeps closing from changing any file.
        engine.lifecycle.fail(&error);
        let _ = engine.begin_close().and_then(|()| engine.closed.wait());
        return Err(error);
    }
    if is_writer {
        tasks::start_after_recovery(&engine.owners);
    }
    let (dir, shards) = (engine.store.dir.display(), config.shards);
    tracing::info!(%dir, shards, io = %engine.io_path, direct_io = engine.direct_io, "opened");
    Ok(engine)
}

/// Makes the owners of the manifest's version, each from those below it.
fn assemble(
    caller: &Lane,
    config: &Config,
    directory: &mut Directory,
    shards: Vec<ShardQueues>,
    goals: Goals,
) -> Result<Owners> {
    let manifest_file = directory.manifest_file.take().expect("a directory is opened once");
    let (platform, manifest, budget) = (caller.platform(), &directory.manifest, config.budget);
    let (dir, log) = (&directory.location, directory.log.clone());
    let state = if config.paths.access == Access::Read { State::ReadOnly } else { State::Open };
    let lifecycle = Arc::new(Lifecycle::new(state, caller.clone()));
    let store = Arc::new(Store::new(
        dir.clone(),
        Origin(platform.random()?),
        budget,
        directory.next_file(),
        manifest.head.expired_through,
        platform.machine(),
        config.page_cache,
    )?);
    let version = Arc::new(at_once(Version::load(&manifest.version, &store, caller, config.shards))?);
    let read_states = ReadStates::new(version.clone());

    let room_made = Arc::<Bell>::default();
    let manifest_size =
        manifest_file.size_after(&ManifestEdit { head: manifest.head.clone(), version: Default::default() });
    let disk = Arc::new(DiskSpace::new(
        dir.clone(),
        budget,
        directory.reserves.clone(),
        manifest_size,
        room_made.clone(),
    ));
    let pipeline_config = PipelineConfig {
        database: log.database,
        manifest: dir.join(MANIFEST),
        budget,
        shards: config.shards,
        sync_window: config.sync_window,
    };
    let pipeline = Arc::new(CommitPipeline::new(
        pipeline_config,
        lifecycle.clone(),
        read_states.clone(),
        room_made,
        caller.clone(),
    ));
    let gate = Arc::new(AdmissionGate::new(
        budget,
        config.shards,
        pipeline.clone(),
        disk.clone(),
        lifecycle.clone(),
        read_states.clone(),
        caller.clone(),
    ));

    let controller = Arc::new(WriteController::new(
        gate.clone(),
        pipeline.clone(),
        disk.clone(),
        lifecycle.clone(),
        read_states.clone(),
        caller.clone(),
    ));

    let cleaner = Arc::new(Cleaner::new(store.clone(), log.clone()));
    let writer = ManifestWriter::new(
        manifest_file,
        manifest,
        version,
        store.clone(),
        cleaner.clone(),
        disk.clone(),
        lifecycle.clone(),
    );
    let versions = Arc::new(VersionSet::new(
        writer,
        gate.clone(),
        read_states.clone(),
        config.shards,
        budget.smallest_vnode,
    ));
    let found = FoundLog {
        dir: log.clone(),
        owner: directory.owner.clone(),
        segments: directory.segments.clone(),
        next_segment: directory.next_segment(),
    };
    let segments = SegmentPool::new(
        found,
        budget.largest_segment,
        pipeline.clone(),
        versions.clone(),
        cleaner.clone(),
        lifecycle.clone(),
    );
    Ok(Owners {
        validator: Validator::new(controller.clone(), read_states.clone()),
        errors: ErrorHandler::new(lifecycle.clone(), disk.clone()),
        progress: ProgressFile::new(dir, log.database, directory.progress.as_ref()),
        lifecycle,
        read_states,
        controller,
        gate,
        pipeline,
        disk,
        segments,
        versions,
        goals,
        cleaner,
        store,
        log,
        shards,
    })
}
