//! A database's own time line, on which all deadlines and commit times are stored.
//!
//! It follows the time since the machine booted, so a step of the wall clock expires nothing and revives nothing.
//! Wall-clock times are converted where they cross the API.

use super::{
    Platform,
    eras::{Eras, SMALLEST_STEP, Wall, is_set, wall_of},
    new_deadlines::NewDeadlines,
};
use crate::{base::Timestamp, format::clock::ClockRecord};
use arc_swap::ArcSwap;
use parking_lot::Mutex;
use std::{
    sync::{
        Arc,
        atomic::{
            AtomicBool, AtomicI64, AtomicU64,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
    time::{Duration, SystemTime},
};

/// The clocks are read again if the thread was held up for this long between them.
const LONGEST_READING: Duration = Duration::from_micros(10);
const MOST_READINGS: usize = 8;
const NANOS_PER_MICRO: i128 = 1000;

pub(crate) struct Timeline {
    platform: Arc<dyn Platform>,
    /// The time line less the platform's uptime, in nanoseconds.
    origin: AtomicI64,
    eras: ArcSwap<Eras>,
    /// Held while the eras change.
    stepping: Mutex<()>,
    /// The database was opened before the clock was set, so how long it had been closed is not known yet.
    awaits_clock: AtomicBool,
    /// Format version 1 has no record of the time, so its deadlines mean nothing until the clock is set.
    must_follow_clock: bool,
    /// Those given since the last step, if this opening saw that and it began an era.
    new_deadlines: Mutex<Option<NewDeadlines>>,
    steps: AtomicU64,
    recorded_steps: AtomicU64,
}

/// Both clocks at one instant, in nanoseconds.
struct Reading {
    uptime: i128,
    wall: i128,
}

/// The clock as it is to be stored, for [`Timeline::note_recorded`] once it has been.
pub(crate) struct ClockState {
    pub record: ClockRecord,
    steps: u64,
}

fn nanos(time: SystemTime) -> i128 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as i128
}

fn to_wall(time: SystemTime) -> Wall {
    nanos(time) / NANOS_PER_MICRO
}

fn to_system(wall: Wall) -> SystemTime {
    SystemTime::UNIX_EPOCH + Timestamp::from_micros(wall).since(Timestamp::default())
}

impl Reading {
    fn take(platform: &dyn Platform) -> Self {
        let mut readings = 1;
        loop {
            let (uptime, wall) = (platform.uptime(), platform.wall_clock());
            if platform.uptime() - uptime < LONGEST_READING || readings == MOST_READINGS {
                return Self { uptime: uptime.as_nanos() as i128, wall: nanos(wall) };
            }
            readings += 1;
        }
    }

    /// The origin that makes this instant `time`, with the two clocks' microseconds in step.
    fn origin_for(&self, time: Timestamp) -> i64 {
        (time.micros() * NANOS_PER_MICRO + self.wall % NANOS_PER_MICRO - self.uptime).min(i64::MAX.into())
            as i64
    }
}

impl Timeline {
    pub fn resume(platform: Arc<dyn Platform>, record: &ClockRecord) -> Self {
        let reading = Reading::take(&*platform);
        let (eras, now) = Eras::resume(record, reading.wall / NANOS_PER_MICRO);
        Self {
            platform,
            origin: reading.origin_for(now).into(),
            awaits_clock: (!is_set(reading.wall / NANOS_PER_MICRO)).into(),
            eras: ArcSwap::from_pointee(eras),
            stepping: Mutex::new(()),
            must_follow_clock: record.time == Timestamp::default(),
            new_deadlines: Mutex::default(),
            steps: 0.into(),
            recorded_steps: 0.into(),
        }
    }

    #[inline]
    pub fn now(&self) -> Timestamp {
        if self.awaits_clock.load(Relaxed) { self.observe() } else { self.read() }
    }

    #[inline]
    fn read(&self) -> Timestamp {
        self.at_uptime(self.platform.uptime().as_nanos() as i128)
    }

    #[inline]
    fn at_uptime(&self, uptime: i128) -> Timestamp {
        let nanos = (uptime as i64).saturating_add(self.origin.load(Relaxed));
        Timestamp::from_micros((nanos / NANOS_PER_MICRO as i64).into())
    }

    /// As [`now`](Self::now), and notices any step of the wall clock.
    pub fn observe(&self) -> Timestamp {
        let (now, wall) = (self.read(), to_wall(self.platform.wall_clock()));
        let expected = wall_of(self.eras.load().current(), now);
        if (wall - expected).abs() < SMALLEST_STEP { now } else { self.follow_step() }
    }

    #[cold]
    fn follow_step(&self) -> Timestamp {
        let _alone = self.stepping.lock();
        let (reading, mut eras) = (Reading::take(&*self.platform), Eras::clone(&self.eras.load()));
        let wall = reading.wall / NANOS_PER_MICRO;
        if is_set(wall)
            && self.awaits_clock.swap(false, Relaxed)
            && let Some(time) = eras.time_by_set_clock(wall)
        {
            self.origin.fetch_max(reading.origin_for(time), Relaxed);
        }
        let now = self.at_uptime(reading.uptime);
        if eras.observe(now, wall) {
            // After a correction, the present era is the one that every deadline should be read in.
            let is_new_era = eras.current().start == now;
            *self.new_deadlines.lock() = is_new_era.then(NewDeadlines::default);
            // Counted first, so that whoever uses the new era finds that it has to be recorded.
            self.steps.fetch_add(1, Release);
            self.eras.store(Arc::new(eras));
        }
        now
    }

    /// As [`observe`](Self::observe), for a time that is about to be stored.
    pub fn now_for_storing(&self) -> Timestamp {
        let now = self.observe();
        // Counting the time for which the database was closed would now count it against this row too.
        if self.awaits_clock.load(Relaxed) && !self.must_follow_clock {
            self.awaits_clock.store(false, Relaxed);
        }
        now
    }

    pub fn deadline_after(&self, time: Duration) -> Timestamp {
        let now = self.now_for_storing();
        self.note_deadline(now.plus(time), now)
    }

    pub fn deadline_at(&self, time: SystemTime) -> Timestamp {
        let now = self.now_for_storing();
        self.note_deadline(self.eras.load().deadline_at(to_wall(time), now), now)
    }

    fn note_deadline(&self, deadline: Timestamp, now: Timestamp) -> Timestamp {
        if self.eras.load().has_dispute(now)
            && let Some(new_deadlines) = &mut *self.new_deadlines.lock()
        {
            new_deadlines.add(deadline);
        }
        deadline
    }

    /// A deadline as the wall clock will show it. One that was set before a disputed step stays as it was.
    pub fn show_deadline(&self, deadline: Timestamp) -> SystemTime {
        let now = self.observe();
        let eras = self.eras.load();
        let is_older_than_step =
            || self.new_deadlines.lock().as_ref().is_some_and(|new| !new.contains(deadline));
        let era = eras.disputed(now).last().filter(|_| is_older_than_step()).unwrap_or(eras.current());
        to_system(wall_of(era, deadline))
    }

    /// The time that [`deadline_at`](Self::deadline_at) converts back to `deadline`, even just after a step.
    pub fn show_deadline_to_keep(&self, deadline: Timestamp) -> SystemTime {
        self.observe();
        to_system(wall_of(self.eras.load().current(), deadline))
    }

    pub fn past_at(&self, time: SystemTime) -> Timestamp {
        let now = self.observe();
        self.eras.load().time_at(to_wall(time), now)
    }

    pub fn show_past(&self, time: Timestamp) -> SystemTime {
        self.observe();
        to_system(self.eras.load().wall_at(time))
    }

    /// How many steps there have been. A time that was shown before the last may be shown differently now.
    pub fn steps(&self) -> u64 {
        self.observe();
        self.steps.load(Acquire)
    }

    /// Whether a step is so recent that it may yet be corrected.
    pub fn has_dispute(&self) -> bool {
        self.eras.load().has_dispute(self.read())
    }

    pub fn state(&self) -> ClockState {
        self.observe();
        let _alone = self.stepping.lock();
        ClockState { record: self.eras.load().record(self.read()), steps: self.steps.load(Acquire) }
    }

    pub fn note_recorded(&self, state: &ClockState) {
        self.recorded_steps.fetch_max(state.steps, Release);
    }

    /// Whether there has been a step that a crash would forget. A time that was stored after it would then be misread.
    #[inline]
    pub fn has_unrecorded_step(&self) -> bool {
        self.recorded_steps.load(Acquire) < self.steps.load(Acquire)
    }
}
