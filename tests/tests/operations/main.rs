//! Transactions and operations, case by case. The simulator's oracle checks them in combination.

mod checkpoints;
mod clock;
mod contention;
mod deferred;
mod directories;
mod expiry;
mod feed;
mod history;
mod ingestion;
mod large_values;
mod liveness;
mod maintenance;
mod runtimes;
mod scrubbing;
mod stats;
mod transactions;

use ringwood::{Db, Iter, Options, Value, sim::Simulation};
use std::time::Duration;

const DIR: &str = "/data";

fn tiny(seed: u64) -> (Simulation, Db) {
    let sim = Simulation::new(seed).with_tiny_sizes();
    let db = sim.open(Options::new(), DIR).unwrap();
    (sim, db)
}

fn pass(sim: &Simulation, seconds: u64) {
    sim.block_on(sim.sleep(Duration::from_secs(seconds)));
}

fn text(value: Option<Value>) -> String {
    value.map_or("-".into(), |value| String::from_utf8_lossy(&value).into())
}

/// The rows as `key=value`, between spaces.
fn listed(rows: impl Iterator<Item = <Iter as Iterator>::Item>) -> String {
    let row = |(key, value)| format!("{}={}", text(Some(key)), text(Some(value)));
    rows.map(Result::unwrap).map(row).collect::<Vec<_>>().join(" ")
}

fn data_bytes(sim: &Simulation) -> u64 {
    let is_data =
        |path: &std::path::Path| path.extension().is_some_and(|kind| kind == "run" || kind == "blob");
    sim.files().iter().filter(|(path, _)| is_data(path)).map(|(_, len)| len).sum()
}

fn runs(sim: &Simulation) -> usize {
    sim.files().iter().filter(|(path, _)| path.extension().is_some_and(|kind| kind == "run")).count()
}

fn files_holding(sim: &Simulation, wanted: &str) -> Vec<String> {
    let holds = |path: &std::path::PathBuf| {
        let mut is_there = false;
        sim.damage(path, |bytes| {
            is_there = bytes.windows(wanted.len()).any(|part| part == wanted.as_bytes())
        });
        is_there
    };
    sim.files()
        .into_iter()
        .map(|(path, _)| path)
        .filter(holds)
        .map(|path| path.display().to_string())
        .collect()
}
