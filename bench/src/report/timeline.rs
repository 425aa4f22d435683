//! Throughput over time.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

/// The rate in each of a run's equal steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    pub step_seconds: f64,
    pub rates: Vec<f64>,
}

/// How much one thread or task had done at the end of each step.
pub struct Progress {
    step: Duration,
    step_end: Instant,
    done: u64,
    totals: Vec<u64>,
}

impl Progress {
    pub fn new(start: Instant, step: Duration) -> Self {
        Self { step, step_end: start + step, done: 0, totals: Vec::new() }
    }

    /// Notes that the total has just reached `done`.
    pub fn observe(&mut self, now: Instant, done: u64) {
        while now >= self.step_end {
            self.totals.push(self.done);
            self.step_end += self.step;
        }
        self.done = done;
    }

    /// Adds the `parts` up, leaving out the last, partial step. `None` if that leaves no line to draw.
    pub fn timeline<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Option<Timeline> {
        let parts: Vec<&Self> = parts.into_iter().collect();
        let longest: &Self = parts.iter().max_by_key(|part| part.totals.len())?;
        let total = |step: usize| -> u64 {
            parts.iter().map(|part| *part.totals.get(step).unwrap_or(&part.done)).sum()
        };
        let step_seconds = longest.step.as_secs_f64();
        let rates: Vec<f64> = (0..longest.totals.len())
            .map(|step| (total(step) - step.checked_sub(1).map_or(0, total)) as f64 / step_seconds)
            .collect();
        (rates.len() > 1).then_some(Timeline { step_seconds, rates })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_shows_as_empty_steps() {
        let (start, step) = (Instant::now(), Duration::from_millis(500));
        let progress = |observations: &[(u64, u64)]| {
            let mut progress = Progress::new(start, step);
            observations
                .iter()
                .for_each(|&(ms, done)| progress.observe(start + Duration::from_millis(ms), done));
            progress
        };
        let (stalled, early) = (progress(&[(100, 3), (1600, 4), (2100, 9)]), progress(&[(200, 1), (600, 6)]));
        assert_eq!(Progress::timeline([&stalled, &early]).unwrap().rates, [8.0, 10.0, 0.0, 2.0]);
    }
}
