//! Medians over the repeats, and verdicts on the targets.

use serde::{Deserialize, Serialize};

use super::{
    BARE_LOOP, Baseline, DEVICE, Metric, Percentiles, RINGWOOD, Sample, Statistic, Target, Timeline, Unit,
};

#[derive(Serialize, Deserialize)]
pub struct Summary {
    #[serde(flatten)]
    pub metric: Metric,
    pub results: Vec<Median>,
    pub targets: Vec<Verdict>,
}

/// One engine's result for one metric.
#[derive(Serialize, Deserialize)]
pub struct Median {
    pub engine: String,
    pub value: f64,
    pub repeats: Vec<f64>,
    pub latency: Option<Percentiles>,
    /// This and the note are from the repeat nearest the median.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeline: Option<Timeline>,
    pub note: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Verdict {
    #[serde(flatten)]
    pub target: Target,
    pub subject: String,
    /// The subject's figure.
    pub measured: f64,
    /// Whether the bound is on the ratio to a baseline.
    pub is_relative: bool,
    pub against: Option<Comparison>,
    /// `None` if the target's baseline was not run.
    pub met: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub struct Comparison {
    pub engine: String,
    pub value: f64,
    pub ratio: f64,
}

pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let upper = *values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}

fn median_latency(samples: &[&Sample]) -> Option<Percentiles> {
    let of = |field: fn(Percentiles) -> f64| {
        median(samples.iter().filter_map(|sample| sample.latency).map(field).collect())
    };
    Some(Percentiles {
        p50_us: of(|latency| latency.p50_us)?,
        p90_us: of(|latency| latency.p90_us)?,
        p99_us: of(|latency| latency.p99_us)?,
        p999_us: of(|latency| latency.p999_us)?,
        max_us: of(|latency| latency.max_us)?,
    })
}

impl Median {
    fn of(samples: &[&Sample]) -> Option<Self> {
        let repeats: Vec<f64> = samples.iter().map(|sample| sample.value).collect();
        let value = median(repeats.clone())?;
        let distance = |sample: &Sample| (sample.value - value).abs();
        let typical: &Sample = samples.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        let Sample { engine, timeline, note, .. } = typical.clone();
        let latency = median_latency(samples);
        Some(Self { engine, value, repeats, latency, timeline, note })
    }

    fn get(&self, statistic: Statistic, unit: Unit) -> Option<f64> {
        match statistic {
            Statistic::Value => Some(self.value),
            Statistic::Worst if unit.higher_is_better() => self.repeats.iter().copied().reduce(f64::min),
            Statistic::Worst => self.repeats.iter().copied().reduce(f64::max),
            Statistic::P50 => Some(self.latency?.p50_us),
            Statistic::P99 => Some(self.latency?.p99_us),
        }
    }
}

impl Summary {
    /// Summarizes the samples that belong to `metric`, best engine first; `None` if there are none.
    pub fn of(metric: Metric, samples: &[Sample]) -> Option<Self> {
        let mut samples: Vec<&Sample> =
            samples.iter().filter(|sample| sample.metric == metric.name).collect();
        samples.sort_by_key(|sample| &sample.engine);
        let mut results: Vec<Median> =
            samples.chunk_by(|a, b| a.engine == b.engine).filter_map(Median::of).collect();
        results.sort_by(|a, b| a.value.total_cmp(&b.value));
        if metric.unit.higher_is_better() {
            results.reverse();
        }
        let mut targets: Vec<Verdict> = Vec::new();
        for subject in metric.subjects {
            let mut verdicts: Vec<Verdict> = metric
                .targets
                .iter()
                .filter_map(|&target| judge(target, subject, metric.unit, &results))
                .collect();
            let is_met = |verdict: &Verdict| verdict.met == Some(true);
            let is_alternative = |verdict: &Verdict| matches!(verdict.target.statistic, Statistic::Value);
            if metric.needs_one_target
                && verdicts.iter().any(|verdict| is_alternative(verdict) && is_met(verdict))
            {
                verdicts.retain(|verdict| is_met(verdict) || !is_alternative(verdict));
            }
            targets.extend(verdicts);
        }
        (!results.is_empty()).then_some(Self { metric, results, targets })
    }

