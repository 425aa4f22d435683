//! The same few measures under other conditions. Only a busy host changes anything for RocksDB.

use std::hint::black_box;
use std::num::NonZeroUsize;
use std::thread;

use anyhow::Result;

use crate::commands::survey::session::Session;
use crate::drivers::reads::RandomRead;
use crate::engines::Layout;
use crate::system::threads::{beside, race};

fn basics(session: &mut Session) -> Result<()> {
    let store = session.open_aged("commits")?;
    session.commits(&*store)?;
    store.close()?;

    let (store, rows) = (session.open("loaded", Layout::Plain)?, session.usual_rows());
    session.rate("load", session.load(&*store, rows)?);
    let table = session.table(&*store, rows);
    session.scans("scan", table)?;
    session.random("get", table, RandomRead::Present)?;
    session.random("seek, 50 rows", table, RandomRead::Seek)?;
    store.close()
}

pub fn shards(session: &mut Session, shards: usize) -> Result<()> {
    session.settings.ringwood.shards = NonZeroUsize::new(shards);
    basics(session)
}

pub fn syscalls(session: &mut Session) -> Result<()> {
    session.settings.ringwood.syscalls = true;
    basics(session)
}

/// The host program computes on one thread for each core.
pub fn busy_host(session: &mut Session) -> Result<()> {
    let cores = thread::available_parallelism()?.get();
    let compute = |is_going: &(dyn Fn() -> bool + Sync)| {
        race(cores, |_, _| Ok((0_u64..).take_while(|_| is_going()).map(black_box).count()))
    };
    beside(compute, || basics(session)).map(drop)
}
