use super::Seq;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A time on the database's own time line, in microseconds. That begins as the wall clock's time since 1970,
/// but never steps. Times out of range are clamped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Timestamp(u64);

impl Timestamp {
    pub fn plus(self, time: Duration) -> Self {
        Self(self.0.saturating_add(time.as_micros().try_into().unwrap_or(u64::MAX)))
    }

    pub fn minus(self, time: Duration) -> Self {
        Self(self.0.saturating_sub(time.as_micros().try_into().unwrap_or(u64::MAX)))
    }

    pub fn from_micros(micros: i128) -> Self {
        Self(micros.clamp(0, u64::MAX.into()) as u64)
    }

    pub fn micros(self) -> i128 {
        self.0.into()
    }

    /// How long it is after `earlier`, or zero.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }

    /// Big-endian, so that the bytes sort like the times.
    pub fn to_bytes(self) -> [u8; 8] {
        self.0.to_be_bytes()
    }

    pub fn from_bytes(bytes: [u8; 8]) -> Self {
        Self(u64::from_be_bytes(bytes))
    }
}

/// The instant that a read is of.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AsOf {
    pub seq: Seq,
    /// Rows that have expired by this time are absent. `None` is whenever the read meets one.
    pub time: Option<Timestamp>,
}
