//! The machine as a program sees it.

use super::{
    Disk, Fault, Latency, RequestKind,
    fault::{Strike, Trap},
    process::Process,
    world::World,
};
use crate::{
    base::{Result, limits::MIN_MEMORY},
    db::{Db, Options, Runtime, RuntimeOptions, SharedRuntimes},
    io::{Activity, Lane, Mailbox, Platform, Port, Tenant, block_on},
    memory::Scale,
};
use parking_lot::Mutex;
use std::{
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::{Duration, SystemTime},
};

/// A simulated machine. Use it, and the databases opened in it, from one thread.
pub struct Simulation {
    world: Arc<World>,
    /// Its mailbox holds the timers of the program's own tasks.
    lane: Lane,
    scale: Scale,
    /// Those of the living process, which is the one after this many crashes.
    shared_runtimes: Mutex<(u64, Arc<SharedRuntimes>)>,
    /// The platforms of the runtimes that have been started here.
    platforms: Mutex<Vec<Weak<dyn Platform>>>,
}

fn absolute(path: impl AsRef<Path>) -> PathBuf {
    Path::new("/").join(path)
}

impl Simulation {
    /// A machine with an empty disk. The same seed and the same calls give the same run.
    pub fn new(seed: u64) -> Self {
        let (world, timers) = (World::new(seed), Mailbox::new());
        world.state().add_shard(timers.clone(), None, 0);
        let lane = Lane::standalone(Process::start(&world), 0).through(Port::new(timers, Tenant::default()));
        let shared_runtimes = Mutex::new((0, Arc::new(SharedRuntimes::new())));
        Self { world, lane, scale: Scale::Real, shared_runtimes, platforms: Mutex::default() }
    }

    /// Shrinks memtables, blocks, segments and vnodes to a few kilobytes, so that a few hundred writes
    /// flush, compact, recycle and split. A memory budget above the least scales memtables and the cache up.
    pub fn with_tiny_sizes(self) -> Self {
        Self { scale: Scale::Tiny, ..self }
    }

    /// Opens a database on the simulated disk, where relative paths begin at `/`.
    /// Databases share runtimes as those of a process do, until a crash.
    pub fn open(&self, mut options: Options, dir: impl AsRef<Path>) -> Result<Db> {
        if self.scale == Scale::Tiny {
            options.memory.get_or_insert(MIN_MEMORY);
        }
        let shared =
            |options: &RuntimeOptions| self.shared_runtimes().get_or_start(options, || self.start(options));
        let is_ours = |runtime: &Runtime| {
            self.platforms.lock().iter().any(|own| own.ptr_eq(&Arc::downgrade(&runtime.0.platform)))
        };
        options.open_with(dir.as_ref(), |path| Ok(absolute(path)), shared, is_ours)
    }

    /// Starts a runtime for databases that are [opened](Self::open) here. A crash ends the process that it
    /// belongs to, so start another afterwards.
    pub fn start(&self, options: &RuntimeOptions) -> Result<Runtime> {
        let platform = Process::start(&self.world);
        let mut platforms = self.platforms.lock();
        platforms.retain(|platform| platform.strong_count() > 0);
        platforms.push(Arc::downgrade(&platform));
        drop(platforms);
        options.start_on(platform, self.scale)
    }

    fn shared_runtimes(&self) -> Arc<SharedRuntimes> {
        let (life, mut shared) = (self.world.state().life, self.shared_runtimes.lock());
        if shared.0 != life {
            *shared = (life, Arc::new(SharedRuntimes::new()));
        }
        shared.1.clone()
    }

    /// Verifies, salvages and inspects files on the simulated disk.
    #[cfg(feature = "examine")]
    pub fn examiner(&self) -> crate::examine::Examiner {
        crate::examine::Examiner::on(Process::start(&self.world))
    }

    /// A lane whose requests are done at once, as by another program on the machine.
    pub(crate) fn outside_lane(&self) -> Lane {
        Lane::standalone(Process::start(&self.world), 0)
    }

