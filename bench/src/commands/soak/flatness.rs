//! Whether anything grew: over the whole run, or within one long life.

use serde::Serialize;

use super::lives::Record;
use crate::drivers::soak::Window;
use crate::report::{Unit, median};

const MIB: f64 = (1 << 20) as f64;
/// A series shorter than this is not judged.
const FEWEST_SAMPLES: usize = 12;

/// Something that is sampled. It has grown once it is past `ratio` times its early value, plus `slack`.
#[derive(Clone, Copy)]
pub struct Gauge {
    pub name: &'static str,
    pub unit: Unit,
    pub read: fn(&Window) -> Option<f64>,
    ratio: f64,
    slack: f64,
}

const fn gauge(
    name: &'static str,
    unit: Unit,
    ratio: f64,
    slack: f64,
    read: fn(&Window) -> Option<f64>,
) -> Gauge {
    Gauge { name, unit, read, ratio, slack }
}

/// What a process holds, and so could leak.
pub const HOLDINGS: [Gauge; 4] = [
    gauge("memory", Unit::Bytes, 1.1, 4.0 * MIB, |window| Some(window.resident_bytes as f64)),
    gauge("open files", Unit::Count, 1.2, 8.0, |window| Some(window.open_files as f64)),
    gauge("threads", Unit::Count, 1.0, 4.0, |window| Some(window.threads as f64)),
    gauge("disk", Unit::Bytes, 1.2, 8.0 * MIB, |window| Some(window.disk_bytes as f64)),
];
/// These move with whatever else the machine does, so they have wider limits and only the whole run is judged.
pub const LATENCIES: [Gauge; 4] = [
    gauge("commit p50", Unit::Microseconds, 1.5, 100.0, |window| Some(window.commit?.p50_us)),
    gauge("commit p99", Unit::Microseconds, 2.0, 2000.0, |window| Some(window.commit?.p99_us)),
    gauge("get p50", Unit::Microseconds, 1.5, 10.0, |window| Some(window.get?.p50_us)),
    gauge("get p99", Unit::Microseconds, 2.0, 200.0, |window| Some(window.get?.p99_us)),
];
const REOPEN: Gauge = gauge("reopen", Unit::Microseconds, 2.0, 50_000.0, |_| None);

#[derive(Debug, Serialize)]
pub struct Trend {
    pub gauge: &'static str,
    pub unit: Unit,
    /// The number of the life, or `None` for the whole run.
    pub life: Option<usize>,
    pub early: f64,
    pub late: f64,
    pub limit: f64,
}

impl Trend {
    pub fn is_flat(&self) -> bool {
        self.late <= self.limit
    }
}

impl Gauge {
    /// Drops the first fifth as warm-up, and compares the medians of the first and last thirds of the rest.
    fn trend(self, life: Option<usize>, series: &[f64]) -> Option<Trend> {
        let warm = series.get(series.len() / 5..).filter(|_| series.len() >= FEWEST_SAMPLES)?;
        let third = warm.len() / 3;
        let (early, late) = (median(warm[..third].to_vec())?, median(warm[warm.len() - third..].to_vec())?);
        Some(Trend {
            gauge: self.name,
            unit: self.unit,
            life,
            early,
            late,
            limit: early * self.ratio + self.slack,
        })
    }

    pub fn series<'a>(self, lives: impl IntoIterator<Item = &'a Record>) -> Vec<f64> {
        lives.into_iter().flat_map(|life| &life.windows).filter_map(self.read).collect()
    }
}

pub fn trends(lives: &[Record]) -> Vec<Trend> {
    let whole = HOLDINGS.into_iter().chain(LATENCIES).map(|gauge| gauge.trend(None, &gauge.series(lives)));
    let reopens: Vec<f64> = lives.iter().filter_map(|life| Some(life.reopen?.as_secs_f64() * 1e6)).collect();
    let within = lives
        .iter()
        .zip(1..)
        .flat_map(|(life, number)| HOLDINGS.map(|gauge| gauge.trend(Some(number), &gauge.series([life]))));
    whole.chain([REOPEN.trend(None, &reopens)]).chain(within).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What grew in three lives of 30 windows, each made from its age and its place in the run.
    fn grown(window: impl Fn(u64, u64) -> Window) -> Vec<(&'static str, Option<usize>)> {
        let life = |life: u64| Record {
            windows: (0..30).map(|age| window(age, life * 30 + age)).collect(),
            ..Record::default()
        };
        let trends = trends(&[0, 1, 2].map(life));
        assert_eq!(trends.len(), 4 * HOLDINGS.len());
        trends.iter().filter(|trend| !trend.is_flat()).map(|trend| (trend.gauge, trend.life)).collect()
    }

    #[test]
    fn warm_up_and_sawtooth_are_flat() {
        let window = |age: u64, time: u64| Window {
            resident_bytes: age.min(4) << 24,
            disk_bytes: (100 + time % 4 * 30) << 20,
            ..Window::default()
        };
        assert_eq!(grown(window), []);
    }

    #[test]
    fn a_leak_that_each_kill_resets_is_found() {
        let window = |age: u64, _| Window { resident_bytes: (60 + age) << 20, ..Window::default() };
        assert_eq!(grown(window), [1, 2, 3].map(|life| ("memory", Some(life))));
    }

    #[test]
    fn growth_too_slow_to_show_in_one_life_is_found() {
        let window = |_, time: u64| Window { disk_bytes: (100 + time) << 20, ..Window::default() };
        assert_eq!(grown(window), [("disk", None)]);
    }
}
