//! What databases cost by being open.

use std::thread;

use anyhow::{Error, Result};

use super::hosted::{Tenants, figure};
use super::scale::Scale;
use crate::dataset::{Rows, VALUE_LEN};
use crate::drivers::reads;
use crate::report::{Sample, Unit};
use crate::system::{counters, files};

const IDLE_ROWS: u64 = 1000;
/// The file in which Ringwood keeps room for getting out of a full disk.
const RESERVE: &str = "RESERVE";

/// Running out of descriptors is a result here, so failures are counted instead of ending the case.
pub fn open(tenants: &mut Tenants, scale: Scale) -> Result<Vec<Sample>> {
    let few: Census = Census::take(tenants, scale.few(), scale)?;
    let all: Census = Census::take(tenants, scale.databases, scale)?;
    if all.first_error.is_some() {
        // A database that has failed may fail to close as well.
        tenants.databases.clear();
    }
    let with_few = |count: u64| format!("{count} with {}", scale.few());
    let kernel_threads: u64 = all.threads.saturating_sub(all.own_threads);
    Ok(vec![
        figure(all.failed as f64).note(all.first_error.map(|error| format!("{error:#}"))),
        figure(all.threads as f64)
            .note(format!("{kernel_threads} are io_uring's; {}", with_few(few.threads))),
        figure(all.own_threads_at_rest as f64 - few.own_threads_at_rest as f64),
        figure(all.descriptors as f64).note(with_few(few.descriptors)),
    ])
}

/// The process, once every open database has been written to and read from.
struct Census {
    failed: usize,
    first_error: Option<Error>,
    threads: u64,
    /// Those that the kernel did not start.
    own_threads: u64,
    own_threads_at_rest: u64,
    descriptors: u64,
}

impl Census {
    fn take(tenants: &mut Tenants, count: usize, scale: Scale) -> Result<Self> {
        files::limit_descriptors(Some(scale.descriptor_limit()))?;
        let opened: Result<()> = tenants.grow_to(count);
        let mut rows = Rows::new(VALUE_LEN);
        let errors: Vec<Error> = (tenants.databases.iter().zip(count as u64..))
            .filter_map(|(database, row)| {
                database
                    .write(rows.fill([row]))
                    .and_then(|()| reads::verify(&**database, [row], VALUE_LEN))
                    .err()
            })
            .collect();

        // Reading the counters takes descriptors too.
        files::limit_descriptors(None)?;
        let (threads, own_threads) = (counters::threads()?, counters::own_threads()?);
        let descriptors = counters::open_files()? as u64;
        counters::wait_for_quiet()?;
        thread::sleep(scale.idle);
        Ok(Self {
            failed: count - tenants.databases.len() + errors.len(),
            first_error: opened.err().or(errors.into_iter().next()),
            threads,
            own_threads,
            own_threads_at_rest: counters::own_threads()?,
            descriptors,
        })
    }
}

/// The cost of each database beyond the first few, which leaves out what they all share.
pub fn idle(tenants: &mut Tenants, scale: Scale) -> Result<Vec<Sample>> {
    let few: Usage = Usage::when_idle(tenants, scale.few(), scale)?;
    let all: Usage = Usage::when_idle(tenants, scale.databases, scale)?;
    for database in &tenants.databases {
        reads::verify(&**database, 0..IDLE_ROWS, VALUE_LEN)?;
    }
    let each = |part: fn(&Usage) -> u64| {
        (part(&all) as f64 - part(&few) as f64) / (scale.databases - scale.few()) as f64
    };
    let bytes = |value: f64| Unit::Bytes.format(value);
    let mut disk_note = format!("apparent size {}", bytes(each(|usage| usage.apparent)));
    if all.reserved > 0 {
        disk_note += &format!("; not counting {} of {RESERVE}", bytes(each(|usage| usage.reserved)));
    }
    Ok(vec![
        figure(each(|usage| usage.resident)).note(format!("{} in all", bytes(all.resident as f64))),
        figure(each(|usage| usage.descriptors)).note(format!("{} in all", all.descriptors)),
        figure(each(|usage| usage.allocated)).note(disk_note),
    ])
}

/// What the process and its databases take. The `reserved` bytes are in neither of the other sizes on disk.
#[derive(Default)]
struct Usage {
    resident: u64,
    descriptors: u64,
    allocated: u64,
    apparent: u64,
    reserved: u64,
}

impl Usage {
    /// Adds filled databases until there are `count`, and leaves them alone before it measures.
    fn when_idle(tenants: &mut Tenants, count: usize, scale: Scale) -> Result<Self> {
        let (filled, mut rows) = (tenants.databases.len(), Rows::new(VALUE_LEN));
        tenants.grow_to(count)?;
        tenants.databases[filled..]
            .iter()
            .try_for_each(|database| database.write(rows.fill(0..IDLE_ROWS)))?;
        thread::sleep(scale.idle);

        let (resident, descriptors) = (counters::resident()?, counters::open_files()? as u64);
        let mut usage = Self { resident, descriptors, ..Self::default() };
        for folder in (0..count).map(|index| tenants.folder(index)) {
            let reserve = folder.join(RESERVE);
            let reserved: u64 = files::allocated_bytes(&reserve);
            usage.reserved += reserved;
            usage.allocated += files::allocated_bytes(&folder).saturating_sub(reserved);
            usage.apparent += files::apparent_bytes(&folder).saturating_sub(files::apparent_bytes(&reserve));
        }
        Ok(usage)
    }
}
