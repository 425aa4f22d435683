//! Whether a database is open, read-only, failed, closing or closed.

use crate::{
    base::{Error, ErrorKind, ProcessId, Result},
    io::{Activity, Event, FairGuard, FairMutex, Lane, shield},
};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Clone, Debug)]
pub(crate) enum State {
    Open,
    ReadOnly,
    /// Reads go on. Nothing more is written until the database is reopened.
    Failed(Error),
    /// Admitted commits are finished and the files tidied, unless there has been a failure.
    Closing {
        failure: Option<Error>,
    },
    Closed {
        failure: Option<Error>,
    },
}

enum Transition {
    Fail(Error),
    BeginClosing,
    EndClosing,
}

impl State {
    /// `None` if nothing changes. The first failure is the one that is kept.
    fn after(&self, transition: Transition) -> Option<Self> {
        let failure = self.failure().cloned();
        match (self, transition) {
            (Self::Open | Self::ReadOnly, Transition::Fail(cause)) => Some(Self::Failed(cause)),
            (Self::Closing { failure: None }, Transition::Fail(cause)) => {
                Some(Self::Closing { failure: Some(cause) })
            }
            (Self::Open | Self::ReadOnly | Self::Failed(_), Transition::BeginClosing) => {
                Some(Self::Closing { failure })
            }
            (Self::Closed { .. }, _) | (_, Transition::Fail(_) | Transition::BeginClosing) => None,
            (_, Transition::EndClosing) => Some(Self::Closed { failure }),
        }
    }

    fn failure(&self) -> Option<&Error> {
        match self {
            Self::Open | Self::ReadOnly => None,
            Self::Failed(cause) => Some(cause),
            Self::Closing { failure } | Self::Closed { failure } => failure.as_ref(),
        }
    }

    fn check_writable(&self) -> Result<()> {
        match self {
            Self::Open => Ok(()),
            Self::ReadOnly => Err(Error::new(ErrorKind::ReadOnly, "the database was opened read-only")),
            Self::Failed(cause) => Err(Error::new(
                ErrorKind::ReadOnly,
                format!("writes are stopped until the database is reopened: {cause}"),
            )),
            Self::Closing { .. } | Self::Closed { .. } => Err(Error::closed()),
        }
    }
}

pub(crate) struct Lifecycle {
    state: Mutex<State>,
    /// Whether the state is `Open`, which spares commits the lock.
    is_open: AtomicBool,
    changed: Event,
    closing_delay: FairMutex<()>,
    process: ProcessId,
    lane: Lane,
}

impl Lifecycle {
    pub fn new(state: State, lane: Lane) -> Self {
        Self {
            is_open: AtomicBool::new(matches!(state, State::Open)),
            state: Mutex::new(state),
            changed: Event::default(),
            closing_delay: Default::default(),
            process: ProcessId::current(),
            lane,
        }
    }

    /// Fails in a forked child. It must come before any lock is taken.
    #[inline]
    pub fn check_process(&self) -> Result<()> {
        self.process.check()
    }

    /// Fails with the reason why no batch is admitted.
    #[inline]
    pub fn check_writable(&self) -> Result<()> {
        self.check_process()?;
        if self.is_open.load(Relaxed) { Ok(()) } else { self.state.lock().check_writable() }
    }

    /// That reason, for a writer that has been dismissed.
    pub fn refusal(&self) -> Error {
        self.check_writable().err().unwrap_or_else(Error::closed)
    }

    /// Fails with what stopped writes, if a failure has.
    pub fn check_health(&self) -> Result<()> {
        if self.is_open.load(Relaxed) {
            return Ok(());
        }
        self.state.lock().failure().cloned().map_or(Ok(()), Err)
    }

    /// Stops writes. A failed write or sync is never tried again: the kernel may have dropped the data,
    /// and report success the second time.
    pub fn fail(&self, cause: &Error) {
        if self.advance(Transition::Fail(cause.clone())) {
            self.lane.note(Activity::WriteStop);
            shield(|| tracing::error!(%cause, "writes are stopped until the database is reopened"));
        }
    }

    pub fn begin_closing(&self) -> Result<()> {
        self.check_process()?;
        self.advance(Transition::BeginClosing);
        Ok(())
    }

    /// Keeps the shards running, for a job that is about to commit. If they dropped it, its caller would get
    /// `Closed`, which says that nothing was written.
    pub async fn delay_closing(&self) -> FairGuard<'_, ()> {
        self.closing_delay.lock().await
    }

    pub fn end_closing(&self) {
        self.advance(Transition::EndClosing);
    }

    /// Ready once the state has changed since this call.
    pub fn changed(&self) -> impl Future<Output = ()> + Unpin {
        self.changed.listen()
    }

    pub async fn wait_until_closing(&self) {
        loop {
            let changed = self.changed();
            if matches!(*self.state.lock(), State::Closing { .. }) {
                return;
            }
            changed.await;
        }
    }

    /// Says whether the state changed.
    fn advance(&self, transition: Transition) -> bool {
        let mut state = self.state.lock();
        let Some(next) = state.after(transition) else { return false };
        *state = next;
        self.is_open.store(false, Relaxed);
        drop(state);
        self.changed.notify();
        true
    }
}

#[cfg(test)]
mod tests {
    use super::{Transition::*, *};

    #[test]
    fn closing_wins_over_failing_and_keeps_the_first_failure() {
        let fail = |cause| Fail(Error::new(ErrorKind::Io, cause));
        // The transitions from `Open`, what a write is then told, and the failure that is kept.
        let cases = [
            (vec![], None, None),
            (vec![fail("a"), fail("b")], Some(ErrorKind::ReadOnly), Some("a")),
            (vec![BeginClosing], Some(ErrorKind::Closed), None),
            (vec![BeginClosing, fail("a"), fail("b")], Some(ErrorKind::Closed), Some("a")),
            (vec![fail("a"), BeginClosing, EndClosing], Some(ErrorKind::Closed), Some("a")),
            (vec![BeginClosing, EndClosing, fail("a"), BeginClosing], Some(ErrorKind::Closed), None),
        ];
        for (transitions, refusal, failure) in cases {
            let state =
                transitions.into_iter().fold(State::Open, |state, next| state.after(next).unwrap_or(state));
            assert_eq!(state.check_writable().err().map(|error| error.kind()), refusal, "{state:?}");
            assert_eq!(state.failure().map(Error::to_string).as_deref(), failure, "{state:?}");
        }
    }
}
