//! Both passes of one workload on one engine.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::workload::{Pass, Workload};
use crate::drivers::Throughput;
use crate::engines::{Engine, EngineKind, RingwoodFlags, Settings, Tuning};
use crate::report::Sample;
use crate::system::worker::Job;
use crate::system::{counters, files};

#[derive(Serialize, Deserialize)]
pub struct Case {
    pub(super) workload: Workload,
    pub(super) engine: EngineKind,
    pub(super) dir: PathBuf,
    pub(super) ringwood: RingwoodFlags,
}

impl Job for Case {
    const WORKER: &'static str = "values";
    type Output = Vec<Sample>;

    fn perform(self) -> Result<Vec<Sample>> {
        let Workload { passes, durability } = self.workload;
        let (tuning, value_len) = (Tuning::Incompressible, passes.value_len);
        let settings = Settings { durability, tuning, value_len, ringwood: self.ringwood };
        self.engine.open(&self.dir, &settings)?.close_after(|engine| {
            Ok([self.measure(engine, Pass::Load)?, self.measure(engine, Pass::Overwrite)?].concat())
        })
    }
}

impl Case {
    /// The rate, and the bytes written per byte.
    fn measure(&self, engine: &dyn Engine, pass: Pass) -> Result<[Sample; 2]> {
        let (passes, version) = (self.workload.passes, pass as u64);
        let (process_before, device_before) =
            (counters::bytes_stored()?, files::device_bytes_written(&self.dir));
        let start = Instant::now();
        passes.write(engine, version)?;
        engine.flush()?;
        // Whatever an engine means by a flush, nothing is left in the page cache.
        files::sync_filesystem(&self.dir)?;
        let rate = Throughput { count: passes.bytes(), elapsed: start.elapsed() }.per_second();

        counters::wait_for_quiet()?;
        files::sync_filesystem(&self.dir)?;
        let per_byte = |bytes: u64| bytes as f64 / passes.bytes() as f64;
        let by_process = per_byte(counters::bytes_stored()?.saturating_sub(process_before));
        // The process's count leaves out the filesystem's own writes, and has all of a large folio for each change
        // to it. The device's is exact, if nothing else is writing.
        let (written, note) = match device_before.zip(files::device_bytes_written(&self.dir)) {
            Some((before, after)) => {
                (per_byte(after - before), format!("{by_process:.2} by the process's count"))
            }
            None => (by_process, "by the process's count; the device has none".to_owned()),
        };
        passes.verify(engine, version)?;
        Ok([
            Sample::new(&self.workload.rate(pass).name, self.engine.name(), rate),
            Sample::new(&self.workload.written(pass).name, self.engine.name(), written).note(note),
        ])
    }
}
