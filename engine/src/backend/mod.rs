//! The real platform. Apart from mapping memory, only this module calls the operating system.

mod cgroups;
mod courtesy;
mod cpus;
mod descriptor;
mod engine_thread;
mod file_map;
mod files;
mod filesystems;
mod helpers;
mod locks;
mod machine;
mod names;
mod ownership;
mod reactor;
mod recent_writers;
mod time_slices;
mod uring;

pub use cpus::Pinning;

use crate::{
    base::{Error, ProcessId, Result},
    io::{File, IoPath, Machine, Mailbox, Platform, Reply, Request, Time, Worker},
};
use courtesy::Courtesy;
use cpus::Placement;
use helpers::Helpers;
use rustix::{
    rand::{GetRandomFlags, getrandom},
    thread::futex,
    time::{ClockId, clock_gettime},
};
use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

pub(crate) struct Linux {
    courtesy: Arc<Courtesy>,
    machine: Machine,
    io_path: IoPath,
    placement: Placement,
    helpers: Arc<Helpers>,
    has_lost_io_uring: Arc<AtomicBool>,
}

impl Linux {
    pub fn new(io_path: IoPath, pinning: &Pinning) -> Result<Self> {
        ProcessId::watch_forks();
        let placement = Placement::new(pinning)?;
        let mut machine = machine::measure(placement.allowed_cpus());
        let courtesy = Arc::new(Courtesy::new(machine.cpus == placement.allowed_cpus()));
        machine.cpus = pinning.cpu_count().unwrap_or(machine.cpus);
        Ok(Self {
            courtesy,
            machine,
            io_path,
            placement,
            helpers: Helpers::new(),
            has_lost_io_uring: Arc::default(),
        })
    }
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

    fn write_mapped(&self, file: &File, offset: usize, pieces: [&[u8]; 2]) -> bool {
        files::write_mapped(file, offset, pieces)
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

    fn wake(&self, word: &AtomicU32, most: u32) -> u32 {
        futex::wake(word, futex::Flags::PRIVATE, most).map_or(0, |woken| woken as u32)
    }

    fn spawn(&self, mailbox: Arc<Mailbox>, worker: Box<dyn Worker>) -> Result<IoPath> {
        let setup = reactor::Setup {
            io_path: self.io_path,
            seat: self.placement.next_seat(),
            courtesy: self.courtesy.clone(),
            helpers: self.helpers.clone(),
            has_lost_io_uring: self.has_lost_io_uring.clone(),
        };
        reactor::spawn(setup, mailbox, worker).map_err(|cause| Error::io("start a shard", &cause))
    }

    fn has_lost_io_uring(&self) -> bool {
        self.has_lost_io_uring.load(Relaxed)
    }

    fn on_shard(&self) -> bool {
        engine_thread::IS_ENGINE_THREAD.get()
    }
}
