//! One measure of one engine, and the databases that it runs on.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::hosted::Tenants;
use super::measure::Measure;
use super::scale::Scale;
use super::{footprint, speed};
use crate::dataset::VALUE_LEN;
use crate::drivers::Spread;
use crate::engines::{Durability, EngineKind, Host, RingwoodFlags, Settings, Tuning};
use crate::report::{DEVICE, Sample};
use crate::system::files;
use crate::system::worker::Job;

/// The budget for the measures that are not about running short of memory.
const AMPLE_MEMORY: usize = 4 << 30;

#[derive(Serialize, Deserialize)]
pub struct Case {
    pub(super) measure: Measure,
    pub(super) subject: Subject,
    pub(super) dir: PathBuf,
    pub(super) scale: Scale,
    pub(super) ringwood: RingwoodFlags,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Subject {
    Engine(EngineKind),
    /// The bare device, under the load of the measure's puts.
    Device,
}

impl Job for Case {
    const WORKER: &'static str = "tenants";
    type Output = Vec<Sample>;

    fn perform(self) -> Result<Vec<Sample>> {
        files::limit_descriptors((self.measure == Measure::Open).then(|| self.scale.descriptor_limit()))?;
        let (subject, figures) = match self.subject {
            Subject::Engine(engine) => (engine.name(), self.run(engine)?),
            Subject::Device => (DEVICE, vec![speed::device_puts(&self.dir, self.scale, self.spread())?]),
        };
        let metrics = self.measure.metrics(self.scale);
        assert_eq!(metrics.len(), figures.len());
        let labelled = metrics.into_iter().zip(figures);
        Ok(labelled
            .map(|(metric, figure)| Sample { metric: metric.name, engine: subject.into(), ..figure })
            .collect())
    }
}

impl Case {
    fn spread(&self) -> Spread {
        match self.measure {
            Measure::ZipfianPuts => Spread::zipfian(self.scale.databases),
            _ => Spread::Even { databases: self.scale.databases, batch: 1 },
        }
    }

    fn run(&self, engine: EngineKind) -> Result<Vec<Sample>> {
        let (scale, is_tight) = (self.scale, matches!(self.measure, Measure::Load | Measure::Neighbour));
        let host: Host = engine.host(Settings {
            durability: Durability::Synced,
            tuning: Tuning::Budget(if is_tight { scale.memory } else { AMPLE_MEMORY }),
            value_len: VALUE_LEN,
            ringwood: self.ringwood,
        })?;
        let mut tenants = Tenants { databases: Vec::new(), host, dir: self.dir.clone() };
        let figures = match self.measure {
            Measure::Open => footprint::open(&mut tenants, scale)?,
            Measure::Idle => footprint::idle(&mut tenants, scale)?,
            Measure::Puts | Measure::ZipfianPuts => vec![speed::puts(&mut tenants, scale, self.spread())?],
            Measure::Load => speed::load(&mut tenants, scale)?,
            Measure::Neighbour => speed::neighbour(&mut tenants, scale)?,
            Measure::Create => vec![speed::create(&tenants, scale.seconds)?],
            Measure::Reopen => vec![speed::reopen(&tenants, scale.seconds)?],
        };
        tenants.databases.into_iter().try_for_each(|database| database.close())?;
        Ok(figures)
    }
}
