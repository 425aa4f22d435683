//! Timing a try. Others must not wait out the time for which its future was left unpolled after it had been woken.

use crate::io::{Lane, Platform, Time};
use parking_lot::Mutex;
use std::{
    future::poll_fn,
    pin::pin,
    sync::Arc,
    task::{Context, Wake, Waker},
    time::Duration,
};

pub(super) enum Stopwatch<'a> {
    /// It always shows zero.
    Off,
    Running {
        clock: &'a Lane,
        began: Time,
        /// A blocking call is never parked.
        parking: Option<Arc<ParkingMeter>>,
    },
}

/// The waker of the timed future, which notes when it is woken.
pub(super) struct ParkingMeter {
    clock: Arc<dyn Platform>,
    state: Mutex<Parking>,
}

#[derive(Default)]
struct Parking {
    task: Option<Waker>,
    woken_at: Option<Time>,
    parked: Duration,
}

impl<'a> Stopwatch<'a> {
    pub fn start(lane: &'a Lane) -> Self {
        let meter = || Arc::new(ParkingMeter { clock: lane.platform().clone(), state: Mutex::default() });
        Self::Running { clock: lane, began: lane.now(), parking: (!lane.is_caller()).then(meter) }
    }

    pub fn elapsed(&self) -> Duration {
        let Self::Running { clock, began, parking } = self else { return Duration::ZERO };
        let parked = parking.as_ref().map_or(Duration::ZERO, |meter| meter.state.lock().parked);
        (clock.now() - *began).saturating_sub(parked)
    }

    pub async fn run<T>(&self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        let Self::Running { parking: Some(meter), .. } = self else { return future.await };
        let waker = Waker::from(meter.clone());
        poll_fn(|context| {
            meter.begin_poll(context.waker().clone());
            future.as_mut().poll(&mut Context::from_waker(&waker))
        })
        .await
    }
}

impl ParkingMeter {
    fn begin_poll(&self, task: Waker) {
        let mut state = self.state.lock();
        let last_task = state.task.replace(task);
        if let Some(woken_at) = state.woken_at.take() {
            state.parked += self.clock.now().saturating_sub(woken_at);
        }
        // Dropping a waker runs the caller's code.
        drop(state);
        drop(last_task);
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
