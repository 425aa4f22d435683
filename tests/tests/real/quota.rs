//! A share of the CPU smaller than one core, as containers are often given.

use crate::{
    child::{Program, listen},
    support::*,
};
use std::{
    fs, io,
    path::{Path, PathBuf},
    process,
};

/// A control group inside this process's own, which is removed when it is dropped.
struct Cgroup(PathBuf);

impl Cgroup {
    fn with_half_a_core() -> io::Result<Self> {
        let memberships = fs::read_to_string("/proc/self/cgroup")?;
        let own = |controller: &str| {
            memberships.lines().find_map(|line| {
                let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
                controllers.split(',').any(|name| name == controller).then_some(path)
            })
        };
        // A period is 100 ms by default. Version 2 has one hierarchy, which names no controller.
        let (mount, path, quota) = match own("cpu") {
            Some(path) => ("/sys/fs/cgroup/cpu", path, "cpu.cfs_quota_us"),
            None => ("/sys/fs/cgroup", own("").ok_or(io::ErrorKind::Unsupported)?, "cpu.max"),
        };
        let group = Self(Path::new(mount).join(path).join(format!("ringwood-{}", process::id())));
        fs::create_dir(&group.0)?;
        fs::write(group.0.join(quota), "50000")?;
        Ok(group)
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

#[test]
#[ignore = "needs root"]
fn the_defaults_fit_half_a_core() {
    let program = Program::new(|dir, _| {
        listen();
        assert_eq!(use_defaults(dir).stats().shards, 1);
    });
    let group = match Cgroup::with_half_a_core() {
        Ok(group) => group,
        Err(cause) => return eprintln!("Skipped: this machine gives no cgroup with a CPU quota: {cause}"),
    };
    let dir = scratch();
    let child = program.start(dir.path(), 0);
    fs::write(group.0.join("cgroup.procs"), child.process.id().to_string()).unwrap();
    child.tell("confined");
    child.finish();
}
