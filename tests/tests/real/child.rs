//! Runs part of a test in a process of its own, by starting this binary again on that one test.

use crate::support::{PATIENCE, files_of_kind, open, roomy, scratch};
use ringwood::{Db, Table};
use rustix::process::{Signal, getpid, kill_process, set_parent_process_death_signal};
use std::{
    env,
    io::{self, BufRead, BufReader, Write},
    os::unix::process::ExitStatusExt,
    panic,
    path::Path,
    process::{self, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
};
use tempfile::TempDir;

const DIR_VARIABLE: &str = "RINGWOOD_TEST_DIR";
const ROUND_VARIABLE: &str = "RINGWOOD_TEST_ROUND";
/// Tells a child's messages from what the test harness prints.
const PREFIX: &str = "child says: ";
const FINISHED: &str = "finished";

/// The child's half of the current test.
pub struct Program {
    launcher: &'static [&'static str],
}

impl Program {
    /// Must come first in a test. In a child it runs `work` on a directory and a round, and never returns.
    pub fn new(work: impl FnOnce(&Path, usize)) -> Self {
        let Some(dir) = env::var_os(DIR_VARIABLE) else { return Self { launcher: &[] } };
        set_parent_process_death_signal(Some(Signal::KILL)).unwrap();
        // Otherwise the threads that did not panic would keep a failed child alive.
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            report(info);
            process::exit(1);
        }));
        work(Path::new(&dir), env::var(ROUND_VARIABLE).unwrap().parse().unwrap());
        say(FINISHED);
        process::exit(0);
    }

    /// Whatever the child mounts goes away with it, however it ends.
    pub fn with_private_mounts(self) -> Self {
        Self { launcher: &["unshare", "--mount", "--propagation", "private"] }
    }

    pub fn start(&self, dir: &Path, round: usize) -> Child {
        let binary = env::current_exe().unwrap();
        let mut words = self.launcher.iter().map(Path::new).chain([binary.as_path()]);
        let mut process = Command::new(words.next().unwrap())
            .args(words)
            // The harness names each test's thread after the test.
            .args([thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"])
            .env(DIR_VARIABLE, dir)
            .env(ROUND_VARIABLE, round.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (output, (sender, messages)) = (BufReader::new(process.stdout.take().unwrap()), mpsc::channel());
        thread::spawn(move || {
            output
                .lines()
                .map_while(Result::ok)
                .filter_map(|line| Some(line.split_once(PREFIX)?.1.to_owned()))
                .try_for_each(|message| sender.send(message))
        });
        Child { process, messages }
    }

    /// Runs the child to its end in a fresh directory.
    pub fn run(&self) {
        let dir = scratch();
        self.start(dir.path(), 0).finish();
    }
}

/// Runs a whole test in a child, because it changes or measures its process.
pub fn isolated(test: impl FnOnce(&Path)) {
    Program::new(|dir, _| test(dir)).run();
}

/// Sends the parent a message.
pub fn say(message: &str) {
    println!("{PREFIX}{message}");
}

/// Waits for the parent to [`tell`](Child::tell) this child something.
pub fn listen() -> String {
    io::stdin().lines().next().unwrap().unwrap()
}

/// Ends this process with no chance to tidy up.
pub fn crash() {
    kill_process(getpid(), Signal::KILL).unwrap();
}

/// The directory that a child leaves when it is killed with all its writes only in the log.
/// Must come first in a test.
pub fn killed_before_any_flush(write: impl FnOnce(&Db, &Table)) -> TempDir {
    let program = Program::new(|dir, _| {
        let (db, table) = open(&roomy(), dir);
        write(&db, &table);
        crash();
    });
    let attempt = |round: usize| {
        let dir = scratch();
        program.start(dir.path(), round).await_crash();
        files_of_kind(dir.path(), "run").is_empty().then_some(dir)
    };
    // On a busy machine the child may pause for so long that the engine flushes out of idleness.
    (0..10).find_map(attempt).expect("the child flushed every time")
}

pub struct Child {
    pub process: process::Child,
    messages: Receiver<String>,
}

impl Child {
    /// The next message, or `None` once the child has ended.
    pub fn hear(&self) -> Option<String> {
        let message = self.messages.recv_timeout(PATIENCE);
        assert_ne!(message, Err(RecvTimeoutError::Timeout), "the child hangs");
        message.ok()
    }

    pub fn tell(&self, message: &str) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    /// Waits for the child to succeed, and returns the messages not yet heard.
    pub fn finish(self) -> Vec<String> {
        let (mut messages, status) = self.wait();
        assert!(
            status.success() && messages.pop().as_deref() == Some(FINISHED),
            "the child failed: {status}"
        );
        messages
    }

    /// Sends SIGKILL, and returns the messages not yet heard.
    pub fn kill(mut self) -> Vec<String> {
        self.process.kill().unwrap();
        self.await_crash()
    }

    /// Waits for the child to die of SIGKILL, and returns the messages not yet heard.
    pub fn await_crash(self) -> Vec<String> {
        let (messages, status) = self.wait();
        assert_eq!(status.signal(), Some(libc::SIGKILL), "the child ended otherwise: {status}");
        messages
    }

    fn wait(mut self) -> (Vec<String>, ExitStatus) {
        (std::iter::from_fn(|| self.hear()).collect(), self.process.wait().unwrap())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
