use super::{cpus::Seat, engine_thread::IS_ENGINE_THREAD, files, time_slices::TimeSlices};
use crate::{
    base::{Error, ErrorKind},
    io::Operation,
};
use crossbeam_channel::{Receiver, Sender};
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread::{self, JoinHandle},
};

const MOST_HELPERS: usize = 16;
/// All of a stack counts against limits on memory, and is resident in a process that locks its memory.
const STACK: usize = 512 << 10;

/// Threads that make a shard's blocking system calls, started as they are needed.
pub(super) struct Helpers {
    queue: Option<Sender<Operation>>,
    work: Receiver<Operation>,
    unfinished: Arc<AtomicUsize>,
    threads: Vec<JoinHandle<()>>,
    seat: Seat,
}

impl Helpers {
    pub fn new(seat: Seat) -> Self {
        let (queue, work) = crossbeam_channel::unbounded();
        Self { queue: Some(queue), work, unfinished: Arc::default(), threads: Vec::new(), seat }
    }

    pub fn start(&mut self, operation: Operation) {
        let ahead = self.unfinished.fetch_add(1, SeqCst);
        let are_all_busy = ahead >= self.threads.len();
        if are_all_busy && ahead < MOST_HELPERS {
            let (work, unfinished, seat) = (self.work.clone(), self.unfinished.clone(), self.seat.clone());
            let thread =
                thread::Builder::new().name("ringwood-io".into()).stack_size(STACK).spawn(move || {
                    seat.unpin();
                    seat.request(TimeSlices::Short);
                    IS_ENGINE_THREAD.set(true);
                    for operation in &work {
                        carry_out(operation, &unfinished);
                    }
                });
            self.threads.extend(thread);
        }
        match &self.queue {
            Some(queue) if !self.threads.is_empty() => drop(queue.send(operation)),
            // With no thread to be had, blocking the shard beats failing.
            _ => carry_out(operation, &self.unfinished),
        }
    }
}

fn carry_out(Operation { request, reply }: Operation, unfinished: &AtomicUsize) {
    // A request may log, and the subscriber may panic.
    let outcome = catch_unwind(AssertUnwindSafe(|| files::perform(request)))
        .unwrap_or_else(|_| Err(Error::new(ErrorKind::Io, "a helper thread panicked")));
    unfinished.fetch_sub(1, SeqCst);
    reply.send(outcome);
}

impl Drop for Helpers {
    fn drop(&mut self) {
        self.queue = None;
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}
