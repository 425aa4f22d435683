//! The parts of the survey, by name. What comes before a slash is the part's group.

mod command_line;
mod conditions;
mod maintenance;
mod opening;
mod reads;
mod sizes;
mod table_kinds;
mod workloads;
mod writes;

use std::mem;

use anyhow::{Context, Result};

use super::case::{Case, Line, Task};
use super::session::Session;
use crate::engines::Layout;
use crate::system::worker::Job;

/// The part that runs only when it is named.
pub const HUGE: &str = "huge";
/// The group that needs the `ringwood` command.
pub const COMMANDS: &str = "commands";
/// The most bytes of rows in any other part.
pub const MOST_BYTES: u64 = 1 << 30;

pub struct Part {
    pub name: &'static str,
    run: fn(&mut Session) -> Result<()>,
}

const fn part(name: &'static str, run: fn(&mut Session) -> Result<()>) -> Part {
    Part { name, run }
}

pub const PARTS: &[Part] = &[
    part("calls/writes", writes::puts),
    part("calls/updates", writes::updates),
    part("calls/deletes", writes::deletes),
    part("calls/reads", reads::forward),
    part("calls/feed", reads::feed),
    part("calls/maintenance", maintenance::files),
    part("calls/catalog", maintenance::catalog),
    part("calls/history", table_kinds::history),
    part("calls/typed", table_kinds::typed),
    part("calls/indexed", table_kinds::indexed),
    part("rows", |session| sizes::rows(session, 1000)),
    part(HUGE, sizes::huge),
    part("budget", sizes::budget),
    part("keys/8B", |session| sizes::keys(session, 8)),
    part("keys/1KiB", |session| sizes::keys(session, 1 << 10)),
    part("values/0B", |session| sizes::values(session, 0)),
    part("values/100B", |session| sizes::values(session, 100)),
    part("values/4KiB", |session| sizes::values(session, 4 << 10)),
    part("values/64KiB", |session| sizes::values(session, 64 << 10)),
    part("values/1MiB", |session| sizes::values(session, 1 << 20)),
    part("values/64MiB", |session| sizes::values(session, 64 << 20)),
    part("zipfian", workloads::zipfian),
    part("reverse", reads::reverse),
    part("mixed", workloads::reads_during_writes),
    part("tables", workloads::many_tables),
    part("shards/1", |session| conditions::shards(session, 1)),
    part("shards/2", |session| conditions::shards(session, 2)),
    part("shards/16", |session| conditions::shards(session, 16)),
    part("open", opening::all),
    part("syscalls", conditions::syscalls),
    part("busy", conditions::busy_host),
    part("commands/1k", |session| command_line::all(session, 1000)),
    part("commands/2M", |session| command_line::all(session, session.shrunk(2_000_000))),
];

impl Part {
    pub fn group(&self) -> &'static str {
        self.name.split_once('/').map_or(self.name, |(group, _)| group)
    }
}

/// The name of each group and part.
pub fn names() -> Vec<&'static str> {
    let groups = PARTS.chunk_by(|a, b| a.group() == b.group());
    let mut names: Vec<&str> = groups
        .flat_map(|parts| [parts[0].group()].into_iter().chain(parts.iter().map(|part| part.name)))
        .collect();
    names.dedup();
    names
}

impl Job for Case {
    const WORKER: &'static str = "survey";
    type Output = Vec<Line>;

    fn perform(self) -> Result<Vec<Line>> {
        let mut session = Session::new(self.clone());
        match self.task {
            Task::Measure(name) => {
                let part = PARTS.iter().find(|part| part.name == name).context("there is no such part")?;
                (part.run)(&mut session)?;
            }
            Task::Abandon { database, rows } => {
                let store = session.open(&database, Layout::Plain)?;
                session.write(&*store, rows)?;
                mem::forget(store);
            }
        }
        Ok(session.lines)
    }
}
