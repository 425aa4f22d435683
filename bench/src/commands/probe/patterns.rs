//! What the probe asks of the bare device.

use super::Args;
use crate::device::Access::{Dsync, Fdatasync, RandomRead, Unsynced};
use crate::device::{Access, BLOCK, Pattern};
use crate::report::{Baseline, Bound, DEVICE, FIO, Metric, Unit};

/// The log's smallest write, on the data disk.
pub const SYNC_4K: &str = "dsync-4k";
pub const BESIDE_FLUSH: &str = "log-beside-flush";
/// The same two, with the log in `--log-dir`.
pub const LOG_DISK: &str = "log-disk";
pub const LOG_DISK_BESIDE_FLUSH: &str = "log-disk-beside-flush";
pub const BANDWIDTH: &str = "bandwidth-dsync";

pub struct Test {
    pub name: String,
    pub pattern: Pattern,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    BySize,
    ByDepth,
    Bandwidth,
    /// The log's writes, while the data disk is idle or takes a flush.
    Log {
        on_own_disk: bool,
        beside_flush: bool,
    },
}

fn short_name(access: Access) -> &'static str {
    match access {
        Dsync => "dsync",
        Fdatasync => "fdatasync",
        Unsynced => "unsynced",
        RandomRead => "read",
    }
}

pub fn all(args: &Args) -> Vec<Test> {
    let mut tests: Vec<Test> = Vec::new();
    let mut add = |name: &str, pattern: Pattern, role: Role| {
        tests.push(Test { name: name.to_owned(), pattern, role });
    };
    for access in [Dsync, Fdatasync] {
        for kib in [4, 16, 64, 256, 1024] {
            let pattern = Pattern { access, size: kib << 10, depth: 1 };
            add(&format!("{}-{kib}k", short_name(access)), pattern, Role::BySize);
        }
    }
    for (access, depths) in
        [(Dsync, &[2, 4, 16][..]), (Fdatasync, &[2, 4, 16]), (RandomRead, &[1, 4, 16, 64])]
    {
        for &depth in depths {
            let pattern = Pattern { access, size: BLOCK, depth };
            add(&format!("{}-depth-{depth}", short_name(access)), pattern, Role::ByDepth);
        }
    }
    for access in [Dsync, Unsynced] {
        add(
            &format!("bandwidth-{}", short_name(access)),
            Pattern { access, ..Pattern::BANDWIDTH },
            Role::Bandwidth,
        );
    }
    let log_write = Pattern::log_write(BLOCK);
    add(BESIDE_FLUSH, log_write, Role::Log { on_own_disk: false, beside_flush: true });
    if args.site.log_dir.is_some() {
        add(LOG_DISK, log_write, Role::Log { on_own_disk: true, beside_flush: false });
        add(LOG_DISK_BESIDE_FLUSH, log_write, Role::Log { on_own_disk: true, beside_flush: true });
    }
    tests
}

impl Test {
    /// What one operation counts for in the metric's unit.
    pub fn worth(&self) -> u64 {
        if self.role == Role::Bandwidth { self.pattern.size as u64 } else { 1 }
    }

    pub fn suits_fio(&self) -> bool {
        !matches!(self.role, Role::Log { .. })
    }

    pub fn metric(&self, with_fio: bool) -> Metric {
        let Pattern { access, depth, .. } = self.pattern;
        let rate = |title: String| Metric::new(&self.name, title, Unit::PerSecond);
        let plain = rate(self.pattern.to_string());
        let metric = match self.role {
            Role::BySize => plain
                .plotted("Durable writes, one at a time, by size", "write size", self.pattern.size_in_words())
                .on_line(access.name())
                .featured(self.name == SYNC_4K),
            Role::ByDepth if access == RandomRead => {
                plain.plotted("Random 4 KiB reads, by depth", "in flight", depth)
            }
            Role::ByDepth => {
                plain.plotted("Durable 4 KiB writes, by depth", "in flight", depth).on_line(access.name())
            }
            Role::Bandwidth => Metric { unit: Unit::BytesPerSecond, ..plain },
            Role::Log { on_own_disk, beside_flush } => rate(format!(
                "4 KiB O_DSYNC{}{}",
                if on_own_disk { " on the log disk" } else { "" },
                if beside_flush { ", beside a flush" } else { "" },
            ))
            .featured(beside_flush),
        };
        if with_fio && self.suits_fio() {
            metric.judging(&[DEVICE]).aim_ratio(Bound::Between(0.85, 1.15), Baseline::BestOf(&[FIO]))
        } else {
            metric
        }
    }
}
