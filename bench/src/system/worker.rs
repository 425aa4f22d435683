//! Runs a job in a child process, so that its memory, threads and I/O counters are its own.
//!
//! The child is this program under a hidden subcommand. It takes the job as a JSON argument and
//! prints the result as JSON.

use std::env;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

pub trait Job: Serialize + DeserializeOwned {
    /// The hidden subcommand that passes its argument to [`serve`].
    const WORKER: &'static str;
    type Output: Serialize + DeserializeOwned;

    fn perform(self) -> Result<Self::Output>;
}

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Makes Ctrl-C end the child but only fail the parent's job, so that it removes its scratch folders.
pub fn survive_interrupts() -> Result<()> {
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED))?;
    }
    Ok(())
}

pub fn ensure_not_interrupted() -> Result<()> {
    ensure!(!INTERRUPTED.load(Ordering::Relaxed), "interrupted");
    Ok(())
}

/// Starts a job, with its standard output piped.
pub fn spawn<J: Job>(job: &J) -> Result<Child> {
    ensure_not_interrupted()?;
    // The path to the program goes stale if it is rebuilt during a long run; this link does not.
    Command::new("/proc/self/exe")
        .arg0(env::args_os().next().unwrap_or_default())
        .args([J::WORKER, &serde_json::to_string(job)?])
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot start a worker process")
}

/// Runs a job to its end.
pub fn run<J: Job>(job: &J) -> Result<J::Output> {
    let output = spawn(job)?.wait_with_output()?;
    ensure_not_interrupted()?;
    ensure!(output.status.success(), "the worker process failed ({})", output.status);
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// The child's side of [`run`].
pub fn serve<J: Job>(job: &str) -> Result<()> {
    let output = serde_json::from_str::<J>(job)?.perform()?;
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&output)?)?)
}
