use super::{Error, ErrorKind, Result};
use std::sync::{
    Once,
    atomic::{AtomicU32, Ordering::Relaxed},
};

/// How many forks lie between this process and the one that started the program.
static FORKS: AtomicU32 = AtomicU32::new(0);

/// Tells a process from its forked children, which inherit its handles but none of its threads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ProcessId(u32);

impl ProcessId {
    #[inline]
    pub fn current() -> Self {
        Self(FORKS.load(Relaxed))
    }

    /// Forks are noticed only from the first call on.
    pub fn watch_forks() {
        extern "C" fn in_child() {
            FORKS.fetch_add(1, Relaxed);
        }
        static WATCHING: Once = Once::new();
        // SAFETY: the handler lasts as long as the program, and is async-signal-safe.
        WATCHING.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
    }

    #[inline]
    pub fn is_current(self) -> bool {
        self == Self::current()
    }

    /// Must come before any lock is taken, since a thread that held one at the fork will never let go.
    #[inline]
    pub fn check(self) -> Result<()> {
        const INHERITED: &str = "the database belongs to the process that this one was forked from";
        if self.is_current() { Ok(()) } else { Err(Error::new(ErrorKind::Closed, INHERITED)) }
    }
}
