//! The command line's top level: the list of commands and the options they share.

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{
    Answer, checkpoint, compact, completions, delete, dump, get, history, inspect, key, load, put, restore,
    ring, salvage, scan, simulate, stats, table, verify,
};
use crate::database::Settings;

const EXAMPLES: &str = "\
Examples:
  ringwood put data users ada 1815
  ringwood get data users ada
  ringwood load data users people.csv --key name
  ringwood scan data users --prefix a --json
  ringwood table create data events --partitioner murmur3 --key-types fixed-long
  ringwood ring show data users --svg ring.svg
  ringwood verify data

Exit status: 0 success, 1 a negative answer (no such key, damage found, a failing seed), 2 an error.";

/// Read, write, check and copy Ringwood databases
#[derive(Parser)]
#[command(name = "ringwood", version, after_help = EXAMPLES, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Subcommand)]
enum Command {
    Put(put::Put),
    Get(get::Get),
    Delete(delete::Delete),
    Scan(scan::Scan),
    History(history::History),
    Load(load::Load),
    #[command(subcommand)]
    Table(table::TableCommand),
    #[command(subcommand)]
    Key(key::KeyCommand),
    #[command(subcommand)]
    Ring(ring::RingCommand),
    Stats(stats::Stats),
    Compact(compact::Compact),
    Checkpoint(checkpoint::Checkpoint),
    Dump(dump::Dump),
    Restore(restore::Restore),
    Verify(verify::Verify),
    Salvage(salvage::Salvage),
    Inspect(inspect::Inspect),
    Simulate(simulate::Simulate),
    Completions(completions::Completions),
}

impl Cli {
    pub fn run(self) -> Result<Answer> {
        match self.command {
            Command::Put(put) => put.run(&self.settings),
            Command::Get(get) => get.run(&self.settings),
            Command::Delete(delete) => delete.run(&self.settings),
            Command::Scan(scan) => scan.run(&self.settings),
            Command::History(history) => history.run(&self.settings),
            Command::Load(load) => load.run(&self.settings),
            Command::Table(table) => table.run(&self.settings),
            Command::Key(key) => key.run(),
            Command::Ring(ring) => ring.run(&self.settings),
            Command::Stats(stats) => stats.run(&self.settings),
            Command::Compact(compact) => compact.run(&self.settings),
            Command::Checkpoint(checkpoint) => checkpoint.run(&self.settings),
            Command::Dump(dump) => dump.run(&self.settings),
            Command::Restore(restore) => restore.run(&self.settings),
            Command::Verify(verify) => verify.run(&self.settings),
            Command::Salvage(salvage) => salvage.run(&self.settings),
            Command::Inspect(inspect) => inspect.run(),
            Command::Simulate(simulate) => simulate.run(),
            Command::Completions(completions) => completions.run(Self::command()),
        }
    }
}
