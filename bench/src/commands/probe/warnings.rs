//! Signs that a sync does not make data safe, or that the figures cannot be trusted.

use super::patterns::{BESIDE_FLUSH, LOG_DISK, LOG_DISK_BESIDE_FLUSH, SYNC_4K};
use crate::report::{DEVICE, Median, RINGWOOD, Summary, Unit};
use crate::system::machine::Volume;

/// The quickest devices with protected caches take about 10 µs.
const QUICKEST_REAL_SYNC_US: f64 = 8.0;
/// A platter at 15,000 rpm takes this long for half a rotation.
const QUICKEST_SPINNING_SYNC_US: f64 = 2000.0;
/// With fewer, a win in every repeat may well be luck.
pub const FEWEST_REPEATS: usize = 3;

/// Why the syncs on this volume do not survive power loss, given their median latency.
pub fn fault_in_syncs(volume: Option<&Volume>, sync_us: f64) -> Option<String> {
    let time = Unit::Microseconds.format(sync_us);
    let filesystem: &str = volume.map_or("", |volume| &volume.filesystem);
    let skips_flushes = |option: &&String| {
        matches!(option.as_str(), "nobarrier" | "barrier=0" | "volatile" | "fsync=volatile")
    };
    let disk = volume.and_then(|volume| volume.disk.as_ref());
    if matches!(filesystem, "tmpfs" | "ramfs") || disk.is_some_and(|disk| disk.name.contains("ram")) {
        Some(format!(
            "is in memory, on {filesystem}. Its syncs, at {time}, are too fast to be real: nothing written there \
             is durable, and these figures describe no disk."
        ))
    } else if let Some(option) = volume.and_then(|volume| volume.options.iter().find(skips_flushes)) {
        Some(format!("is mounted with {option}, so syncs do not flush the disk's cache. Remove that option."))
    } else if sync_us < QUICKEST_REAL_SYNC_US {
        Some(format!(
            "syncs in {time}, which is too fast to be real. Something under the filesystem ignores syncs, \
             so power loss would lose acknowledged writes."
        ))
    } else {
        None
    }
}

/// Why they may not: a fault, or a cache that only the operator can vouch for.
pub fn doubt_about_syncs(volume: Option<&Volume>, sync_us: f64) -> Option<String> {
    let spins = volume.and_then(|volume| volume.disk.as_ref()).is_some_and(|disk| disk.is_rotational);
    fault_in_syncs(volume, sync_us).or_else(|| {
        (spins && sync_us < QUICKEST_SPINNING_SYNC_US).then(|| {
            format!(
                "is on a disk that says it spins, yet syncs in {}, which no platter can. Either it is a \
                 virtual disk, or a cache answers for it. Find out whether that cache survives power loss.",
                Unit::Microseconds.format(sync_us)
            )
        })
    })
}

/// Why the advice may rest on noise.
pub fn doubt_about_figures(metrics: &[Summary]) -> Option<String> {
    let all: Vec<&Median> = metrics.iter().flat_map(|summary| &summary.results).collect();
    let engine: Vec<&Median> = metrics.iter().filter_map(|summary| summary.result(RINGWOOD)).collect();
    let log = metrics
        .iter()
        .filter(|summary| {
            [SYNC_4K, BESIDE_FLUSH, LOG_DISK, LOG_DISK_BESIDE_FLUSH].contains(&&*summary.metric.name)
        })
        .filter_map(|summary| summary.result(DEVICE));
    let varies = |result: &Median, factor: f64| {
        result.repeats.iter().any(|a| result.repeats.iter().any(|b| *a > factor * b))
    };
    let most_vary =
        |results: &[&Median]| 2 * results.iter().filter(|result| varies(result, 1.5)).count() > results.len();
    // Advice rests on each of these, so one wild result is enough.
    let one_is_wild = log.chain(engine.iter().copied()).any(|result| varies(result, 3.0));
    if all.iter().any(|result| result.repeats.len() < FEWEST_REPEATS) {
        Some(format!(
            "Fewer than {FEWEST_REPEATS} repeats cannot tell a gain from noise, so no other window or number \
             of shards is advised. Trust the rest little, or give more --repeats."
        ))
    } else {
        (most_vary(&all) || most_vary(&engine) || one_is_wild).then(|| {
            "The figures vary widely between repeats, so trust this advice little. Stop other work on the \
             machine, or give more --seconds."
                .to_owned()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Metric, Sample};
    use crate::system::machine::Disk;

    #[test]
    fn noise_behind_the_advice_is_not_hidden_by_steady_results() {
        let doubt = |name: &str, engine: &str, repeats: &[f64]| {
            let summary = |name: &str, engine: &str, repeats: &[f64]| {
                let samples: Vec<Sample> =
                    repeats.iter().map(|&value| Sample::new(name, engine, value)).collect();
                Summary::of(Metric::new(name, "", Unit::PerSecond), &samples).unwrap()
            };
            let steady = || summary("steady", DEVICE, &[9.0; 3]);
            doubt_about_figures(&[steady(), steady(), summary(name, engine, repeats)])
        };
        assert_eq!(doubt("load", RINGWOOD, &[9.0, 10.0, 11.0]), None);
        assert!(doubt("load", RINGWOOD, &[9.0]).unwrap().contains("--repeats"));
        assert!(doubt("load", RINGWOOD, &[9.0, 10.0, 18.0]).unwrap().contains("vary"));
        assert!(doubt(BESIDE_FLUSH, DEVICE, &[1.0, 10.0, 11.0]).unwrap().contains("vary"));
    }

    #[test]
    fn only_implausible_syncs_are_doubted() {
        let volume = |filesystem: &str, option: &str, is_rotational: bool| Volume {
            filesystem: filesystem.to_owned(),
            options: vec![option.to_owned()],
            disk: Some(Disk { is_rotational, ..Disk::default() }),
        };
        for (volume, sync_us, cause) in [
            (volume("tmpfs", "", false), 30.0, Some("in memory")),
            (volume("ext4", "nobarrier", false), 90.0, Some("nobarrier")),
            (volume("xfs", "", false), 3.0, Some("too fast")),
            (volume("xfs", "", true), 300.0, Some("platter")),
            (volume("xfs", "", true), 8300.0, None),
            (volume("ext4", "discard", false), 25.0, None),
        ] {
            let doubt = doubt_about_syncs(Some(&volume), sync_us);
            assert_eq!(doubt.is_some(), cause.is_some(), "{volume:?}");
            let is_certain = cause.is_some_and(|cause| cause != "platter");
            assert_eq!(fault_in_syncs(Some(&volume), sync_us).is_some(), is_certain, "{volume:?}");
            assert!(doubt.unwrap_or_default().contains(cause.unwrap_or_default()), "{volume:?}");
        }
    }
}
