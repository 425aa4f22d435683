//! A shard's thread.

use super::{
    courtesy::Courtesy, cpus::Seat, engine_thread::IS_ENGINE_THREAD, helpers::Helpers,
    recent_writers::RecentWriters, time_slices::TimeSlices, uring::Uring,
};
use crate::io::{IoPath, Mailbox, Operation, Request, Turn, Worker, shield};
use arrayvec::ArrayVec;
use rustix::{
    event::{EventfdFlags, PollFd, PollFlags, eventfd, poll},
    fd::OwnedFd,
};
use std::{
    io,
    num::NonZero,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

/// After a streak of one database's commit work, a shard stays awake for this long.
const LINGER: Duration = Duration::from_micros(200);

/// The default of 50 µs is half a fast device's sync window.
const TIMER_SLACK_NANOS: u64 = 1000;

/// The kernel takes timeouts as signed numbers.
const LONGEST_SLEEP: Duration = Duration::from_secs(86_400);

pub(super) struct Setup {
    pub io_path: IoPath,
    pub seat: Seat,
    pub courtesy: Arc<Courtesy>,
    pub helpers: Arc<Helpers>,
    pub has_lost_io_uring: Arc<AtomicBool>,
}

struct Reactor {
    /// Takes reads and writes, where io_uring is to be had. The helpers take everything else.
    uring: Option<Uring>,
    helpers: Arc<Helpers>,
    doorbell: Arc<OwnedFd>,
    seat: Seat,
    courtesy: Arc<Courtesy>,
    has_lost_io_uring: Arc<AtomicBool>,
    is_crowded: bool,
    recent_writers: RecentWriters,
}

pub(super) fn spawn(setup: Setup, mailbox: Arc<Mailbox>, mut worker: Box<dyn Worker>) -> io::Result<IoPath> {
    let doorbell = Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
    // A weak reference lets the descriptor close with the shard, however long the mailbox lives.
    let button = Arc::downgrade(&doorbell);
    mailbox.set_doorbell(move || {
        if let Some(doorbell) = button.upgrade() {
            let _ = rustix::io::write(doorbell, &1u64.to_ne_bytes());
        }
    });
    let (report, io_path) = crossbeam_channel::bounded(1);
    thread::Builder::new().name("ringwood-shard".into()).spawn(move || {
        let mut reactor = Reactor::new(setup, doorbell);
        let _ = report.send(if reactor.uring.is_some() { IoPath::IoUring } else { IoPath::Syscalls });
        reactor.run(&mailbox, &mut *worker);
        mailbox.close();
        drop(reactor);
        drop(worker);
    })?;
    io_path.recv().map_err(io::Error::other)
}

impl Reactor {
    fn new(setup: Setup, doorbell: Arc<OwnedFd>) -> Self {
        let Setup { io_path, seat, courtesy, helpers, has_lost_io_uring } = setup;
        IS_ENGINE_THREAD.set(true);
        let _ = rustix::thread::set_current_timer_slack(NonZero::new(TIMER_SLACK_NANOS));
        let uring = match io_path {
            IoPath::IoUring => Uring::new().inspect_err(warn_of_refusal).ok(),
            _ => None,
        };
        shield(|| seat.pin());
        helpers.add_shard();
        if uring.is_none() {
            helpers.take_over_transfers();
        }
        Self {
            uring,
            helpers,
            doorbell,
            seat,
            courtesy,
            has_lost_io_uring,
            is_crowded: false,
            recent_writers: RecentWriters::default(),
        }
    }

    fn run(&mut self, mailbox: &Mailbox, worker: &mut dyn Worker) {
        let mut sleeps_at = Duration::ZERO;
        loop {
            mailbox.wake_up();
            while let Some(operation) = mailbox.receive() {
                self.start(operation);
            }
            self.exchange();
            let now = self.courtesy.now();
            self.note_crowding(now);
            let next_timer = mailbox.fire_timers(now);
            match worker.turn() {
                Turn::Streak => sleeps_at = self.courtesy.now() + LINGER,
                Turn::Foreground => {}
                // Writers that share this CPU must not wait out a time slice of flushing.
                Turn::Background => _ = self.courtesy.give_way(self.courtesy.now()),
                Turn::Idle if now < sleeps_at && self.courtesy.give_way(now).is_some() => {}
                Turn::Idle if mailbox.fall_asleep() => {
                    self.sleep(next_timer.map(|time| (time - now).min(LONGEST_SLEEP)))
                }
                Turn::Idle => {}
                Turn::Done => return,
            }
        }
    }

    fn start(&mut self, operation: Operation) {
        let avoids_ring = match &operation.request {
            // Submitting it can wait for the server, as when FUSE asks for a file's attributes.
            Request::Read { file, .. } | Request::Write { file, .. } if file.is_remote => true,
            // The kernel finishes a ring's write on a thread of its own, which waits out a busy thread's time
            // slice. A helper finishes the write itself. The writes of many databases would queue for the helpers.
            Request::Write { .. } => {
                self.recent_writers.note_write(operation.reply.tenant.id);
                self.is_crowded && !self.recent_writers.are_many()
            }
            _ => false,
        };
        match &mut self.uring {
            Some(uring) if !avoids_ring => uring.start(operation),
            _ => self.helpers.start(operation, &self.seat),
        }
    }

    fn exchange(&mut self) {
        let Some(uring) = &mut self.uring else { return };
        uring.exchange();
        while let Some(operation) = uring.take_declined() {
            self.helpers.start(operation, &self.seat);
        }
        if let Some(cause) = uring.refusal() {
            if !self.has_lost_io_uring.swap(true, Relaxed) {
                warn_of_refusal(cause);
                self.helpers.take_over_transfers();
            }
            self.uring.take_if(|uring| uring.is_idle());
        }
    }

    /// Short slices are only for a crowd: among writers that yield, they give the shard too many turns.
    fn note_crowding(&mut self, now: Duration) {
        if self.is_crowded != self.courtesy.is_crowded(now) {
            self.is_crowded = !self.is_crowded;
            self.seat.request(if self.is_crowded { TimeSlices::Short } else { TimeSlices::Usual });
        }
    }

    /// A wait in `io_uring_enter` would count as I/O wait even when the database is idle, and only Linux
    /// 6.15 has a flag against that. It could also be refused while transfers are in flight.
    fn sleep(&mut self, timeout: Option<Duration>) {
        let mut watched = ArrayVec::<_, 2>::new();
        watched.push(PollFd::new(&self.doorbell, PollFlags::IN));
        watched.extend(self.uring.as_ref().map(|uring| PollFd::new(uring, PollFlags::IN)));
        let timeout = timeout.and_then(|timeout| timeout.try_into().ok());
        let _ = poll(&mut watched, timeout.as_ref());
        if !watched[0].revents().is_empty() {
            let _ = rustix::io::read(&self.doorbell, &mut [0; 8]);
        }
    }
}

impl Drop for Reactor {
    fn drop(&mut self) {
        self.helpers.remove_shard();
    }
}

fn warn_of_refusal(cause: &io::Error) {
    shield(|| tracing::warn!(%cause, "io_uring is not available; using plain system calls"));
}
