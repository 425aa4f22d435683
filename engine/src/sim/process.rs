//! The simulated platform, as one runtime sees it.

use super::{observer::WriterId, world::World};
use crate::{
    base::{Error, Result},
    io::{
        Activity, File, IoPath, Machine, Mailbox, Operation, Platform, QueueEvent, Replier, Reply, Request,
        Time, Worker,
    },
};
use rand::RngExt;
use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
    task::Waker,
    thread,
    time::{Duration, SystemTime},
};

pub(super) const MACHINE: Machine =
    Machine { cpus: 2, memory: 1 << 30, has_address_limit: false, open_files: 256 };

pub(super) struct Process {
    world: Arc<World>,
    life: u64,
}

impl Process {
    pub fn start(world: &Arc<World>) -> Arc<dyn Platform> {
        Arc::new(Self { world: world.clone(), life: world.state().life })
    }
}

impl Platform for Process {
    fn machine(&self) -> Machine {
        MACHINE
    }

    fn perform(&self, request: Request) -> Result<Reply> {
        let (reply, mut receiver) = Replier::new(Default::default(), ());
        self.world.state().start(Operation { request, reply }, self.life, self.now());
        loop {
            self.world.step();
            if let Some(outcome) = receiver.try_recv().map_err(|_| Error::closed())? {
                return outcome;
            }
        }
    }

    fn write_mapped(&self, file: &File, offset: usize, pieces: [&[u8]; 2]) -> bool {
        let state = &mut *self.world.state();
        self.life == state.life && state.storage.write_mapped(file, offset, &pieces.concat())
    }

    fn now(&self) -> Time {
        self.world.clock.now()
    }

    fn wall_clock(&self) -> SystemTime {
        self.world.clock.wall()
    }

    fn sleep(&self, time: Duration) {
        let timers = Mailbox::new();
        timers.set_timer(self.now() + time, Waker::noop().clone());
        self.world.state().add_shard(timers.clone(), None, self.life);
        while timers.next_timer().is_some() {
            self.world.step();
        }
        self.world.state().remove_shard(&timers);
    }

    fn random(&self) -> Result<[u8; 16]> {
        Ok(self.world.state().rng.random())
    }

    fn linger(&self, _: Duration, _: &dyn Fn() -> bool) {}

    fn wait(&self, word: &AtomicU32, expected: u32) {
        while word.load(SeqCst) == expected {
            self.world.step();
        }
    }

    fn wake(&self, _: &AtomicU32, _: u32) -> u32 {
        0
    }

    fn spawn(&self, mailbox: Arc<Mailbox>, worker: Box<dyn Worker>) -> Result<IoPath> {
        self.world.state().add_shard(mailbox, Some(worker), self.life);
        Ok(IoPath::Simulated)
    }

    /// A database that is dropped by a panic must not wait either: a deadlock would panic again, and abort.
    fn on_shard(&self) -> bool {
        thread::panicking() || self.world.state().is_in_turn
    }

    fn note_queue_event(&self, event: QueueEvent) {
        let Some(observer) = self.world.state().observer.clone() else { return };
        match event {
            QueueEvent::Joined(place) => observer.writer_queued(WriterId(place)),
            QueueEvent::Admitted(place) => observer.writer_admitted(WriterId(place)),
        }
    }

    fn note(&self, activity: Activity) {
        self.world.state().record.activities[activity as usize] += 1;
    }
}
