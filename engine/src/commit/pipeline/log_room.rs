use crate::memory::BLOCK;
use std::time::Duration;

/// How many writes their mean length and time are taken over, roughly.
const WRITES_AVERAGED: u32 = 4;

/// The unwritten part of the log's prepared segments.
///
/// Room is reserved before a batch takes its number, so that a full disk leaves no gap in the numbers.
#[derive(Default)]
pub(super) struct LogRoom {
    unwritten: usize,
    reserved: usize,
    written: usize,
    mean_write: usize,
    mean_latency: Duration,
    quickest_sync: Option<Duration>,
}

#[derive(Clone, Copy)]
pub(crate) struct LogUsage {
    /// Prepared, and not reserved for any commit.
    pub available: usize,
    /// Since the database was opened, or the log last gave up its segments.
    pub written: usize,
    /// The length of the last few writes.
    pub mean_write: usize,
    pub mean_latency: Duration,
    /// The least time that a write has taken, or zero before the first.
    pub quickest_sync: Duration,
}

impl LogRoom {
    /// The open group needs `claimed` beyond what has been reserved.
    pub fn usage(&self, claimed: usize) -> LogUsage {
        // One block is always left, so that a segment is filled only once its successor exists.
        // Recovery can then tell a missing segment from the end of the log.
        let available = self.unwritten.saturating_sub(self.reserved + claimed + BLOCK);
        let Self { written, mean_write, mean_latency, .. } = *self;
        LogUsage {
            available,
            written,
            mean_write,
            mean_latency,
            quickest_sync: self.quickest_sync.unwrap_or_default(),
        }
    }

    /// The first block of a segment is its header.
    pub fn add_segment(&mut self, size: usize) {
        self.unwritten += size - BLOCK;
    }

    #[inline]
    pub fn reserve(&mut self, bytes: usize) {
        self.reserved += bytes;
    }

    /// A write for which `reserved` bytes were set aside has taken `taken`.
    pub fn spend(&mut self, reserved: usize, taken: usize, latency: Duration) {
        assert!(taken <= reserved, "a write takes no more than was reserved for it");
        self.reserved -= reserved;
        self.unwritten -= taken;
        self.written += taken;
        self.mean_write =
            (self.mean_write * (WRITES_AVERAGED - 1) as usize + taken) / WRITES_AVERAGED as usize;
        self.mean_latency = (self.mean_latency * (WRITES_AVERAGED - 1) + latency) / WRITES_AVERAGED;
        self.quickest_sync = Some(self.quickest_sync.map_or(latency, |quickest| quickest.min(latency)));
    }

    /// The log has given up its segments.
    pub fn clear(&mut self) {
        *self = Self { quickest_sync: self.quickest_sync, ..Self::default() };
    }
}
