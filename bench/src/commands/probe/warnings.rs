//! Signs that a sync does not make data safe, or that the figures cannot be trusted.

use crate::report::{Document, Median, Unit};
use crate::system::machine::Volume;

/// The quickest devices with protected caches take about 10 µs.
const QUICKEST_REAL_SYNC_US: f64 = 8.0;
/// A platter at 15,000 rpm takes this long for half a turn.
const QUICKEST_SPINNING_SYNC_US: f64 = 2000.0;

/// Why the syncs on this volume may not survive power loss, given their median latency.
pub fn doubt_about_syncs(volume: Option<&Volume>, sync_us: f64) -> Option<String> {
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
    } else if disk.is_some_and(|disk| disk.is_rotational) && sync_us < QUICKEST_SPINNING_SYNC_US {
        Some(format!(
            "is on a disk that says it spins, yet syncs in {time}, which no platter can. Either it is a \
             virtual disk, or a cache answers for it. Find out whether that cache survives power loss."
        ))
    } else {
        None
    }
}

/// Whether most results have one repeat half as fast again as another.
pub fn is_unsteady(document: &Document) -> bool {
    let varies =
        |result: &&Median| result.repeats.iter().any(|a| result.repeats.iter().any(|b| *a > 1.5 * b));
    let results = || document.metrics.iter().flat_map(|summary| &summary.results);
    2 * results().filter(varies).count() > results().count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::machine::Disk;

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
            assert!(doubt.unwrap_or_default().contains(cause.unwrap_or_default()), "{volume:?}");
        }
    }
}
