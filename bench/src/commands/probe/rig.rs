//! The scratch files that the probe's patterns run on.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{panic, thread};

use anyhow::Result;
use ringwood::Stats;
use tempfile::TempDir;

use super::Args;
use super::patterns::{Role, Test};
use crate::commands::flags::rotated;
use crate::device::{Access, Disk, Fio, Measured, Pattern};
use crate::engines::{self, Durability, RingwoodFlags, Settings, Tuning};
use crate::report::{FIO, Sample};
use crate::system::messages::say;
use crate::system::{files, worker};

const LEAST_ROOM: u64 = 512 << 20;
const SMALLEST_FILE: u64 = 16 << 20;
const LOG_FILE: u64 = 32 << 20;
/// A flush writes chunks of this size, one at a time from each shard.
const FLUSH_CHUNK: usize = 256 << 10;

pub struct Rig {
    pub engine: EngineFacts,
    data: Disk,
    log_on_data_disk: Disk,
    log_on_own_disk: Option<Disk>,
    uses_fio: bool,
    // Last, so that the files are closed before their folders are removed.
    _folders: Vec<TempDir>,
}

/// How the engine ran a few writes here.
pub struct EngineFacts {
    pub stats: Stats,
    pub sync_latency: Duration,
    pub flags: RingwoodFlags,
}

impl Rig {
    pub fn set_up(args: &Args) -> Result<Self> {
        let (dir, log_dir, flags) =
            (&args.site.common.dir, args.site.log_dir.as_deref(), args.site.common.ringwood);
        let mut folders: Vec<TempDir> = Vec::new();
        let mut folder = |parent: &Path| {
            let folder = files::scratch(parent)?;
            let path = folder.path().to_owned();
            folders.push(folder);
            anyhow::Ok(path)
        };
        let (data_folder, log_folder) = (folder(dir)?, log_dir.map(&mut folder).transpose()?);
        let free = files::ensure_room(dir, LEAST_ROOM)?;
        log_dir.map(|log_dir| files::ensure_room(log_dir, LEAST_ROOM)).transpose()?;
        let file_bytes = (free / 8).min(args.file_size as u64).max(SMALLEST_FILE) >> 20 << 20;

        say("preparing scratch files");
        let engine =
            EngineFacts::find(&folder(dir)?, log_dir.map(&mut folder).transpose()?.as_deref(), flags)?;
        let open = |dir: &Path, bytes: u64| Disk::open(dir, bytes, flags.io_path());
        Ok(Self {
            engine,
            uses_fio: args.fio,
            data: open(&data_folder, file_bytes)?,
            log_on_data_disk: open(&folder(dir)?, LOG_FILE)?,
            log_on_own_disk: log_folder.map(|dir| open(&dir, LOG_FILE)).transpose()?,
            _folders: folders,
        })
    }

    pub fn run(&self, test: &Test, duration: Duration, repeat: usize) -> Result<Vec<Sample>> {
        let fio = (self.uses_fio && test.suits_fio()).then(|| self.data.fio());
        let measure = |fio: Option<&Fio>| {
            worker::ensure_not_interrupted()?;
            Ok(match fio {
                Some(fio) => {
                    Sample::new(&test.name, FIO, fio.run(test.pattern, duration)? * test.worth() as f64)
                }
                None => self.measure(test, duration)?.sample(&test.name, test.worth()),
            })
        };
        rotated(repeat, [None].into_iter().chain(fio.map(Some))).into_iter().map(measure).collect()
    }

    pub fn log_disk(&self) -> &Disk {
        self.log_on_own_disk.as_ref().unwrap_or(&self.log_on_data_disk)
    }

    fn measure(&self, test: &Test, duration: Duration) -> Result<Measured> {
        let Role::Log { on_own_disk, beside_flush } = test.role else {
            return self.data.run(test.pattern, duration);
        };
        let log: &Disk = if on_own_disk { self.log_disk() } else { &self.log_on_data_disk };
        if !beside_flush {
            return log.run(test.pattern, duration);
        }
        let flush = Pattern { access: Access::Unsynced, size: FLUSH_CHUNK, depth: self.engine.stats.shards };
        // The tail is what matters here, and it takes longer to show.
        let duration = 2 * duration;
        thread::scope(|scope| {
            let flushing = scope.spawn(|| self.data.run(flush, duration));
            let measured = log.run(test.pattern, duration);
            flushing.join().unwrap_or_else(|payload| panic::resume_unwind(payload))?;
            measured
        })
    }
}

impl EngineFacts {
    fn find(dir: &Path, log_dir: Option<&Path>, flags: RingwoodFlags) -> Result<Self> {
        const WRITES: usize = 20;
        log_dir.map(|log_dir| engines::create_with_log(dir, log_dir)).transpose()?;
        let settings =
            Settings { durability: Durability::Synced, tuning: Tuning::Stock, value_len: 0, ringwood: flags };
        let db = engines::open_db(dir, &settings)?;
        let table = db.table("rows")?;
        let time_put = |row: usize| {
            let start = Instant::now();
            table.put(row.to_be_bytes(), "").map(|_| start.elapsed())
        };
        let mut times: Vec<Duration> = (0..WRITES).map(time_put).collect::<Result<_, _>>()?;
        let (sync_latency, stats) = (*times.select_nth_unstable(WRITES / 2).1, db.stats());
        db.close()?;
        Ok(Self { stats, sync_latency, flags })
    }
}
