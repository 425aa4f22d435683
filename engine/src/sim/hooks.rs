//! What the `ringwood-trial` crate needs beyond the public interface. Any release may change it.

pub use super::{
    fault::{Strike, Trap},
    observer::{Observer, WriterId},
    storage::used_len,
    surroundings::Surroundings,
};

use super::{Disk, Simulation, process::MACHINE, task::Task, world::World};
use crate::{
    base::{Result, Seq, limits::MIN_MEMORY},
    commit::CommitPipeline,
    db::Db,
    format::{
        document::Document,
        frame::{Frame, Position, SegmentHeader},
    },
    io::{Location, Padding, at_once},
    memory::Budget,
};
use std::{
    collections::BTreeSet,
    panic::resume_unwind,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::Duration,
};

/// How many files a simulated process may have open.
pub const OPEN_FILE_LIMIT: usize = MACHINE.open_files as usize;

/// The inside of a [`Simulation`].
#[derive(Clone, Copy)]
pub struct Hooks<'a>(&'a World);

/// What a simulation counts beyond what [`Simulation`] tells.
#[derive(Clone, Copy, Debug)]
pub struct Counts {
    /// How often a shard has run.
    pub turns: u64,
    /// Power cuts and kills.
    pub crashes: u64,
    /// Faults of every kind that have struck.
    pub strikes: usize,
    /// Requests that have changed a file or a name, but for those to disks that are set apart.
    pub changes: u64,
    /// Writes that found their disk full.
    pub refusals: u64,
    /// The files that the living process has open, but for those on disks that are set apart.
    pub open_files: usize,
    /// Those that it has open there.
    pub open_files_apart: usize,
}

impl<'a> Hooks<'a> {
    /// The hooks of a simulation.
    pub fn of(sim: &'a Simulation) -> Self {
        Self(sim.world())
    }

    /// Makes shards lose their CPU now and then.
    pub fn make_cpus_busy(self) {
        self.0.state().has_busy_cpus = true;
    }

    /// Keeps a disk out of the way of every fault that is neither a crash nor aimed at it, and counts its files apart.
    pub fn set_apart(self, disk: &Disk) {
        self.0.state().storage.devices[disk.device].is_apart = true;
    }

    /// Starts a task, which runs whenever shards can, even during a blocking call. It must make none itself.
    pub fn spawn(self, task: impl Future<Output = ()> + Send + 'static) {
        self.0.state().tasks.push(Task::new(Box::pin(task)));
    }

    /// Replaces the observer.
    pub fn observe(self, observer: Arc<dyn Observer>) {
        self.0.state().observer = Some(observer);
    }

    /// Says that a call has ended, or that a pause of this length begins. From the first time on, the
    /// simulation panics unless it is told so again soon after.
    pub fn allow_for(self, pause: Duration) {
        self.0.allow_for(pause);
    }

    /// Frees the shards of a simulation that cannot go on.
    pub fn abandon(self) {
        self.0.abandon();
    }

    /// The counts so far.
    pub fn counts(self) -> Counts {
        let state = self.0.state();
        Counts {
            turns: state.record.turns,
            crashes: state.life,
            strikes: state.record.strikes.len(),
            changes: state.storage.changes,
            refusals: state.storage.refusals,
            open_files: state.storage.open_files(),
            open_files_apart: state.storage.open_files_apart(),
        }
    }

    /// Replaces the record of the most files that have been open at once, and returns the old one.
    pub fn replace_most_open_files(self, count: usize) -> usize {
        std::mem::replace(&mut self.0.state().storage.most_open_files, count)
    }

    /// The fault that is scheduled.
    pub fn trap(self) -> Option<Trap> {
        self.0.state().trap
    }

    /// Replaces the fault that is scheduled, and returns the old one.
    pub fn replace_trap(self, trap: Option<Trap>) -> Option<Trap> {
        std::mem::replace(&mut self.0.state().trap, trap)
    }

    /// The faults that have struck, but for the first `skipped`.
    pub fn strikes_after(self, skipped: usize) -> Vec<Strike> {
        self.0.state().record.strikes[skipped..].to_vec()
    }

