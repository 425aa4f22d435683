//! The real platform. Apart from mapping memory, only this module calls the operating system.

mod courtesy;
mod cpus;
mod files;
mod helpers;
mod locks;
mod names;
mod ownership;
mod reactor;
mod slices;
mod uring;

pub use cpus::Pinning;

use crate::{
    base::{Error, Result},
    io::{File, IoPath, Machine, Mailbox, Platform, Reply, Request, Time, Worker},
};
use courtesy::Courtesy;
use cpus::Placement;
use rustix::{
    process::{Resource, getrlimit},
    rand::{GetRandomFlags, getrandom},
    thread::futex,
    time::{ClockId, clock_gettime},
};
use std::{
    ops::Range,
    sync::{Arc, atomic::AtomicU32},
    time::{Duration, SystemTime},
};
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

pub(crate) struct Linux {
    courtesy: Arc<Courtesy>,
    machine: Machine,
    io_path: IoPath,
    placement: Placement,
}

impl Linux {
    pub fn new(io_path: IoPath, pinning: &Pinning) -> Result<Self> {
        // This knows of the cgroup's quota as well as the affinity mask.
        let usable_cpus = std::thread::available_parallelism().map_or(1, Into::into);
        let machine = Machine {
            cpus: pinning.cpu_count().unwrap_or(usable_cpus),
            memory: usable_memory().unwrap_or(0),
            open_files: getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX),
        };
        let placement = Placement::new(pinning)?;
        let courtesy = Arc::new(Courtesy::new(usable_cpus >= placement.allowed_cpus()));
        Ok(Self { courtesy, machine, io_path, placement })
    }
}

/// The machine's memory, or this process's cgroup limit if that is less.
fn usable_memory() -> Option<u64> {
    let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let (mut system, pid) = (System::new_with_specifics(memory).ok()?, sysinfo::get_current_pid().ok()?);
    let just_the_process = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, just_the_process);
    let limits = [system.cgroup_limits(), system.process(pid).and_then(|process| process.cgroup_limits())];
    Some(limits.into_iter().flatten().map(|limits| limits.total_memory).fold(system.total_memory(), u64::min))
}

impl Platform for Linux {
    fn machine(&self) -> Machine {
        self.machine
    }

    fn perform(&self, request: Request) -> Result<Reply> {
        files::perform(request)
    }

    fn read_resident(&self, file: &File, wanted: Range<u64>, around: Option<Range<u64>>) -> Option<Vec<u8>> {
        // A shard's ring makes the same attempt, for many reads in one call.
        if self.on_shard() { None } else { files::read_resident(file, wanted, around) }
    }

    fn now(&self) -> Time {
        self.courtesy.now()
    }

    fn uptime(&self) -> Duration {
        let time = clock_gettime(ClockId::Boottime);
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::now()
    }

    fn sleep(&self, time: Duration) {
        std::thread::sleep(time);
    }

    fn random(&self) -> Result<[u8; 16]> {
        let mut bytes = [0; 16];
        let drawn = rustix::io::retry_on_intr(|| getrandom(&mut bytes, GetRandomFlags::empty()));
        drawn.map(|_| bytes).map_err(|cause| Error::io("draw random bytes", &cause.into()))
    }

    fn linger(&self, patience: Duration, is_over: &dyn Fn() -> bool) {
        let mut now = self.now();
        let deadline = now + patience;
        while now < deadline
            && !is_over()
            && let Some(later) = self.courtesy.give_way(now)
        {
            now = later;
        }
    }

    fn wait(&self, word: &AtomicU32, expected: u32) {
        let _ = futex::wait(word, futex::Flags::PRIVATE, expected, None);
    }

    fn wake_all(&self, word: &AtomicU32) {
        let _ = futex::wake(word, futex::Flags::PRIVATE, i32::MAX as u32);
    }

    fn spawn(&self, mailbox: Arc<Mailbox>, worker: Box<dyn Worker>) -> Result<IoPath> {
        let setup = reactor::Setup {
            io_path: self.io_path,
            seat: self.placement.next_seat(),
            courtesy: self.courtesy.clone(),
        };
        reactor::spawn(setup, mailbox, worker).map_err(|cause| Error::io("start a shard", &cause))
    }

    fn on_shard(&self) -> bool {
        reactor::IS_ENGINE_THREAD.get()
    }
}
