//! What every layer shares: errors, sequence numbers, keys and limits.

mod error;
mod fences;
mod key;
pub mod limits;
mod mapped;
mod process;
mod seq;
mod serial;
#[cfg_attr(all(test, loom), path = "model/mod.rs")]
pub(crate) mod sync;
mod time;
mod value;

pub use error::{Error, ErrorKind, Result};
pub(crate) use fences::{Fences, rank};
pub(crate) use key::{
    Direction, Key, KeyRange, TERMINATOR, TableId, after, common_prefix, escaped, head, key_hash, separator,
    successor,
};
pub(crate) use mapped::Mapped;
pub(crate) use process::ProcessId;
pub use seq::Seq;
pub use serial::Serial;
pub(crate) use serial::Timed;
pub(crate) use time::{AsOf, Timestamp};
pub use value::Value;
