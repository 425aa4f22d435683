//! Waiters race those who wake them. A wake-up that is lost is a deadlock.

use super::{Bell, Latch, block_on};
use crate::{
    base::{
        Error, Result,
        sync::{AtomicU32, Mutex, check, spawn},
    },
    io::{IoPath, Machine, Mailbox, Platform, Reply, Request, Time, Worker},
};
use loom::{future, sync::Condvar};
use std::{
    future::poll_fn,
    sync::{
        Arc,
        atomic::{self, Ordering::Relaxed},
    },
    task::{Context, Poll, Waker},
    time::Duration,
};

/// The kernel's side of a futex: it compares the word and queues the thread under one lock.
#[derive(Default)]
struct Futexes {
    /// How many threads are blocked and have not been woken.
    blocked: Mutex<u32>,
    sleepers: Condvar,
}

#[rustfmt::skip]
impl Platform for Futexes {
    fn wait(&self, word: &atomic::AtomicU32, expected: u32) {
        let mut blocked = self.blocked.lock();
        if AtomicU32::behind(word).load(Relaxed) == expected {
            *blocked += 1;
            drop(self.sleepers.wait(blocked));
        }
    }

    fn wake(&self, _: &atomic::AtomicU32, most: u32) -> u32 {
        let mut blocked = self.blocked.lock();
        let woken = most.min(*blocked);
        *blocked -= woken;
        (0..woken).for_each(|_| self.sleepers.notify_one());
        woken
    }

    fn machine(&self) -> Machine { unreachable!() }
    fn perform(&self, _: Request) -> Result<Reply> { unreachable!() }
    fn now(&self) -> Time { unreachable!() }
    fn wall_clock(&self) -> std::time::SystemTime { unreachable!() }
    fn sleep(&self, _: Duration) { unreachable!() }
    fn random(&self) -> Result<[u8; 16]> { unreachable!() }
    fn linger(&self, _: Duration, _: &dyn Fn() -> bool) { unreachable!() }
    fn spawn(&self, _: Arc<Mailbox>, _: Box<dyn Worker>) -> Result<IoPath> { unreachable!() }
    fn on_shard(&self) -> bool { false }
}

fn platform() -> Arc<dyn Platform> {
    Arc::new(Futexes::default())
}

#[test]
fn a_latch_releases_every_thread() {
    check(4, || {
        let latch = Latch::new(&platform(), Duration::ZERO);
        let waiters = [(); 2].map(|()| spawn(&latch, |latch| latch.wait()));
        latch.set(Ok(()));
        waiters.into_iter().for_each(|waiter| waiter.join().unwrap().unwrap());
    });
}

#[test]
fn threads_that_share_the_waking_of_tasks_miss_none() {
    check(2, || {
        let latch = Latch::new(&platform(), Duration::ZERO);
        let tasks = [(); 2].map(|()| spawn(&latch, |latch| future::block_on(latch.outcome())));
        latch.release_threads(Ok(()));
        let helper = spawn(&latch, |latch| latch.wake_tasks());
        latch.wake_tasks();
        helper.join().unwrap();
        tasks.into_iter().for_each(|task| task.join().unwrap().unwrap());
    });
}

#[test]
fn a_latch_wakes_the_last_waker_of_a_task() {
    check(4, || {
        let latch = Latch::new(&platform(), Duration::ZERO);
        let setter = spawn(&latch, |latch| latch.set(Ok(())));
        let mut slot = None;
        let _ = latch.poll(&mut slot, &Context::from_waker(Waker::noop()));
        future::block_on(poll_fn(|context| latch.poll(&mut slot, context))).unwrap();
        setter.join().unwrap();
    });
}

#[test]
fn all_agree_on_the_outcome_of_a_latch_that_is_set_twice() {
    check(3, || {
        let latch = Latch::new(&platform(), Duration::ZERO);
        let setters = [Ok(()), Err(Error::closed())].map(|outcome| {
            spawn(&latch, |latch| {
                latch.set(outcome);
                latch.wait().is_ok()
            })
        });
        let is_ok = future::block_on(latch.outcome()).is_ok();
        assert_eq!(setters.map(|setter| setter.join().unwrap()), [is_ok; 2]);
    });
}

#[test]
fn a_blocked_thread_polls_after_each_wake_and_sees_its_cause() {
    check(4, || {
        let (count, mut wakers) = (Arc::new(AtomicU32::new(0)), Vec::new());
        let counted = poll_fn(|context| {
            while wakers.len() < 2 {
                let waker = context.waker().clone();
                wakers.push(spawn(&count, |count| {
                    count.fetch_add(1, Relaxed);
                    waker.wake();
                }));
            }
            if count.load(Relaxed) == 2 { Poll::Ready(()) } else { Poll::Pending }
        });
        block_on(&platform(), counted);
        wakers.into_iter().for_each(|waker| waker.join().unwrap());
    });
}

#[test]
fn a_bell_loses_no_ring_and_its_task_sees_the_cause_of_each() {
    check(3, || {
        let shared = Arc::new((Bell::default(), AtomicU32::new(0)));
        let ringers = [(); 2].map(|()| {
            spawn(&shared, |shared| {
                shared.1.fetch_add(1, Relaxed);
                shared.0.ring();
            })
        });
        let (bell, count) = &*shared;
        while count.load(Relaxed) < 2 {
            future::block_on(bell.rung());
        }
        ringers.into_iter().for_each(|ringer| ringer.join().unwrap());
    });
}
