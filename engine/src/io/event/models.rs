//! Listeners race notifications. One that is lost is a deadlock.

use super::Event;
use crate::base::sync::{AtomicU32, check, spawn};
use futures_util::FutureExt;
use loom::future::block_on;
use std::sync::{Arc, atomic::Ordering::Relaxed};

#[derive(Default)]
struct Counter {
    count: AtomicU32,
    changed: Event,
}

impl Counter {
    fn add(&self) {
        self.count.fetch_add(1, Relaxed);
        self.changed.notify();
    }

    fn wait_for(&self, count: u32) {
        loop {
            let listener = self.changed.listen();
            if self.count.load(Relaxed) >= count {
                return;
            }
            block_on(listener);
        }
    }
}

#[test]
fn whoever_listens_before_looking_misses_no_change() {
    check(3, || {
        let counter = Arc::<Counter>::default();
        let waiters = [1, 2].map(|count| spawn(&counter, move |counter| counter.wait_for(count)));
        counter.add();
        counter.add();
        waiters.into_iter().for_each(|waiter| waiter.join().unwrap());
    });
}

#[test]
fn a_dropped_listener_takes_no_other_waker_with_it() {
    check(3, || {
        let counter = Arc::<Counter>::default();
        let mut quitter = counter.changed.listen();
        assert!((&mut quitter).now_or_never().is_none());
        let waiter = spawn(&counter, |counter| counter.wait_for(2));
        counter.add();
        drop(quitter);
        counter.add();
        waiter.join().unwrap();
    });
}
