//! The part types that have an encoding of their own.

#![allow(clippy::exhaustive_enums, reason = "the part types have no values")]

/// `fixed-long`: an `i64` in 8 big-endian bytes, with the sign bit inverted so that it sorts.
pub enum FixedLong {}

/// `fixed-long-le`: an `i64` in 8 little-endian bytes, which scatters consecutive numbers.
pub enum FixedLongLe {}

/// `var-long`: an `i64` that is not negative, in 1 to 9 bytes. Below 128 it takes one.
pub enum VarLong {}

/// `var-signed-long`: an `i64` in 1 to 10 bytes. From -64 to 63 it takes one.
pub enum VarSignedLong {}

/// `var-string`: text after its length in bytes. It sorts by length first.
pub enum VarString {}

/// `sized-blob`: bytes after their length. It sorts by length first.
pub enum SizedBlob {}

/// `terminated-string`: text that sorts by code point, and can be followed by other parts.
pub enum TerminatedString {}

/// `terminated-blob`: bytes with `ff` after each zero, and then `00 01`. They sort as they are.
pub enum TerminatedBlob {}

/// `string`: text to the end of the key. It sorts by code point.
pub enum Str {}

/// `blob`: bytes to the end of the key.
pub enum Blob {}

/// `timeuuid`: a version 1 [`Uuid`](super::Uuid), such as [`time_uuid`](super::time_uuid) makes. It sorts by time.
pub enum TimeUuid {}
