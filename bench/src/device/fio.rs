//! The same patterns through fio, as a check on the probe.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Access, Pattern};
use crate::system::worker;

pub(super) const FILE_NAME: &str = "device";

/// Works on a [`Disk`](super::Disk)'s own file, so that both meet the same blocks.
pub struct Fio {
    pub(super) dir: PathBuf,
    pub(super) file_bytes: u64,
    pub(super) has_io_uring: bool,
}

impl Fio {
    /// Returns the operations per second.
    pub fn run(&self, pattern: Pattern, duration: Duration) -> Result<f64> {
        let child = Command::new("fio")
            .current_dir(&self.dir)
            .args(["--output-format=json", "--name=probe", "--direct=1", "--invalidate=0", "--time_based"])
            .args(["--thread", "--group_reporting", "--filename", FILE_NAME])
            .arg(format!("--runtime={}ms", duration.as_millis()))
            .args(self.flags(pattern).split(' '))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot run fio; is it installed?")?;
        let output = worker::output_of(child)?;
        ensure!(output.status.success(), "fio failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        // Notes may come before the document.
        let start = output.stdout.iter().position(|&byte| byte == b'{').unwrap_or(0);
        let results: Value =
            serde_json::from_slice(&output.stdout[start..]).context("cannot read fio's output")?;
        let direction = if pattern.access == Access::RandomRead { "read" } else { "write" };
        results["jobs"][0][direction]["iops"].as_f64().context("fio gave no rate")
    }

    fn flags(&self, Pattern { access, size, depth }: Pattern) -> String {
        let operation = match access {
            Access::Dsync => "--rw=write --sync=dsync",
            Access::Fdatasync => "--rw=write --fdatasync=1",
            Access::Unsynced => "--rw=write",
            Access::RandomRead => "--rw=randread --norandommap --randrepeat=0",
        };
        // A shard polls for completions. fio sleeps in io_uring, which adds a wake-up that a plain call has
        // not, so it gets a queue only where it needs one. In a queue, a sync would not follow its own write.
        let is_queued = self.has_io_uring && depth > 1 && access != Access::Fdatasync;
        let (engine, jobs) = if is_queued { ("io_uring", 1) } else { ("psync", depth) };
        let share = self.file_bytes / (jobs * size) as u64 * size as u64;
        format!(
            "{operation} --bs={size} --ioengine={engine} --iodepth={} --numjobs={jobs} --size={share} \
             --offset_increment={share}",
            depth / jobs
        )
    }
}
