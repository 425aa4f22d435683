//! How large a disk is, and how long it takes.

use crate::{
    io::Time,
    sim::{RequestKind, rng::Rng},
};
use rand::RngExt;
use std::{ops::Range, time::Duration};

const FLASH_ACCESS: Duration = Duration::from_micros(30);
const FLASH_SYNC: Duration = Duration::from_micros(100);
/// At 7,200 rotations a minute.
const ROTATION: Duration = Duration::from_micros(8333);
const SEEK_MICROS: Range<u64> = 1000..12_000;
const PLATTER_BYTES_PER_MICRO: u64 = 150;

/// How long a disk takes over its requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Latency {
    /// Serves any number at once, each in 30 to 70 µs unless it syncs.
    Flash {
        /// The least that a sync, or a write that syncs, takes.
        sync: Duration,
    },
    /// As the default, but one request in 16 is held up for as much as 50 ms, and others overtake it.
    Erratic,
    /// Serves one at a time, from a queue. Each seeks for 1 to 12 ms unless it continues the last,
    /// moves 150 MB/s, and waits a rotation of the platter if it syncs.
    Spinning,
}

impl Default for Latency {
    /// Flash that syncs in 100 µs.
    fn default() -> Self {
        Self::Flash { sync: FLASH_SYNC }
    }
}

/// Where on a spinning disk its head is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Head {
    pub file: u64,
    pub offset: u64,
}

/// What a request asks of the medium.
pub(super) struct Transfer {
    pub kind: RequestKind,
    pub start: Head,
    pub len: u64,
}

pub(in crate::sim) struct Device {
    pub capacity: u64,
    pub latency: Latency,
    pub is_stuck: bool,
    /// See [`Hooks::set_apart`](crate::sim::hooks::Hooks::set_apart).
    pub is_apart: bool,
    busy_until: Time,
    head: Head,
}

impl Device {
    pub(super) fn new() -> Self {
        Self {
            capacity: u64::MAX,
            latency: Latency::default(),
            is_stuck: false,
            is_apart: false,
            busy_until: Time::ZERO,
            head: Head::default(),
        }
    }

    /// When a transfer that is submitted now will be done.
    pub(super) fn accept(&mut self, transfer: &Transfer, now: Time, rng: &mut Rng) -> Time {
        let Transfer { kind, start, len } = *transfer;
        let flash = |sync, rng: &mut Rng| {
            now + if kind.syncs() { sync } else { FLASH_ACCESS }
                + Duration::from_micros(rng.random_range(0..40))
        };
        match self.latency {
            Latency::Flash { sync } => flash(sync, rng),
            Latency::Erratic if rng.random_ratio(1, 16) => {
                flash(FLASH_SYNC, rng) + Duration::from_micros(rng.random_range(0..50_000))
            }
            Latency::Spinning if len > 0 || kind.syncs() => {
                let seek = if len == 0 || start == self.head { 0 } else { rng.random_range(SEEK_MICROS) };
                let rotation = if kind.syncs() { ROTATION } else { Duration::ZERO };
                let service = rotation + Duration::from_micros(seek + len / PLATTER_BYTES_PER_MICRO);
                self.head = Head { offset: start.offset + len, ..start };
                self.busy_until = self.busy_until.max(now) + service;
                self.busy_until
            }
            // Names are in the kernel's cache, whatever the medium.
            Latency::Erratic | Latency::Spinning => flash(FLASH_SYNC, rng),
        }
    }
}
