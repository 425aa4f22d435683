//! What the lock-free parts are built from. The loom models put stand-ins in this module's place.

pub(crate) use crossbeam_channel::{Receiver, Sender, unbounded};
pub(crate) use futures_util::task::AtomicWaker;
pub(crate) use parking_lot::Mutex;
pub(crate) use std::sync::{
    OnceLock,
    atomic::{AtomicBool, AtomicU16, AtomicU32, AtomicU64},
};

/// Waits for what another thread is about to do, unless it has lost its CPU.
#[inline]
pub(crate) fn wait_until<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    poll().unwrap_or_else(|| keep_polling(poll))
}

#[cold]
fn keep_polling<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    // Yielding gives nothing to a thread of lower priority, so in the end this sleeps.
    const MOST_TRIES_AWAKE: usize = 100;
    const NAP: std::time::Duration = std::time::Duration::from_micros(50);
    let (backoff, mut tries) = (crossbeam_utils::Backoff::new(), 0);
    loop {
        if let Some(value) = poll() {
            return value;
        }
        tries += 1;
        if tries < MOST_TRIES_AWAKE { backoff.snooze() } else { std::thread::sleep(NAP) }
    }
}

/// The word by which a platform knows an atomic that threads block on.
#[inline(always)]
pub(crate) fn futex(word: &AtomicU32) -> &AtomicU32 {
    word
}