    /// Shows `look` what a file holds, and what it would hold but for damage.
    pub fn read_file<T>(self, path: &Path, look: impl FnOnce(&[u8], &[u8]) -> T) -> Option<T> {
        self.0.state().storage.compare(path, look)
    }

    /// Makes a file vanish until it is repaired.
    pub fn lose_file(self, path: &Path) {
        self.0.state().storage.lose(path);
    }

    /// Whether there is damage that [`repair`](Self::repair) would undo.
    pub fn is_damaged(self) -> bool {
        self.0.state().storage.is_damaged()
    }

    /// Every name that a damaged file has had, even if it has been repaired or deleted.
    pub fn damaged_names(self) -> BTreeSet<PathBuf> {
        self.0.state().storage.damage.paths().clone()
    }

    /// Empties the list of [`damaged_names`](Self::damaged_names).
    pub fn forget_damaged_names(self) {
        self.0.state().storage.damage.forget_paths();
    }

    /// Undoes all damage, as restoring the damaged blocks from a mirror would.
    pub fn repair(self) {
        self.0.state().storage.repair();
    }

    /// Puts the damage to the files in a directory beyond repair.
    pub fn accept_damage(self, dir: &Path) {
        self.0.state().storage.accept_damage(dir);
    }
}

/// Reads the last number that a database has given a commit, durable or not, without keeping it open.
pub struct LastCommit(Weak<CommitPipeline>);

impl LastCommit {
    /// The reader for a database.
    pub fn of(db: &Db) -> Self {
        Self(Arc::downgrade(&db.engine().pipeline))
    }

    /// `None` once the database has gone.
    pub fn get(&self) -> Option<Seq> {
        self.0.upgrade().map(|pipeline| pipeline.last())
    }
}

/// Makes one of a database's tasks panic when it next runs, on any shard that `shard` chooses. No panic hook hears of it.
pub fn panic_on_shard(db: &Db, shard: usize) {
    let shards = &db.engine().shards;
    let job = async |_| -> Result<()> { resume_unwind(Box::new("a simulated panic")) };
    drop(shards[shard % shards.len()].jobs.run(job));
}

/// The length of the shortest log segment that a database makes in this simulation.
pub fn smallest_segment(sim: &Simulation) -> u64 {
    let budget = if sim.has_tiny_sizes() { Budget::tiny(1) } else { Budget::new(MIN_MEMORY, 1) };
    budget.smallest_segment as u64
}

/// Durably puts a file of whole blocks on the simulated disk, with any directories that it needs.
pub fn put_file(sim: &Simulation, path: &Path, bytes: &[u8]) -> Result<()> {
    let (lane, file) = (sim.outside_lane(), Location::from(path));
    at_once(async {
        lane.create_dir(&path.parent().unwrap_or(path).into()).await?;
        for dir in path.ancestors().skip(1) {
            lane.sync_dir(&dir.into()).await?;
        }
        lane.replace(&file.with_extension("new"), &file, bytes, Padding::None).await.map(drop)
    })
}

/// Decodes the frames of one log segment.
pub struct FrameDecoder(SegmentHeader);

impl FrameDecoder {
    /// `None` unless the segment's header is intact.
    pub fn new(segment: &[u8], path: &Path) -> Option<Self> {
        SegmentHeader::decode(segment, path, 0).ok().map(Self)
    }

    /// If an intact frame begins at `offset`, the last commit before its group.
    pub fn commit_before(&self, segment: &[u8], offset: usize) -> Option<Seq> {
        self.frame(segment, offset).map(|frame| frame.after)
    }

    /// Whether an intact frame begins at `offset`, and shows that the one after commit `last` was durable.
    pub fn vouches(&self, segment: &[u8], offset: usize, last: Seq) -> bool {
        self.frame(segment, offset).is_some_and(|frame| frame.vouches_for_frame_after(last))
    }

    fn frame<'a>(&self, segment: &'a [u8], offset: usize) -> Option<Frame<'a>> {
        let place = Position { segment: self.0.segment, offset: offset as u64 }.place(self.0.database);
        Frame::decode(segment.get(offset..)?, place)?.ok()
    }
}
