use crate::{
    base::{Error, Result},
    io::Bell,
};
use parking_lot::Mutex;
use std::sync::Arc;

/// Where a writer asks for a step of the clock to be recorded, and hears if that failed.
pub(crate) struct ClockRequests {
    asked: Bell,
    failure: Mutex<Option<Error>>,
    room_made: Arc<Bell>,
}

impl ClockRequests {
    pub fn new(room_made: Arc<Bell>) -> Self {
        Self { asked: Bell::default(), failure: Mutex::default(), room_made }
    }

    /// Fails if a record has failed since this writer first asked.
    pub(super) fn ask(&self, has_asked: &mut bool) -> Result<()> {
        let failure = self.failure.lock().take();
        if let Some(failure) = failure.filter(|_| *has_asked) {
            return Err(failure);
        }
        *has_asked = true;
        self.asked.ring();
        Ok(())
    }

    pub fn asked(&self) -> impl Future<Output = ()> + Unpin {
        self.asked.rung()
    }

    pub fn answer(&self, recorded: Result<()>) {
        *self.failure.lock() = recorded.err();
        self.room_made.ring();
    }
}
