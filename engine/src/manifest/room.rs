//! How much room for edits a new manifest is given.

/// Enough for four small edits, which is all that a brief opening makes.
const LEAST_ROOM: usize = 32 << 10;
/// Enough for 64 small edits, over which the cost of a rewrite is spread thin.
const AMPLE_ROOM: usize = 512 << 10;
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

/// The room to follow a state of `state_len` bytes, when the file that it replaces took `used` bytes of edits.
///
/// It is never less than the state, so that writing the state costs no more than the edits that fill the room.
pub(super) fn room_after(state_len: usize, used: usize) -> usize {
    let most = AMPLE_ROOM.max(MOST_ROOM_PER_STATE * state_len);
    (2 * used).clamp(LEAST_ROOM.max(state_len), most)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn room_doubles_with_use_and_follows_a_large_state() {
        const KIB: usize = 1 << 10;
        for (state_len, used, room) in [
            (8, 0, 32),
            (8, 32, 64),
            (8, 256, 512),
            (8, 512, 512),
            (800, 0, 800),
            (800, 800, 1600),
            (800, 3200, 3200),
        ] {
            assert_eq!(room_after(state_len * KIB, used * KIB), room * KIB, "{state_len} {used}");
        }
    }
}
