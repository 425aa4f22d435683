//! What the lock-free parts are built from. The loom models put stand-ins in this module's place.

pub(crate) use crossbeam_channel::{Receiver, Sender, unbounded};
pub(crate) use futures_util::task::AtomicWaker;
pub(crate) use parking_lot::Mutex;
pub(crate) use std::sync::{
    OnceLock,
    atomic::{AtomicBool, AtomicU16, AtomicU32, AtomicU64},
};

/// The word by which a platform knows an atomic that threads block on.
#[inline(always)]
pub(crate) fn futex(word: &AtomicU32) -> &AtomicU32 {
    word
}
