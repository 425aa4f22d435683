//! Durable Raft log appends on Ringwood, beside the same logic on RocksDB.

mod load;
#[cfg(feature = "rocksdb")]
mod rocks;
mod stores;

use anyhow::{Context, Result};
use clap::Parser;
use load::Load;
use std::{
    io::{self, ErrorKind, Write, stdout},
    num::NonZeroUsize,
    path::PathBuf,
    time::Duration,
};
use stores::Store;

/// Measures durable appends per second, each of one entry with a command of 100 bytes.
#[derive(Parser)]
struct Args {
    /// A directory on the disk to measure
    dir: PathBuf,
    /// Numbers of Raft groups
    #[arg(long, value_delimiter = ',', default_value = "1,64")]
    groups: Vec<NonZeroUsize>,
    /// Numbers of appends that each group keeps in flight
    #[arg(long, value_delimiter = ',', default_value = "1,16")]
    in_flight: Vec<NonZeroUsize>,
    /// The stores to measure [default: all that were built]
    #[arg(long, value_delimiter = ',')]
    stores: Vec<Store>,
    /// How many times each case runs; the median is shown
    #[arg(long, default_value = "3")]
    rounds: NonZeroUsize,
    /// How long each run is measured, after a warm-up of a third as long
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    millis: u32,
}

fn main() -> Result<()> {
    match run(&Args::parse()) {
        // A reader that has seen enough, such as `head`, is no failure.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::BrokenPipe) => Ok(()),
        outcome => outcome,
    }
}

fn run(args: &Args) -> Result<()> {
    let stores = if args.stores.is_empty() { clap::ValueEnum::value_variants() } else { &args.stores[..] };
    writeln!(stdout(), "groups  in flight  store           appends/s  (least – most)      first ÷ this")?;
    for groups in &args.groups {
        for in_flight in &args.in_flight {
            let time = Duration::from_millis(args.millis.into());
            let load = Load { groups: groups.get(), in_flight: in_flight.get(), time };
            let mut rates = vec![Vec::new(); stores.len()];
            for _ in 0..args.rounds.get() {
                for (store, rates) in stores.iter().zip(&mut rates) {
                    let dir = tempfile::tempdir_in(&args.dir)
                        .with_context(|| format!("cannot use {:?}", args.dir))?;
                    rates.push(store.measure(dir.path(), load)?);
                }
            }
            rates.iter_mut().for_each(|rates| rates.sort_by(f64::total_cmp));
            let median = |rates: &[f64]| rates[rates.len() / 2];
            for (store, own) in stores.iter().zip(&rates) {
                let (name, spread) =
                    (format!("{store:?}"), format!("({:.0} – {:.0})", own[0], own[own.len() - 1]));
                let (rate, ratio) = (median(own), median(&rates[0]) / median(own));
                writeln!(
                    stdout(),
                    "{groups:6}  {in_flight:9}  {name:14}  {rate:9.0}  {spread:22}  {ratio:7.2}×"
                )?;
            }
        }
    }
    Ok(())
}
