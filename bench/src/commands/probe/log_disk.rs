//! Whether the log needs a disk of its own.

use crate::report::Unit;

/// A flush that cuts the log's syncs to less than this share of their rate is felt by every writer.
const TOLERABLE_SHARE: f64 = 0.5;
/// A tail below this is rarely worth a disk.
const TOLERABLE_P99_US: f64 = 2000.0;
/// Another disk has to beat the data disk by this much to be worth the trouble.
const WORTHWHILE_GAIN: f64 = 1.25;

/// The log's syncs in one situation.
#[derive(Clone, Copy)]
pub struct Syncs {
    pub per_second: f64,
    pub p99_us: f64,
}

/// The log's syncs on one disk.
#[derive(Clone, Copy)]
pub struct Placement {
    pub quiet: Syncs,
    pub beside_flush: Syncs,
}

impl Placement {
    fn share_kept(self) -> f64 {
        self.beside_flush.per_second / self.quiet.per_second
    }

    fn in_words(self) -> String {
        let [quiet, busy] =
            [self.quiet, self.beside_flush].map(|syncs| Unit::Microseconds.format(syncs.p99_us));
        format!(
            "keeps {:.0}% of its sync rate, and its p99 goes from {quiet} to {busy}",
            100.0 * self.share_kept()
        )
    }
}

/// Returns whether to give the log its own disk, and why. `apart` is the log in `--log-dir`.
pub fn judge(shared: Placement, apart: Option<Placement>, is_same_disk: bool) -> (bool, String) {
    let is_felt = shared.share_kept() < TOLERABLE_SHARE;
    let hurts = is_felt && shared.beside_flush.p99_us > TOLERABLE_P99_US;
    let gain = |apart: Placement| apart.beside_flush.per_second / shared.beside_flush.per_second;
    let (is_needed, verdict) = match apart {
        Some(_) if is_same_disk && hurts => (true, "Give the log its own disk; --log-dir is on the data's."),
        Some(_) if is_same_disk => {
            (false, "Leave the log with the data; --log-dir is on the same disk anyway.")
        }
        Some(apart) if gain(apart) >= WORTHWHILE_GAIN => {
            (true, "Put the log in --log-dir, with Options::log_dir.")
        }
        Some(_) => (false, "Leave the log with the data; --log-dir is no real gain."),
        None if hurts => (true, "Give the log its own disk, and check that disk with --log-dir."),
        None if is_felt => {
            (false, "The log needs its own disk only if you need a steadier latency than this.")
        }
        None => (false, "The log does not need its own disk."),
    };
    let mut text = format!("{verdict} During a flush, a log on the data disk {}.", shared.in_words());
    if let Some(apart) = apart {
        text += &format!(" In --log-dir it {}, at {:.1}× the rate.", apart.in_words(), gain(apart));
    }
    (is_needed, text)
}

/// The verdict when `--log-dir` has this `fault` in its syncs, which makes its speed worth nothing.
pub fn reject(shared: Placement, fault: &str) -> (bool, String) {
    let (is_needed, text) = judge(shared, None, false);
    (is_needed, format!("Do not put the log in this --log-dir: it {fault} {text}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn placement(quiet: f64, busy: f64) -> Placement {
        let syncs = |per_second: f64| Syncs { per_second, p99_us: 2e6 / per_second };
        Placement { quiet: syncs(quiet), beside_flush: syncs(busy) }
    }

    #[test]
    fn a_log_disk_is_advised_where_it_pays() {
        let (spinning, idle_spinning) = (placement(120.0, 25.0), placement(120.0, 118.0));
        let (steady_ssd, busy_ssd) = (placement(10e3, 8e3), placement(10e3, 3e3));
        assert!(judge(spinning, None, false).0);
        assert!(judge(spinning, Some(idle_spinning), false).0);
        assert!(!judge(steady_ssd, None, false).0);
        assert!(!judge(busy_ssd, None, false).0);
        assert!(!judge(busy_ssd, Some(idle_spinning), false).0);
        assert!(!judge(busy_ssd, Some(steady_ssd), true).0);
    }
}
