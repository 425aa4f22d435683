/// A job that has written no block for this many rows pauses anyway.
pub(super) const ROWS_PER_YIELD: u64 = 128;