    pub fn result(&self, engine: &str) -> Option<&Median> {
        self.results.iter().find(|result| result.engine == engine)
    }
}

/// `ranked` has the best result first.
fn judge(target: Target, subject: &str, unit: Unit, ranked: &[Median]) -> Option<Verdict> {
    let measured = ranked.iter().find(|result| result.engine == subject)?.get(target.statistic, unit)?;
    let subject = subject.to_owned();
    let Some(baseline) = target.baseline else {
        return Some(Verdict {
            target,
            subject,
            measured,
            is_relative: false,
            against: None,
            met: Some(target.bound.admits(measured)),
        });
    };
    let best = ranked.iter().find(|result| match baseline {
        Baseline::BestPeer => ![RINGWOOD, DEVICE, BARE_LOOP].contains(&result.engine.as_str()),
        Baseline::BestOf(engines) => engines.contains(&result.engine.as_str()),
    });
    let against = best.and_then(|best| {
        let value = match target.statistic {
            Statistic::Worst => best.value,
            statistic => best.get(statistic, unit)?,
        };
        Some(Comparison { engine: best.engine.clone(), value, ratio: measured / value })
    });
    let met = against.as_ref().map(|against| target.bound.admits(against.ratio));
    Some(Verdict { target, subject, measured, is_relative: true, against, met })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Bound;

    /// The baseline's name, the ratio to it, and whether the target is met.
    fn verdict(unit: Unit, bound: Bound, values: &[(&str, f64)]) -> Option<(String, f64, bool)> {
        let metric = Metric::new("m", "", unit).aim_ratio(bound, Baseline::BestPeer);
        let samples: Vec<Sample> =
            values.iter().map(|&(engine, value)| Sample::new("m", engine, value)).collect();
        let verdict = Summary::of(metric, &samples).unwrap().targets.remove(0);
        let against = verdict.against?;
        Some((against.engine, against.ratio, verdict.met?))
    }

    #[test]
    fn the_best_peer_is_chosen_by_median_and_by_unit() {
        let values = [(RINGWOOD, 60.0), ("a", 9.0), ("b", 20.0), ("a", 99.0), ("a", 10.0), (DEVICE, 500.0)];
        assert_eq!(verdict(Unit::PerSecond, Bound::AtLeast(3.0), &values), Some(("b".into(), 3.0, true)));
        assert_eq!(verdict(Unit::Bytes, Bound::AtMost(5.0), &values), Some(("a".into(), 6.0, false)));
    }

    #[test]
    fn the_worst_run_is_judged_against_the_median_of_the_peer() {
        let values =
            [(RINGWOOD, 90.0), (RINGWOOD, 20.0), (RINGWOOD, 80.0), ("a", 1.0), ("a", 10.0), ("a", 11.0)];
        let samples = values.map(|(engine, value)| Sample::new("m", engine, value));
        for (unit, ratio) in [(Unit::PerSecond, 2.0), (Unit::Microseconds, 9.0)] {
            let target = Target {
                statistic: Statistic::Worst,
                bound: Bound::AtLeast(8.0),
                baseline: Some(Baseline::BestPeer),
            };
            let summary = Summary::of(Metric::new("m", "", unit).target(target), &samples).unwrap();
            assert_eq!(summary.targets[0].against.as_ref().unwrap().ratio, ratio);
        }
    }

    #[test]
    fn alternative_targets_are_missed_only_together() {
        for (ours, expected) in [(95.0, &[true][..]), (80.0, &[false, false])] {
            let metric = Metric::new("m", "", Unit::PerSecond)
                .aim_ratio(Bound::AtLeast(2.0), Baseline::BestPeer)
                .aim_ratio(Bound::AtLeast(0.9), Baseline::BestOf(&[DEVICE]))
                .any_target();
            let values = [(RINGWOOD, ours), ("a", 70.0), (DEVICE, 100.0)];
            let samples = values.map(|(engine, value)| Sample::new("m", engine, value));
            let verdicts: Vec<Verdict> = Summary::of(metric, &samples).unwrap().targets;
            assert_eq!(Vec::from_iter(verdicts.iter().filter_map(|verdict| verdict.met)), expected);
        }
    }

    #[test]
    fn a_target_for_another_statistic_is_no_alternative() {
        for (least_value, least_worst, expected) in [(1.0, 9.0, [true, false]), (9.0, 1.0, [false, true])] {
            let worst =
                Target { statistic: Statistic::Worst, bound: Bound::AtLeast(least_worst), baseline: None };
            let metric = Metric::new("m", "", Unit::PerSecond)
                .aim(Bound::AtLeast(least_value))
                .target(worst)
                .any_target();
            let verdicts: Vec<Verdict> =
                Summary::of(metric, &[Sample::new("m", RINGWOOD, 5.0)]).unwrap().targets;
            assert_eq!(Vec::from_iter(verdicts.iter().filter_map(|verdict| verdict.met)), expected);
        }
    }

    #[test]
    fn a_ratio_is_not_judged_without_a_peer() {
        assert_eq!(verdict(Unit::PerSecond, Bound::AtLeast(1.0), &[(RINGWOOD, 1.0), (DEVICE, 1.0)]), None);
    }
}