    /// Runs a future to its end, and the shards meanwhile. Join futures to simulate concurrent callers.
    ///
    /// # Panics
    /// If the future waits for something that nothing in the simulation will do.
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        block_on(self.lane.platform(), future)
    }

    /// Lets simulated time pass.
    pub fn sleep(&self, time: Duration) -> impl Future<Output = ()> + Send + use<> {
        let (lane, until) = (self.lane.clone(), self.elapsed() + time);
        async move { lane.sleep_until(until).await }
    }

    /// The simulated time since the start.
    pub fn elapsed(&self) -> Duration {
        self.lane.now()
    }

    /// What the wall clock shows. It begins at the start of 2030.
    pub fn wall_clock(&self) -> SystemTime {
        self.world.clock.wall()
    }

    /// Makes the wall clock jump, forward or back, to a time from 1970 to 2262. No time passes by that, so
    /// no timer fires and no row of an open database expires: [`sleep`](Self::sleep) does those.
    pub fn set_wall_clock(&self, time: SystemTime) {
        self.world.clock.set_wall(time);
    }

    /// Makes a crash strike now, and any other fault the next request that it can.
    pub fn inject(&self, fault: Fault) {
        if fault.is_crash() {
            self.world.state().strike(Strike { fault, kind: None, path: None });
        } else {
            self.schedule(fault, 0);
        }
    }

    /// Makes a fault strike during the I/O request that follows `requests` more, in place of any
    /// fault that was scheduled before. For a fault of writes, only writes count.
    pub fn schedule(&self, fault: Fault, requests: u64) {
        self.world.state().trap = Some(Trap { fault, kind: None, after: requests, disk: None });
    }

    /// As [`schedule`](Self::schedule), counting and striking only requests of one kind.
    pub fn schedule_among(&self, kind: RequestKind, fault: Fault, requests: u64) {
        self.world.state().trap = Some(Trap { fault, kind: Some(kind), after: requests, disk: None });
    }

    /// Calls off the scheduled fault, and says whether there was one that had not struck.
    pub fn cancel(&self) -> bool {
        self.world.state().trap.take().is_some()
    }

    /// The disk that is mounted at `dir`, which gets a new one if it has none. `/` has one from the start.
    /// Hard links cannot cross from one disk to another.
    ///
    /// # Panics
    /// If a new disk would hide files.
    pub fn mount(&self, dir: impl AsRef<Path>) -> Disk {
        Disk { device: self.world.state().storage.mount(&absolute(dir)), world: self.world.clone() }
    }

    /// Makes the disk at `/` flash whose syncs take this long.
    pub fn set_sync_latency(&self, latency: Duration) {
        self.mount("/").set_latency(Latency::Flash { sync: latency });
    }

    /// Sets the size of the disk at `/`, as [`Disk::set_capacity`] does.
    pub fn set_capacity(&self, bytes: u64) {
        self.mount("/").set_capacity(bytes);
    }

    /// Every file's path and length, in order of path.
    pub fn files(&self) -> Vec<(PathBuf, u64)> {
        self.world.state().storage.files()
    }

    /// Changes a file's bytes behind the database's back, as rot would. Says whether the file exists.
    pub fn damage(&self, path: impl AsRef<Path>, change: impl FnOnce(&mut Vec<u8>)) -> bool {
        self.world.state().storage.damage_file(&absolute(path), change)
    }

    /// Renames a file or a directory, durably, as another program would. Says whether it could:
    /// `from` must exist, and `to` must be a free name in a directory that does.
    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> bool {
        self.world.state().storage.move_entry(&absolute(from), &absolute(to))
    }

    /// Deletes a file, or a directory with all that is in it, durably. Says whether there was one.
    pub fn remove(&self, path: impl AsRef<Path>) -> bool {
        self.world.state().storage.delete_entry(&absolute(path))
    }

    /// How many I/O requests the disks have taken.
    pub fn requests(&self) -> u64 {
        self.world.state().record.requests
    }

    /// How many bytes have been read from files.
    pub fn bytes_read(&self) -> u64 {
        self.world.state().storage.bytes_read
    }

    /// How many bytes have been written to the disks.
    pub fn bytes_written(&self) -> u64 {
        self.world.state().storage.bytes_written
    }

    /// How often a fault has struck.
    pub fn strikes(&self, fault: Fault) -> u64 {
        self.world.state().record.strikes.iter().filter(|strike| strike.fault == fault).count() as u64
    }

    /// How often the engine has done something, in all openings of all databases.
    pub fn count(&self, activity: Activity) -> u64 {
        self.world.state().record.activities[activity as usize]
    }

    /// A hash of every request so far, with its time and the bytes that it wrote. Runs that differ in
    /// any of those differ in this.
    pub fn digest(&self) -> u64 {
        self.world.state().record.digest
    }

    pub(super) fn world(&self) -> &Arc<World> {
        &self.world
    }

    pub(super) fn lane(&self) -> &Lane {
        &self.lane
    }

    pub(super) fn has_tiny_sizes(&self) -> bool {
        self.scale == Scale::Tiny
    }
}

impl fmt::Debug for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulation").field("elapsed", &self.elapsed()).finish_non_exhaustive()
    }
}
