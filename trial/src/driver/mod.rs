//! Carries out a plan, and tells the oracle all that happens.

mod backups;
mod callers;
mod directories;
mod feed;
mod findings;
mod hardship;
mod lifecycle;
mod past;
mod proposals;
mod reads;
mod session;
mod tables;
mod updates;
mod witness;
mod writes;

pub(super) use hardship::HARDSHIPS;

use super::{
    layout::{DATA_DIR, LOG_DISK, SEPARATE_LOG_DIR, USUAL_LOG_DIR, is_in_database},
    oracle::{Counts, Oracle},
    plan::{Machine, Opening, Plan, Step, Wait},
    violation::Verdict,
};
use ringwood::sim::{
    Disk, Simulation,
    hooks::{Hooks, Trap},
};
use session::Session;
use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    path::Path,
    time::Duration,
};

struct Driver<'a> {
    sim: &'a Simulation,
    oracle: &'a RefCell<Oracle<'a>>,
    faults: &'a RefCell<Counts>,
    machine: Machine,
    data_disk: Disk,
    log_disk: Option<Disk>,
    opening: Opening,
    recovery_traps: VecDeque<Trap>,
    session: Option<Session<'a>>,
}

/// Keeps the number of the step that it has reached in `progress`.
pub(super) fn drive<'a>(
    plan: &Plan,
    (sim, oracle): (&'a Simulation, &'a RefCell<Oracle<'a>>),
    progress: &Cell<usize>,
    faults: &'a RefCell<Counts>,
) -> Verdict {
    let Machine { data_disk, log_disk, has_busy_cpus, .. } = plan.machine;
    let mount = |dir, latency| {
        let disk = sim.mount(dir);
        disk.set_latency(latency);
        disk
    };
    if has_busy_cpus {
        Hooks::of(sim).make_cpus_busy();
    }
    sim.mount(backups::OTHER_DISK);
    let mut driver = Driver {
        sim,
        oracle,
        faults,
        machine: plan.machine,
        data_disk: mount("/", data_disk),
        log_disk: log_disk.map(|latency| mount(LOG_DISK, latency)),
        opening: Opening::default(),
        recovery_traps: VecDeque::new(),
        session: None,
    };
    let advance = || {
        progress.set(progress.get() + 1);
        Hooks::of(sim).allow_for(Duration::ZERO);
    };
    for step in &plan.steps {
        advance();
        driver.take(step)?;
    }
    advance();
    driver.finish()?;
    plan.deletion.map_or(Ok(()), |deletion| driver.delete(deletion))
}

impl<'a> Driver<'a> {
    fn log_dir(&self) -> &'static Path {
        Path::new(if self.log_disk.is_some() { SEPARATE_LOG_DIR } else { USUAL_LOG_DIR })
    }

    fn take(&mut self, step: &Step) -> Verdict {
        match *step {
            Step::Configure(opening) => self.opening = opening,
            Step::Calls(ref callers) => self.with_session(|session| session.run(callers))?,
            Step::Flush => {
                self.with_session(|session| session.upkeep_blocking(ringwood::Db::flush).map(drop))?
            }
            Step::Compact => {
                self.with_session(|session| session.upkeep_blocking(ringwood::Db::compact).map(drop))?
            }
            Step::DropTable(table) => {
                self.with_session(|session| session.sim.block_on(session.drop_table(Wait::Blocking, table)))?
            }
            Step::Overstep(excess) => self.with_session(|session| session.overstep(excess))?,
            Step::Rest => self.with_session(Session::rest)?,
            Step::Idle => self.with_session(Session::idle)?,
            Step::Drain => self.drain()?,
            Step::End(ending) => self.end(ending)?,
            Step::CheckBackups => self.check_backups()?,
            Step::Restore => self.restore()?,
            Step::Verify => self.verify()?,
            Step::Schedule(trap) => self.schedule(trap)?,
            Step::ScheduleInRecovery(trap) => self.recovery_traps.push_back(trap),
            Step::Fill { log_disk, room } => self.fill(log_disk, room),
            Step::Free => self.free(),
            Step::Rot { harm, file, place } => self.rot(harm, file as usize, place as usize),
            Step::Repair => self.repair(),
            Step::SetClock(setting) => self.set_clock(setting),
            Step::Wait(time) => {
                Hooks::of(self.sim).allow_for(time);
                self.sim.block_on(self.sim.sleep(time));
            }
            Step::Displace { is_replaced, ref callers, ending } => {
                self.displace(is_replaced, callers, ending)?
            }
            Step::Purge { ref secret, ref callers } => self.purge(secret, callers)?,
        }
        Ok(())
    }
}
