//! The limits of the process's control groups, of version 1 or 2. A group's limit binds all groups below it.

use procfs_core::{FromBufRead, ProcessCGroup, ProcessCGroups, process::MountInfo};
use std::{
    fs,
    path::{Path, PathBuf},
};

/// Where a container sees its own groups, which can be read even without /proc.
const USUAL_MOUNTS: [&str; 3] = ["/sys/fs/cgroup", "/sys/fs/cgroup/memory", "/sys/fs/cgroup/cpu"];

/// The directories of the process's groups and of their ancestors.
pub(super) struct Cgroups(Vec<PathBuf>);

impl Cgroups {
    pub fn of_this_process() -> Self {
        let found = Self::find(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo"));
        if found.0.is_empty() { Self(USUAL_MOUNTS.map(PathBuf::from).into()) } else { found }
    }

    fn find(memberships: &str, mounts: &str) -> Self {
        let groups = ProcessCGroups::from_buf_read(memberships.as_bytes()).map_or(vec![], |groups| groups.0);
        let mut dirs = Vec::new();
        for mount in mounts.lines().filter_map(|line| MountInfo::from_line(line).ok()) {
            for group in groups.iter().filter(|group| is_mount_of(&mount, group)) {
                // A mount may show only a subtree, as in a container.
                if let Ok(within) = Path::new(&group.pathname).strip_prefix(unescape(&mount.root)) {
                    let top = unescape(&mount.mount_point.to_string_lossy());
                    dirs.extend(within.ancestors().map(|ancestor| top.join(ancestor)));
                }
            }
        }
        Self(dirs)
    }

    /// The bytes at which the process is throttled or killed.
    pub fn memory_limit(&self) -> Option<u64> {
        let limits = |dir: &PathBuf| {
            // In version 1, this covers the ancestors that a container cannot see.
            let inherited = read(dir.join("memory.stat"))
                .lines()
                .find_map(|line| line.strip_prefix("hierarchical_memory_limit ")?.parse().ok());
            let own = ["memory.max", "memory.high", "memory.limit_in_bytes"].map(|name| number(dir, name));
            own.into_iter().chain([inherited]).flatten()
        };
        self.0.iter().flat_map(limits).min()
    }

    /// How many whole CPUs the process may keep busy.
    pub fn cpu_quota(&self) -> Option<usize> {
        let version_1 = |dir| number(dir, "cpu.cfs_quota_us")?.checked_div(number(dir, "cpu.cfs_period_us")?);
        let version_2 = |dir: &Path| {
            let text = read(dir.join("cpu.max"));
            let (quota, period) = text.trim().split_once(' ')?;
            quota.parse::<u64>().ok()?.checked_div(period.parse().ok()?)
        };
        self.0
            .iter()
            .filter_map(|dir| version_2(dir).or_else(|| version_1(dir)))
            .min()
            .map(|cpus| cpus as usize)
    }
}

fn is_mount_of(mount: &MountInfo, group: &ProcessCGroup) -> bool {
    let is_wanted =
        |name: &String| matches!(&**name, "memory" | "cpu") && mount.super_options.contains_key(name);
    match &*mount.fs_type {
        "cgroup2" => group.hierarchy == 0,
        "cgroup" => group.controllers.iter().any(is_wanted),
        _ => false,
    }
}

/// Undoes the octal escapes of /proc/self/mountinfo. The names of systemd's units often have a backslash.
fn unescape(path: &str) -> PathBuf {
    path.replace(r"\040", " ").replace(r"\134", r"\").into()
}

/// A file that cannot be read sets no limit.
fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// `None` also for `max` and `-1`, which mean no limit.
fn number(dir: &Path, name: &str) -> Option<u64> {
    read(dir.join(name)).trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The memory limit and CPU quota where `root` of a hierarchy is mounted, and holds these files.
    fn limits(
        membership: &str,
        root: &str,
        kind: &str,
        files: &[(&str, &str)],
    ) -> (Option<u64>, Option<usize>) {
        let top = tempfile::Builder::new().prefix("a b").tempdir().unwrap();
        for (name, text) in files {
            let path = top.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        let point = top.path().to_str().unwrap().replace(' ', r"\040");
        let cgroups = Cgroups::find(membership, &format!("nonsense\n30 20 0:26 {root} {point} rw - {kind}"));
        (cgroups.memory_limit(), cgroups.cpu_quota())
    }

    #[test]
    fn version_2_takes_the_least_limit_of_the_group_and_its_ancestors() {
        let files = [
            ("slice/memory.high", "1000"),
            ("slice/cpu.max", "250000 100000"),
            ("slice/unit/memory.high", "max"),
            ("slice/unit/memory.max", "2000"),
            ("slice/unit/cpu.max", "max 100000"),
            ("other/memory.max", "3000"),
        ];
        let of = |membership| limits(membership, "/", "cgroup2 cgroup2 rw", &files);
        assert_eq!(of("0::/slice/unit"), (Some(1000), Some(2)));
        assert_eq!(of("0::/other"), (Some(3000), None));
        assert_eq!(of("0::/"), (None, None));
    }

    #[test]
    fn version_1_is_read_through_a_mount_of_a_subtree() {
        let files = [
            ("job/memory.limit_in_bytes", "9223372036854771712"),
            ("job/memory.stat", "rss 1\nhierarchical_memory_limit 4096"),
            ("job/cpu.cfs_quota_us", "-1"),
            ("cpu.cfs_quota_us", "300000"),
            ("cpu.cfs_period_us", "100000"),
        ];
        let found = limits("4:cpu,memory:/box/job\n0::/", "/box", "cgroup cgroup rw,cpu,memory", &files);
        assert_eq!(found, (Some(4096), Some(3)));
    }
}
