//! The steps that read a loaded table: warm, cold and after a crash.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::args::Measure;
use super::{Case, metrics};
use crate::dataset;
use crate::device::{Access, BLOCK, Disk, Pattern};
use crate::drivers::Throughput;
use crate::drivers::reads::{self, Loaded, RandomRead};
use crate::engines::Engine;
use crate::report::Sample;
use crate::system::files;

const DEVICE_READS: Pattern = Pattern { access: Access::RandomRead, size: BLOCK, depth: 64 };

impl Case {
    fn loaded<'a>(&self, engine: &'a dyn Engine) -> Loaded<'a> {
        Loaded { engine, rows: self.rows, value_len: self.settings.value_len }
    }

    /// Every engine gets the same warm-up: one full scan, then some of each kind of read before it counts.
    pub(super) fn read(&self, engine: &dyn Engine, reads: &[Measure]) -> Result<Vec<Sample>> {
        let table = self.loaded(engine);
        if !reads.is_empty() {
            table.full_scans(Duration::ZERO)?;
        }
        let random = |kind: RandomRead| self.effort.random(table, kind);
        let measure = |read: &Measure| {
            let (metric, done) = match read {
                Measure::Get => (metrics::GET, random(RandomRead::Present)?),
                Measure::Defaults => (metrics::DEFAULTS, random(RandomRead::Present)?),
                Measure::Absent => (metrics::ABSENT, random(RandomRead::Absent)?),
                Measure::Seek => (metrics::SEEK, random(RandomRead::Seek)?),
                Measure::Scan => (metrics::SCAN, table.full_scans(self.effort.seconds)?),
                other => bail!("{other:?} is not a warm read"),
            };
            Ok(self.sample(metric, done.per_second()))
        };
        reads.iter().map(measure).collect()
    }

    /// Reading warms the caches, so each round starts afresh and reads too few keys to meet a block twice
    /// more than a few times in a hundred.
    pub(super) fn cold(&self) -> Result<Vec<Sample>> {
        const ROUNDS: u32 = 3;
        let keys = usize::try_from(self.rows.div_ceil(500))?;
        let mut total = Throughput::default();
        for round in 0..ROUNDS {
            files::evict_from_page_cache(&self.dir)?;
            let duration = self.effort.seconds / ROUNDS;
            let done =
                self.with_engine(|engine| self.loaded(engine).get_many(keys, duration, round.into()))?;
            total.count += done.count;
            total.elapsed += done.elapsed;
        }
        Ok(vec![self.sample(metrics::COLD, total.per_second())])
    }

    pub(super) fn device_reads(&self) -> Result<Vec<Sample>> {
        let disk = Disk::open(
            &self.dir,
            self.user_bytes().next_multiple_of(1 << 20),
            self.settings.ringwood.io_path(),
        )?;
        let measured = disk.run(DEVICE_READS, self.effort.seconds)?;
        Ok(vec![measured.sample(metrics::COLD, 1).note(DEVICE_READS.to_string())])
    }

    /// Times the open and one get, so that recovery cannot be put off; then looks for lost rows.
    pub(super) fn reopen(&self) -> Result<Vec<Sample>> {
        const SAMPLED_ROWS: usize = 2000;
        let start = Instant::now();
        self.with_engine(|engine| {
            reads::verify(engine, [self.rows - 1], self.settings.value_len)?;
            let elapsed = start.elapsed();
            let newest = (0..self.rows).rev().take(SAMPLED_ROWS);
            let anywhere = dataset::random_below(self.rows, 0).take(SAMPLED_ROWS);
            reads::verify(engine, newest.chain(anywhere), self.settings.value_len)?;
            let sample = self.sample(metrics::REOPEN, elapsed.as_secs_f64() * 1e6);
            Ok(vec![sample.note(format!("{} rows", self.rows))])
        })
    }
}
