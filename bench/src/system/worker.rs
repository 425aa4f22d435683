//! Runs a job in a child process, so that its memory, threads and I/O counters are its own.
//!
//! The child is this program under a hidden subcommand. It takes the job as a JSON argument and
//! prints the result as JSON.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{env, panic, thread};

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

/// How often a wait looks for an interrupt.
const GLANCE: Duration = Duration::from_millis(100);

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

/// Sleeps for `duration`, or until an interrupt.
pub fn pause(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration && !INTERRUPTED.load(Ordering::Relaxed) {
        thread::sleep(duration.saturating_sub(start.elapsed()).min(GLANCE));
    }
}

/// Waits for a child whose standard output is piped. A signal sent to this process alone ends the child too.
pub fn output_of(mut child: Child) -> Result<Output> {
    fn drain(pipe: Option<impl Read>) -> io::Result<Vec<u8>> {
        let mut bytes: Vec<u8> = Vec::new();
        pipe.map(|mut pipe| pipe.read_to_end(&mut bytes)).transpose()?;
        Ok(bytes)
    }
    let (stdout, stderr, (sender, ended)) = (child.stdout.take(), child.stderr.take(), mpsc::channel());
    let stderr = thread::spawn(move || drain(stderr));
    thread::spawn(move || sender.send(drain(stdout)));
    let stdout = loop {
        match ended.recv_timeout(GLANCE) {
            Err(RecvTimeoutError::Timeout) if INTERRUPTED.load(Ordering::Relaxed) => child.kill()?,
            Err(RecvTimeoutError::Timeout) => {}
            stdout => break stdout,
        }
    };
    let status = child.wait()?;
    ensure_not_interrupted()?;
    let stderr = stderr.join().unwrap_or_else(|payload| panic::resume_unwind(payload))?;
    Ok(Output { status, stdout: stdout??, stderr })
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
    let output = output_of(spawn(job)?)?;
    ensure!(output.status.success(), "the worker process failed ({})", output.status);
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// The child's side of [`run`].
pub fn serve<J: Job>(job: &str) -> Result<()> {
    let output = serde_json::from_str::<J>(job)?.perform()?;
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&output)?)?)
}
