//! The runs of the engine: `commit`'s loads as they are, and two of them under other settings.

use std::num::NonZeroUsize;
use std::time::Duration;

use super::rig::EngineFacts;
use crate::commands::commit::Load;
use crate::commands::trial::Trial;
use crate::engines::RingwoodFlags;
use crate::report::{Metric, Unit};

/// The loads whose rates the probe predicts.
pub const LOADS: [Load; 4] = [Load::Threads1, Load::Threads16, Load::Threads64, Load::Pipelined];
/// The window matters most to blocking writers, and the shards to a load that keeps the CPUs busy.
pub const WINDOW_LOAD: Load = Load::Threads64;
pub const SHARDS_LOAD: Load = Load::Pipelined;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Window(Duration),
    Shards(NonZeroUsize),
}

pub struct Candidate {
    pub load: Load,
    pub change: Option<Change>,
    flags: RingwoodFlags,
}

pub fn candidates(engine: &EngineFacts) -> Vec<Candidate> {
    let (window, shards) = (engine.stats.sync_window, engine.stats.shards);
    // Waiting much longer than a sync takes cannot pay, since the latecomers could have had the next one.
    let long = Duration::from_micros((2 * engine.sync_latency).as_micros().next_multiple_of(100) as u64);
    let windows =
        [Duration::ZERO, long.min(Duration::from_secs(1))].into_iter().filter(|&other| other != window);
    let fewer_shards = [shards / 4, shards / 2].into_iter().filter_map(NonZeroUsize::new);
    let mut candidates: Vec<Candidate> = Vec::new();
    for load in LOADS {
        let mut add =
            |change: Option<Change>| candidates.push(Candidate { load, change, flags: engine.flags });
        add(None);
        match load {
            WINDOW_LOAD => windows.clone().for_each(|window| add(Some(Change::Window(window)))),
            SHARDS_LOAD => fewer_shards.clone().for_each(|shards| add(Some(Change::Shards(shards)))),
            _ => {}
        }
    }
    candidates
}

impl Change {
    pub fn in_words(self) -> String {
        match self {
            Self::Window(Duration::ZERO) => "no window".to_owned(),
            Self::Window(window) => {
                format!("a window of {}", Unit::Microseconds.format(window.as_micros() as f64))
            }
            Self::Shards(NonZeroUsize::MIN) => "1 shard".to_owned(),
            Self::Shards(shards) => format!("{shards} shards"),
        }
    }
}

impl Candidate {
    pub fn metric(&self) -> Metric {
        let usual = Metric { targets: Vec::new(), ..self.load.metric() };
        let Some(change) = self.change else { return usual };
        let suffix = match change {
            Change::Window(window) => format!("window-{}us", window.as_micros()),
            Change::Shards(shards) => format!("shards-{shards}"),
        };
        let title = format!("{}, {}", usual.title, change.in_words());
        Metric::new(format!("{}-{suffix}", usual.name), title, usual.unit)
    }

    pub fn trial(&self, duration: Duration) -> Trial {
        let flags = match self.change {
            Some(Change::Window(window)) => RingwoodFlags { sync_window: Some(window), ..self.flags },
            Some(Change::Shards(shards)) => RingwoodFlags { shards: Some(shards), ..self.flags },
            None => self.flags,
        };
        Trial { metric: self.metric().name, ..self.load.trial(duration, flags, 0) }
    }
}
