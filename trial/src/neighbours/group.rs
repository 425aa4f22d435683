//! All the neighbours, their disks and the runtime, as the driver uses them between the main database's steps.

use super::{
    accounts,
    caller::{Caller, scan},
    model::Rows,
    neighbour::{Excuses, FULL_DISK, Neighbour, STUCK_DISK},
};
use crate::{
    counts::Counts,
    layout::neighbours_disk,
    plan::{NeighbourCall, NeighbourStep, Neighbourhood},
    violation::{Guarantee, Verdict, ensure},
};
use parking_lot::Mutex;
use ringwood::{
    Db, Options, Runtime, RuntimeOptions, Table,
    sim::{
        Disk, Fault, Simulation,
        hooks::{Hooks, Surroundings},
    },
};
use std::{cell::RefCell, sync::Arc, time::Duration};

/// How often the driver looks whether the callers have ended.
const GLANCE: Duration = Duration::from_millis(10);
/// A runtime frees its spare buffers within this time of its last use of a file.
const TIDYING: Duration = Duration::from_secs(3);

pub(crate) struct Neighbours<'a> {
    sim: &'a Simulation,
    plan: Neighbourhood,
    faults: &'a RefCell<Counts>,
    disks: Vec<NeighboursDisk>,
    all: Vec<Arc<Mutex<Neighbour>>>,
    /// With the number of crashes before it started.
    runtime: Option<(Runtime, u64)>,
}

struct NeighboursDisk {
    disk: Disk,
    is_stuck: bool,
    is_full: bool,
}

impl<'a> Neighbours<'a> {
    pub fn new(sim: &'a Simulation, plan: Neighbourhood, faults: &'a RefCell<Counts>) -> Self {
        let mount = |number| {
            let disk = sim.mount(neighbours_disk(number));
            disk.set_latency(plan.latency);
            Hooks::of(sim).set_apart(&disk);
            NeighboursDisk { disk, is_stuck: false, is_full: false }
        };
        let neighbour = |number| {
            let disk = number % plan.disks;
            let dir = format!("{}/{number}", neighbours_disk(disk));
            Arc::new(Mutex::new(Neighbour::new(dir, disk, Surroundings::of(sim))))
        };
        let (disks, all) =
            ((0..plan.disks).map(mount).collect(), (0..plan.databases).map(neighbour).collect());
        Self { sim, plan, faults, disks, all, runtime: None }
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime.as_ref().expect("a runtime has been started").0
    }

    fn living_runtime(&self) -> Option<&Runtime> {
        let crashes = Hooks::of(self.sim).counts().crashes;
        self.runtime.as_ref().filter(|(_, before)| *before == crashes).map(|(runtime, _)| runtime)
    }

    /// Lets go of what a dead process had open, and starts the runtime of the next.
    pub fn restart_if_crashed(&mut self, shards: Option<usize>) {
        if self.living_runtime().is_some() {
            return;
        }
        // A crash ends even the calls that wait for a stuck disk.
        for neighbour in &self.all {
            Hooks::of(self.sim).allow_for(Duration::ZERO);
            while neighbour.lock().has_caller {
                self.sim.block_on(self.sim.sleep(GLANCE));
            }
            let _handles = neighbour.lock().handles.take();
        }
        let mut options = RuntimeOptions::new().memory(self.plan.memory).open_files(self.plan.open_files);
        if let Some(shards) = shards {
            options = options.shards(shards);
        }
        let runtime = self.sim.start(&options).expect("the options are valid");
        self.runtime = Some((runtime, Hooks::of(self.sim).counts().crashes));
    }

    pub fn take(&mut self, step: &NeighbourStep) -> Verdict {
        match *step {
            NeighbourStep::Calls { neighbour, ref calls } => self.give(neighbour, calls)?,
            NeighbourStep::Wait => self.wait()?,
            NeighbourStep::Stick { disk } => {
                self.faults.borrow_mut().add(STUCK_DISK);
                self.set_stuck(disk, true);
            }
            NeighbourStep::Fill { disk, room } => self.fill(disk, room),
            NeighbourStep::Free { disk } => self.free(disk),
        }
        Ok(())
    }

    fn set_stuck(&mut self, disk: usize, is_stuck: bool) {
        self.disks[disk].disk.set_stuck(is_stuck);
        self.disks[disk].is_stuck = is_stuck;
        let is_any_stuck = self.disks.iter().any(|disk| disk.is_stuck);
        for neighbour in &self.all {
            let neighbour = &mut *neighbour.lock();
            if neighbour.is_stuck {
                neighbour.waiting_since = neighbour.waiting_since.map(|_| self.sim.elapsed());
            }
            neighbour.is_stuck = self.disks[neighbour.disk].is_stuck;
            neighbour.is_beside_stuck_disk = is_any_stuck && !neighbour.is_stuck;
        }
    }

    fn fill(&mut self, number: usize, room: u64) {
        self.faults.borrow_mut().add(FULL_DISK);
        let NeighboursDisk { disk, is_full, .. } = &mut self.disks[number];
        disk.set_capacity(disk.used() + room);
        *is_full = true;
        for neighbour in &self.all {
            let neighbour = &mut *neighbour.lock();
            neighbour.excuses.was_full |= neighbour.disk == number;
        }
    }

