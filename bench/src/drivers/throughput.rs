use std::time::Duration;

use crate::report::Unit;

/// A number of operations and the time they took.
#[derive(Clone, Copy, Debug, Default)]
pub struct Throughput {
    pub count: u64,
    pub elapsed: Duration,
}

impl Throughput {
    pub fn per_second(self) -> f64 {
        self.count as f64 / self.elapsed.as_secs_f64()
    }

    /// Says how a run at a fixed rate kept up.
    pub fn held_of(self, asked_per_second: f64) -> String {
        let [held, asked] = [self.per_second(), asked_per_second].map(|rate| Unit::PerSecond.format(rate));
        format!("held {held} of {asked}")
    }
}
