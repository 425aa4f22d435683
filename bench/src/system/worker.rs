//! Runs a job in a child process, so that its memory, threads and I/O counters are its own.
//!
//! The child is this program under a hidden subcommand. It takes the job as a JSON argument and
//! prints the result as JSON.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{env, panic, thread};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGTERM};

use super::threads::beside;

pub trait Job: Serialize + DeserializeOwned {
    /// Names the job to [`SUBCOMMAND`], which passes it to [`serve`].
    const WORKER: &'static str;
    type Output: Serialize + DeserializeOwned;

    fn perform(self) -> Result<Self::Output>;
}

/// The hidden subcommand that performs jobs.
pub const SUBCOMMAND: &str = "worker";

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
fn spawn<J: Job>(job: &J) -> Result<Child> {
    ensure_not_interrupted()?;
    // The path to the program goes stale if it is rebuilt during a long run; this link does not.
    Command::new("/proc/self/exe")
        .arg0(env::args_os().next().unwrap_or_default())
        .args([SUBCOMMAND, J::WORKER, &serde_json::to_string(job)?])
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

/// Where the time until a kill is counted from.
#[derive(Clone, Copy, PartialEq)]
pub enum Since {
    Start,
    FirstLine,
}

/// Runs a job that never ends, and sends it SIGKILL after a `time`. `on_line` gets each line that it printed.
pub fn kill_after(
    job: &impl Job,
    (time, since): (Duration, Since),
    mut on_line: impl FnMut(&str) -> Result<()> + Send,
) -> Result<()> {
    let mut child = spawn(job)?;
    let mut lines = BufReader::new(child.stdout.take().context("the worker has no output")?).lines();
    let first = if since == Since::FirstLine { lines.next() } else { None };
    let (sender, ended) = mpsc::channel::<()>();
    let read = move |_: &(dyn Fn() -> bool + Sync)| {
        let _hangs_up = sender;
        first.into_iter().chain(lines).try_for_each(|line| on_line(&line?))
    };
    let ((), status) = beside(read, || {
        let start = Instant::now();
        while let Some(left) = time.checked_sub(start.elapsed())
            && !INTERRUPTED.load(Ordering::Relaxed)
            && ended.recv_timeout(left.min(GLANCE)) == Err(RecvTimeoutError::Timeout)
        {}
        // A worker that has failed closes its output as it exits, by when a signal cannot change its status.
        child.kill()?;
        Ok(child.wait()?)
    })?;
    ensure_not_interrupted()?;
    ensure!(status.signal() == Some(SIGKILL), "the worker ended before it was killed ({status})");
    Ok(())
}

/// The child's side of [`run`].
pub fn serve<J: Job>(job: &str) -> Result<()> {
    let output = serde_json::from_str::<J>(job)?.perform()?;
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&output)?)?)
}
