//! The ways to load a device.

use std::fmt;

use serde::{Deserialize, Serialize};

pub const BLOCK: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pattern {
    pub access: Access,
    /// Bytes in each operation.
    pub size: usize,
    /// Operations in flight.
    pub depth: usize,
}

/// Writes are sequential, and overwrite blocks that have been written before, as the log's do.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Access {
    Dsync,
    Fdatasync,
    Unsynced,
    RandomRead,
}

impl Access {
    pub fn name(self) -> &'static str {
        match self {
            Self::Dsync => "O_DSYNC",
            Self::Fdatasync => "fdatasync",
            Self::Unsynced => "unsynced",
            Self::RandomRead => "random read",
        }
    }
}

impl Pattern {
    /// What the device's synced sequential bandwidth is measured with.
    pub const BANDWIDTH: Self = Self { access: Access::Dsync, size: 1 << 20, depth: 4 };

    /// How the log writes a group of this many bytes.
    pub const fn log_write(bytes: usize) -> Self {
        Self { access: Access::Dsync, size: bytes.next_multiple_of(BLOCK), depth: 1 }
    }

    /// Enough that no block is written again while the device may still be busy with it.
    pub fn usual_file_bytes(self) -> u64 {
        let in_flight = self.size * self.depth;
        (64 * in_flight).clamp(32 << 20, 256 << 20).max(in_flight) as u64
    }

    pub fn size_in_words(self) -> String {
        match self.size >> 10 {
            kib if kib % 1024 == 0 => format!("{} MiB", kib >> 10),
            kib => format!("{kib} KiB"),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}, {} in flight", self.size_in_words(), self.access.name(), self.depth)
    }
}
