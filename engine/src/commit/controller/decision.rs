//! Whether a batch may be admitted now.

use crate::{io::Time, space::DiskState};

/// What a batch would take.
#[derive(Clone, Copy, Debug)]
pub(super) struct Needs {
    pub log_bytes: usize,
    pub has_puts: bool,
    /// It stores a time, and the clock has stepped. The time could not be read without a record of that step.
    pub clock_record: bool,
}

/// How the engine stands.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pressure {
    pub is_paused: bool,
    /// Compaction is behind, and the next batch may come at this time.
    pub paced_until: Option<Time>,
    pub log_room: usize,
    pub disk: DiskState,
    /// While flushes are blocked: whether deletes may go further beyond the memory budget.
    pub has_memory_for_deletes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Admission {
    /// Once the write buffers have taken it.
    Now,
    WaitUntil(Time),
    WaitForRoom,
    /// The log's supplier will make room, or refuse the batch.
    AskForLog,
    AskForClockRecord,
}

/// A new reason to hold writers back is a field of [`Pressure`] and a line here.
#[inline]
pub(super) fn decide(needs: Needs, pressure: Pressure) -> Admission {
    let is_refused_by_disk = match pressure.disk {
        DiskState::Roomy | DiskState::Low => false,
        DiskState::Full => needs.has_puts,
        DiskState::FlushBlocked => needs.has_puts || !pressure.has_memory_for_deletes,
    };
    if pressure.is_paused {
        Admission::WaitForRoom
    } else if let Some(time) = pressure.paced_until {
        Admission::WaitUntil(time)
    } else if is_refused_by_disk || needs.log_bytes > pressure.log_room {
        Admission::AskForLog
    } else if needs.clock_record {
        Admission::AskForClockRecord
    } else {
        Admission::Now
    }
}

#[cfg(test)]
mod tests {
    use super::{Admission::*, DiskState::*, *};

    const PUT: Needs = Needs { log_bytes: 100, has_puts: true, clock_record: false };
    const DELETE: Needs = Needs { has_puts: false, ..PUT };
    const CALM: Pressure = Pressure {
        is_paused: false,
        paced_until: None,
        log_room: 100,
        disk: Roomy,
        has_memory_for_deletes: true,
    };
    const SOON: Time = Time::from_millis(1);

    #[test]
    fn who_may_write() {
        let cases = [
            (PUT, CALM, Now),
            (PUT, Pressure { log_room: 99, ..CALM }, AskForLog),
            (DELETE, Pressure { log_room: 99, ..CALM }, AskForLog),
            (DELETE, Pressure { is_paused: true, log_room: 0, ..CALM }, WaitForRoom),
            (PUT, Pressure { is_paused: true, paced_until: Some(SOON), ..CALM }, WaitForRoom),
            (DELETE, Pressure { paced_until: Some(SOON), ..CALM }, WaitUntil(SOON)),
            (PUT, Pressure { disk: Low, ..CALM }, Now),
            (PUT, Pressure { disk: Full, ..CALM }, AskForLog),
            (DELETE, Pressure { disk: Full, has_memory_for_deletes: false, ..CALM }, Now),
            (PUT, Pressure { disk: FlushBlocked, ..CALM }, AskForLog),
            (DELETE, Pressure { disk: FlushBlocked, ..CALM }, Now),
            (DELETE, Pressure { disk: FlushBlocked, has_memory_for_deletes: false, ..CALM }, AskForLog),
            (Needs { clock_record: true, ..PUT }, CALM, AskForClockRecord),
            // The first segment brings a manifest, which records the clock too.
            (Needs { clock_record: true, ..PUT }, Pressure { log_room: 0, ..CALM }, AskForLog),
        ];
        for (needs, pressure, expected) in cases {
            assert_eq!(decide(needs, pressure), expected, "{needs:?} under {pressure:?}");
        }
    }
}
