//! Takes the place of `sync.rs`, so that loom runs the shipped code under each schedule, and gives each
//! load every value that the memory model allows.

mod atomics;
mod libraries;

pub(crate) use atomics::{AtomicBool, AtomicU16, AtomicU32, AtomicU64, futex, prepare_zeroed};
pub(crate) use libraries::{AtomicWaker, Mutex, OnceLock, Receiver, Sender, unbounded};

use loom::cell::UnsafeCell;
use std::{cell::RefCell, collections::BTreeMap, sync::Arc};

loom::lazy_static! {
    /// Stands for plain memory, which loom cannot see.
    static ref BYTES: RefCell<BTreeMap<*const u8, UnsafeCell<()>>> = RefCell::default();
}

/// Runs `model` under each schedule with up to that many preemptions, or as `LOOM_MAX_PREEMPTIONS` says.
pub(crate) fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 20_000;
    builder.check(move || {
        // The first use of a static happens before all others, which would hide races if threads made it.
        BYTES.borrow_mut().clear();
        prepare_zeroed(0);
        model();
    });
}

pub(crate) fn wait_until<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    loop {
        match poll() {
            Some(value) => return value,
            None => loom::thread::yield_now(),
        }
    }
}

/// Runs `work` on a thread of the model.
pub(crate) fn spawn<S: 'static, T: 'static>(
    shared: &Arc<S>,
    work: impl FnOnce(&Arc<S>) -> T + 'static,
) -> loom::thread::JoinHandle<T> {
    let shared = shared.clone();
    loom::thread::spawn(move || work(&shared))
}

/// Fails unless every earlier use of the bytes that begin at `start` happens before this write.
pub(crate) fn note_write(start: *const u8) {
    BYTES.borrow_mut().entry(start).or_default().with_mut(|_| ());
}

/// Fails unless the last write of the bytes that begin at `start` happens before this read.
pub(crate) fn note_read(start: *const u8) {
    BYTES.borrow().get(&start).expect("bytes are written before they are read").with(|_| ());
}
