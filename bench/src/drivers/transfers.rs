//! Threads that move money between random accounts.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::Throughput;
use crate::dataset::{self, Key};
use crate::engines::Accounts;
use crate::report::{Latencies, Percentiles};
use crate::system::threads::race;

pub struct Transferred {
    pub throughput: Throughput,
    pub latency: Option<Percentiles>,
    /// The transfers of the thread that made fewest, and of the one that made most.
    pub spread: [u64; 2],
}

/// Creates the accounts, transfers for a time after a tenth as much warm-up, and checks every balance.
pub fn run(engine: &dyn Accounts, accounts: u64, threads: usize, time: Duration) -> Result<Transferred> {
    let keys: Vec<Key> = (0..accounts).map(dataset::key).collect();
    keys.chunks(1000).try_for_each(|keys| engine.create(keys))?;
    let mut expected = vec![0_i64; keys.len()];
    let mut round = |time: Duration| {
        let (lanes, elapsed) = race(threads, |thread, start| {
            let (mut latencies, mut began) = (Latencies::default(), Instant::now());
            for pair in pairs(accounts, thread) {
                // Giving way lets the winner finish, where threads outnumber cores.
                while !engine.transfer([(keys[pair[0]], -1), (keys[pair[1]], 1)])? {
                    thread::yield_now();
                }
                let ended = Instant::now();
                latencies.record(ended - std::mem::replace(&mut began, ended));
                if ended >= start + time {
                    break;
                }
            }
            Ok(latencies)
        })?;
        for (thread, latencies) in lanes.iter().enumerate() {
            for [from, to] in pairs(accounts, thread).take(latencies.count() as usize) {
                expected[from] -= 1;
                expected[to] += 1;
            }
        }
        let counts = || lanes.iter().map(Latencies::count);
        anyhow::Ok(Transferred {
            throughput: Throughput { count: counts().sum(), elapsed },
            latency: Latencies::percentiles(&lanes),
            spread: [counts().min(), counts().max()].map(Option::unwrap_or_default),
        })
    };
    round(time / 10)?;
    let measured = round(time)?;
    for (key, expected) in keys.iter().zip(expected) {
        ensure!(engine.balance(key)? == expected, "a balance is not the sum of its transfers");
    }
    Ok(measured)
}

/// One thread's pairs of different accounts.
fn pairs(accounts: u64, thread: usize) -> impl Iterator<Item = [usize; 2]> {
    let (from, step) = (
        dataset::random_below(accounts, 2 * thread as u64),
        dataset::random_below(accounts - 1, 2 * thread as u64 + 1),
    );
    from.zip(step)
        .map(move |(from, step)| [from, (from + 1 + step) % accounts].map(|account| account as usize))
}
