//! How much room for edits a new manifest is given.

use crate::memory::BLOCK;
use std::ops::RangeInclusive;

/// Enough for four small edits, which is all that a brief opening makes.
const LEAST_ROOM: usize = 32 << 10;
/// Room grows to this share of a database's files, so that a small database stays small…
const FILE_BYTES_PER_ROOM: u64 = 32;
/// …but may always reach eight small edits, and need not pass 64, over which a rewrite is spread thin.
const AMPLE_ROOM: RangeInclusive<usize> = 64 << 10..=512 << 10;
/// A large state is rewritten after at most this many times its own size in edits.
const MOST_ROOM_PER_STATE: usize = 4;

/// What a rewritten manifest has after its state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Room {
    /// Zeros, for edits to be written over.
    ForEdits,
    /// Nothing, so that it is as small as it can be.
    None,
}

/// What the room in a new edit log depends on, in bytes.
pub(super) struct Demand {
    /// The record that it begins with.
    pub state: usize,
    /// The edits in the file that it replaces.
    pub edits: usize,
    /// The database's runs and blob files.
    pub files: u64,
}

impl Demand {
    /// It is never less than the state, so that writing the state costs no more than the edits that follow.
    pub fn room(&self) -> usize {
        let ample =
            ((self.files / FILE_BYTES_PER_ROOM) as usize).clamp(*AMPLE_ROOM.start(), *AMPLE_ROOM.end());
        let (least, most) = (LEAST_ROOM.max(self.state), ample.max(MOST_ROOM_PER_STATE * self.state));
        (2 * self.edits).clamp(least, most).next_multiple_of(BLOCK)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn room_doubles_with_use_up_to_what_the_database_warrants() {
        // In KiB.
        for (state, edits, files, room) in [
            (8, 0, 1 << 20, 32),
            (8, 32, 1 << 20, 64),
            (8, 256, 1 << 20, 512),
            (8, 512, 1 << 20, 512),
            (8, 64, 0, 64),
            (8, 256, 4096, 128),
            (800, 0, 1 << 30, 800),
            (800, 800, 1 << 30, 1600),
            (800, 3200, 1 << 30, 3200),
        ] {
            let demand = Demand { state: state << 10, edits: edits << 10, files: files << 10 };
            assert_eq!(demand.room(), room << 10, "{state} {edits} {files}");
        }
    }
}
