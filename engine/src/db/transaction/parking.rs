//! Measuring how long a future is left unpolled after it has been woken.

use crate::io::{Platform, Time};
use parking_lot::Mutex;
use std::{
    future::poll_fn,
    pin::pin,
    sync::Arc,
    task::{Context, Wake, Waker},
    time::Duration,
};

pub(super) struct ParkingMeter {
    clock: Arc<dyn Platform>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    task: Option<Waker>,
    woken_at: Option<Time>,
    parked: Duration,
}

impl ParkingMeter {
    pub fn new(clock: &Arc<dyn Platform>) -> Arc<Self> {
        Arc::new(Self { clock: clock.clone(), state: Mutex::default() })
    }

    pub async fn run<T>(self: Arc<Self>, future: impl Future<Output = T>) -> T {
        let (mut future, waker) = (pin!(future), Waker::from(self.clone()));
        poll_fn(|context| {
            self.begin_poll(context.waker().clone());
            future.as_mut().poll(&mut Context::from_waker(&waker))
        })
        .await
    }

    fn begin_poll(&self, task: Waker) {
        let (_last_task, mut state);
        state = self.state.lock();
        _last_task = state.task.replace(task);
        if let Some(woken_at) = state.woken_at.take() {
            state.parked += self.clock.now().saturating_sub(woken_at);
        }
    }

    /// The time parked since this was last asked.
    pub fn take(&self) -> Duration {
        std::mem::take(&mut self.state.lock().parked)
    }
}

impl Wake for ParkingMeter {
    fn wake(self: Arc<Self>) {
        let mut state = self.state.lock();
        state.woken_at.get_or_insert(self.clock.now());
        let task = state.task.take();
        drop(state);
        if let Some(task) = task {
            task.wake();
        }
    }
}
