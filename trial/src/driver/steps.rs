//! Taking each step of a plan.

use super::state::Driver;
use crate::{
    counts::Counts,
    layout::{BLOCK, LOG_DISK, OTHER_DISK, is_in_database},
    neighbours::Neighbours,
    oracle::Oracle,
    plan::{Ending, Machine, Opening, Plan, Step, TABLES, Wait},
    session::Session,
    violation::{Guarantee, Verdict, ensure},
};
use ringwood::{
    Db,
    sim::{Fault, Simulation, hooks::Hooks},
};
use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    ffi::OsStr,
    time::Duration,
};

/// Keeps the number of the step that it has reached in `progress`.
pub(crate) fn drive<'a>(
    plan: &Plan,
    sim: &'a Simulation,
    oracle: &'a RefCell<Oracle<'a>>,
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
    sim.mount(OTHER_DISK);
    let mut driver = Driver {
        sim,
        oracle,
        faults,
        machine: plan.machine,
        data_disk: mount("/", data_disk),
        log_disk: log_disk.map(|latency| mount(LOG_DISK, latency)),
        opening: Opening::default(),
        recovery_traps: VecDeque::new(),
        neighbours: plan.machine.neighbourhood.map(|plan| Neighbours::new(sim, plan, faults)),
        session: None,
    };
    let advance = || {
        progress.set(progress.get() + 1);
        Hooks::of(sim).allow_for(Duration::ZERO);
    };
    for step in &plan.steps {
        advance();
        driver.take(step)?;
        driver.check_neighbours()?;
    }
    advance();
    driver.finish()?;
    plan.deletion.map_or(Ok(()), |deletion| driver.delete(deletion))
}

impl Driver<'_> {
    fn take(&mut self, step: &Step) -> Verdict {
        match *step {
            Step::Configure(opening) => self.opening = opening,
            Step::Calls(ref callers) => self.with_session(|session| session.run(callers))?,
            Step::Flush => self.with_session(|session| session.maintain_blocking(Db::flush).map(drop))?,
            Step::Compact => self.with_session(|session| session.maintain_blocking(Db::compact).map(drop))?,
            Step::DropTable(table) => {
                self.with_session(|session| session.sim.block_on(session.drop_table(Wait::Blocking, table)))?
            }
            Step::Overstep(excess) => self.with_session(|session| session.overstep(excess))?,
            Step::Rest => self.with_session(Session::rest)?,
            Step::Idle => {
                self.with_neighbours(Neighbours::relent)?;
                self.with_session(Session::idle)?
            }
            Step::Drain => self.drain()?,
            Step::End(ending) => self.end(ending)?,
            Step::CheckBackups => self.check_backups()?,
            Step::Restore => self.restore()?,
            Step::Verify => self.verify()?,
            Step::Schedule(trap) => {
                self.with_session(|_| Ok(()))?;
                self.schedule(trap);
            }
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
            Step::Neighbours(ref step) => self.with_neighbours(|neighbours| neighbours.take(step))?,
        }
        Ok(())
    }

    fn relent(&mut self) -> Verdict {
        self.sim.cancel();
        self.recovery_traps.clear();
        self.free();
        self.end(Ending::Crash(Fault::PowerCut))?;
        self.opening = Opening::default();
        self.repair();
        self.oracle.borrow_mut().note_damage();
        Hooks::of(self.sim).forget_damaged_names();
        Ok(())
    }

    fn drain(&mut self) -> Verdict {
        self.relent()?;
        self.with_session(|session| {
            (0..TABLES.len())
                .try_for_each(|table| session.sim.block_on(session.drop_table(Wait::Blocking, table)))?;
            session.maintain_blocking(Db::compact).map(drop)
        })?;
        let mut files = self.sim.files();
        // The feed keeps the blob files that its commits name.
        let is_data = |kind: &OsStr| kind == "run" || (kind == "blob" && self.machine.feed.is_none());
        files.retain(|(path, _)| is_in_database(path) && path.extension().is_some_and(is_data));
        // One run has the next table's number.
        let is_drained = files.iter().map(|(_, len)| len).eq(&[BLOCK as u64]);
        ensure!(is_drained, Guarantee::Bounds, "a database with no tables keeps {files:?}");
        Ok(())
    }

    /// Whatever has happened, after a last power cut all is there.
    fn finish(&mut self) -> Verdict {
        self.with_neighbours(Neighbours::wait)?;
        self.relent()?;
        self.with_session(|_| Ok(()))?;
        self.with_neighbours(Neighbours::open_all)?;
        self.check_neighbours()?;
        self.end(Ending::Close)?;
        self.with_neighbours(Neighbours::close_all)?;
        self.check_neighbours()?;
        self.check_backups()
    }
}
