//! Sizes past which a call is refused, before anything is logged.

/// The longest key, in bytes. Keys may be empty.
pub const MAX_KEY: usize = 64 << 10;
/// The longest value, in bytes. Values may be empty.
pub const MAX_VALUE: usize = 256 << 20;
/// The most bytes of keys and values in one batch.
pub const MAX_BATCH: usize = 1 << 30;
/// The most operations in one batch.
pub const MAX_BATCH_OPERATIONS: usize = 1 << 25;
/// The most tables in one database.
pub const MAX_TABLES: usize = 100_000;
/// The longest table name, in bytes.
pub const MAX_TABLE_NAME: usize = 255;
/// The most shards.
pub const MAX_SHARDS: usize = 256;
/// The smallest memory budget, in bytes.
pub const MIN_MEMORY: usize = 16 << 20;
/// The most writes that a log has in flight.
pub const MAX_LOG_WRITES: usize = 4;