    fn free(&mut self, disk: usize) {
        self.disks[disk].disk.set_capacity(u64::MAX);
        self.disks[disk].is_full = false;
        self.set_stuck(disk, false);
    }

    fn give(&self, number: usize, calls: &[NeighbourCall]) -> Verdict {
        let shared = &self.all[number];
        if shared.lock().handles.is_none() && !shared.lock().is_stuck {
            let verdict = self.open(shared);
            shared.lock().blame(verdict)?;
        }
        let neighbour = &mut *shared.lock();
        let Some((db, table)) = neighbour.handles.clone() else { return Ok(()) };
        neighbour.calls.extend(calls.iter().cloned());
        if !std::mem::replace(&mut neighbour.has_caller, true) {
            Hooks::of(self.sim).spawn(Caller { neighbour: shared.clone(), db, table }.run());
        }
        Ok(())
    }

    /// Leaves it closed if a crash or a full disk gets in the way.
    fn open(&self, neighbour: &Mutex<Neighbour>) -> Verdict {
        let Some((runtime, crashes_before)) = self.runtime.clone() else { return Ok(()) };
        let dir = {
            let neighbour = &mut *neighbour.lock();
            let was_full = self.disks[neighbour.disk].is_full;
            neighbour.excuses = Excuses { crashes_before, was_full, has_panicked: false };
            neighbour.dir.clone()
        };
        let open = || -> ringwood::Result<(Db, Table, Rows)> {
            let db = self.sim.open(Options::new().runtime(&runtime), dir)?;
            let table = db.table("rows")?;
            let rows = self.sim.block_on(scan(&table))?;
            Ok((db, table, rows))
        };
        Hooks::of(self.sim).allow_for(Duration::ZERO);
        // Creating a database syncs the directories above it, and the root is on the main database's disk.
        let trap =
            Hooks::of(self.sim).trap().filter(|trap| !matches!(trap.fault, Fault::PowerCut | Fault::Kill));
        if trap.is_some() {
            self.sim.cancel();
        }
        let (opened, neighbour) = (open(), &mut *neighbour.lock());
        if trap.is_some() {
            Hooks::of(self.sim).replace_trap(trap);
        }
        let (db, table, rows) = match opened {
            Ok(opened) => opened,
            Err(error) => return neighbour.excuse(&error),
        };
        neighbour.handles = Some((db, table));
        neighbour.checks.push(if neighbour.model.has_doubts() {
            "neighbours: recoveries with writes in doubt"
        } else {
            "neighbours: recoveries with none in doubt"
        });
        neighbour.model.recover(&rows)
    }

    fn sleep(&self, time: Duration) {
        Hooks::of(self.sim).allow_for(time);
        self.sim.block_on(self.sim.sleep(time));
    }

    /// Waits for the calls of all whose disks are not stuck.
    pub fn wait(&mut self) -> Verdict {
        let is_awaited = |neighbour: &Neighbour| neighbour.has_caller && !neighbour.is_stuck;
        while self.all.iter().any(|neighbour| is_awaited(&neighbour.lock())) {
            self.sleep(GLANCE);
            self.check_callers()?;
        }
        Ok(())
    }

    /// Frees every disk, and waits for every call.
    pub fn relent(&mut self) -> Verdict {
        (0..self.disks.len()).for_each(|disk| self.free(disk));
        self.wait()
    }

    /// Opening a database checks all of its rows.
    pub fn open_all(&mut self) -> Verdict {
        self.relent()?;
        (0..self.all.len()).try_for_each(|neighbour| self.give(neighbour, &[]))
    }

    /// The main database must have closed.
    pub fn close_all(&mut self) -> Verdict {
        (0..self.all.len()).try_for_each(|neighbour| self.give(neighbour, &[NeighbourCall::Close]))?;
        self.wait()?;
        let left = Hooks::of(self.sim).counts().open_files_apart;
        ensure!(left == 0, Guarantee::Bounds, "{left} files are open after the neighbours have closed");
        self.sleep(TIDYING);
        accounts::check_empty(self.runtime())?;
        self.all[0].lock().checks.push("runtime: empty after closing");
        Ok(())
    }

    fn check_callers(&self) -> Verdict {
        self.all.iter().try_for_each(|neighbour| {
            let neighbour = &mut *neighbour.lock();
            let verdict = neighbour.violation.take().map_or_else(|| neighbour.check_wait(), Err);
            neighbour.blame(verdict)
        })
    }

    /// Takes in what the callers have found, and checks the runtime's accounts.
    pub fn check(&self, main: Option<&Db>, checks: &mut Counts) -> Verdict {
        self.check_callers()?;
        let mut databases = Vec::from_iter(main.cloned());
        for neighbour in &self.all {
            let neighbour = &mut *neighbour.lock();
            neighbour.checks.drain(..).for_each(|check| checks.add(check));
            neighbour.troubles.drain(..).for_each(|trouble| self.faults.borrow_mut().add(trouble));
            databases.extend(neighbour.handles.as_ref().map(|(db, _)| db.clone()));
        }
        self.living_runtime().map_or(Ok(()), |runtime| accounts::check(runtime, &databases, checks))
    }
}

/// A trial that has failed must still be able to close its databases.
impl Drop for Neighbours<'_> {
    fn drop(&mut self) {
        self.disks.iter().for_each(|it| it.disk.set_stuck(false));
    }
}
