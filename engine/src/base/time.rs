use super::Seq;
use serde::{Deserialize, Serialize};
use std::time::{Duration, SystemTime};

/// A reading of the wall clock, in microseconds since 1970. Times out of that range are clamped to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Timestamp(u64);

impl Timestamp {
    pub fn plus(self, time: Duration) -> Self {
        Self(self.0.saturating_add(time.as_micros().try_into().unwrap_or(u64::MAX)))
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

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(0).plus(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
    }
}

impl From<Timestamp> for SystemTime {
    fn from(time: Timestamp) -> Self {
        Self::UNIX_EPOCH + time.since(Timestamp(0))
    }
}

/// The instant that a read is of.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AsOf {
    pub seq: Seq,
    /// Rows that have expired by this time are absent. `None` is whenever the read meets one.
    pub time: Option<Timestamp>,
}
