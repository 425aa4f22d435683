//! Starting an engine from what is on disk.

use super::{
    checkpoint,
    directory::{Access, Directory, Paths},
    handle::Engine,
    recovery,
    tasks::{self, Launch},
};
use crate::{
    background::{Counters, Goals, Owners, ProgressFile, ShardQueues},
    base::Result,
    cleaner::Cleaner,
    commit::{
        AdmissionGate, CommitPipeline, PipelineConfig, Tenancy, Validator, ValueWriters, WriteController,
    },
    error_handler::ErrorHandler,
    format::{Origin, manifest::ManifestEdit, names::MANIFEST},
    io::{Bell, Lane, Latch, SharedJobs, at_once},
    lifecycle::{Lifecycle, State},
    log::DeferredFile,
    memory::Budget,
    run::{PageCache, Store, StoreConfig},
    runtime::Host,
    segment_pool::{FoundLog, SegmentPool},
    space::DiskSpace,
    version::{ReadStates, Version},
    version_set::{Adoption, ManifestWriter, VersionSet},
};
use std::{sync::Arc, time::Duration};

pub(crate) struct Config {
    pub paths: Paths,
    /// Its runtime's shards, or fewer.
    pub shards: usize,
    pub memory_cap: Option<usize>,
    pub page_cache: PageCache,
    pub sync_window: Option<Duration>,
    pub log_writes: Option<usize>,
    /// `None` keeps what the database remembers.
    pub change_retention: Option<u64>,
}

pub(crate) fn open(host: &Arc<Host>, config: Config) -> Result<Engine> {
    host.platform.check_may_block()?;
    let is_writer = config.paths.access != Access::Read;
    let membership = host.join(config.memory_cap);
    let caller = membership.lane();
    let mut directory = at_once(Directory::open(&caller, &config.paths))?;
    let caller = caller.resuming(directory.clock());

    let ports = membership.ports(directory.disks, config.shards);
    let (shards, inboxes) = ports.into_iter().map(|port| tasks::channels(&caller, port)).unzip();
    let (goals, requests) = Goals::new();
    let owners = Arc::new(assemble(host, &caller, &config, &mut directory, shards, goals)?);
    if is_writer {
        at_once(directory.claim(&caller))?;
    }
    let closed = Latch::new(caller.platform(), Duration::ZERO);
    let locks = std::mem::take(&mut directory.locks);
    tasks::start(
        &owners,
        Launch {
            membership,
            inboxes,
            requests: is_writer.then_some(requests),
            locks,
            closed: closed.clone(),
        },
    );
    let mut engine = Engine {
        unlogged: None,
        no_io: caller.without_io(),
        lanes: owners.shards.iter().map(|shard| shard.jobs.lane_for_callers()).collect(),
        host: Arc::downgrade(host),
        io_path: host.io_path(),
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
    engine.unlogged = engine.block_on(recovery).inspect_err(|error| {
        // Failing first keeps closing from changing any file.
        engine.lifecycle.fail(error);
        let _ = engine.begin_close().and_then(|()| engine.closed.wait());
    })?;
    if is_writer {
        tasks::start_after_recovery(&engine.owners);
    }
    let (dir, shards) = (engine.store.dir.display(), config.shards);
    tracing::info!(%dir, shards, io = %engine.io_path, direct_io = engine.direct_io, "opened");
    Ok(engine)
}

/// The sizes of a database that has its runtime to itself, up to any cap.
fn budget_within(host: &Host, config: &Config) -> Budget {
    let runtime = host.resources.budget();
    Budget { shards: config.shards, ..runtime }.capped(runtime.total, config.memory_cap)
}

/// Makes the owners of the manifest's version, each from those below it.
fn assemble(
    host: &Host,
    caller: &Lane,
    config: &Config,
    directory: &mut Directory,
    shards: Vec<ShardQueues>,
    goals: Goals,
) -> Result<Owners> {
    let manifest_file = directory.manifest_file.take().expect("a directory is opened once");
    let (manifest, budget) = (&directory.manifest, budget_within(host, config));
    if let Some(cap) = config.memory_cap {
        caller.memory().set_limit(&budget.resized(cap));
    }
    let (dir, log) = (&directory.location, directory.log.clone());
    let state = if config.paths.access == Access::Read { State::ReadOnly } else { State::Open };
    let lifecycle = Arc::new(Lifecycle::new(state, caller.clone()));
    let store_config = StoreConfig {
        dir: dir.clone(),
        origin: Origin(caller.platform().random()?),
        budget,
        next_file: directory.next_file(),
        expired_through: manifest.head.expired_through,
        page_cache: config.page_cache,
    };
    let store = Store::new(store_config, &host.resources, caller.memory());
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
        host.resources.claim_on_disk(directory.disks.data),
        room_made.clone(),
    ));
    let deferred = Arc::new(DeferredFile::new(dir, log.database, &budget));
    let is_log_apart = directory.disks.log != directory.disks.data;
    let values = Arc::new(ValueWriters::new(
        store.clone(),
        is_log_apart,
        disk.clone(),
        read_states.clone(),
        lifecycle.clone(),
    ));
    let pipeline_config = PipelineConfig {
        database: log.database,
        manifest: dir.join(MANIFEST),
        budget,
        sync_window: config.sync_window,
        log_writes: config.log_writes,
        deferred: deferred.clone(),
        values: values.clone(),
    };
    let pipeline = Arc::new(CommitPipeline::new(
        pipeline_config,
        lifecycle.clone(),
        read_states.clone(),
        room_made,
        caller.clone(),
    ));
    let gate = Arc::new(AdmissionGate::new(
        store.clone(),
        Tenancy { memory_cap: config.memory_cap, disks: directory.disks },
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
        deferred,
        values,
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
