//! Typed keys: tuples of values, encoded as bytes that sort part by part.
//!
//! A [`Key`] type is a tuple of part types, and its values are plain Rust values.
//! A [`TypedTable`](crate::TypedTable) encodes and decodes them for you.
//!
//! ```
//! use std::ops::RangeBounds;
//! use ringwood::key::{Desc, Key, TimeUuid, VarString, time_uuid};
//!
//! // Each user's posts, newest first.
//! type Post = (VarString, Desc<TimeUuid>);
//!
//! let (first, second) = (time_uuid(), time_uuid());
//! let older = Post::encode(("ada", first))?;
//! let newer = Post::encode(("ada", second))?;
//! assert!(newer < older);
//! assert_eq!(Post::decode(&newer)?, ("ada".to_owned(), second));
//!
//! let since_second = Post::range(("ada",), second..)?;
//! assert!(since_second.contains(&newer) && !since_second.contains(&older));
//! # Ok::<(), ringwood::Error>(())
//! ```
//!
//! | Part type | Spelling | Value | Bytes | Ranges |
//! |---|---|---|---|---|
//! | [`FixedLong`] | `fixed-long` | `i64` | 8 | yes |
//! | [`FixedLongLe`] | `fixed-long-le` | `i64` | 8 | no |
//! | [`VarLong`] | `var-long` | `i64`, not negative | 1 to 9 | yes |
//! | [`VarSignedLong`] | `var-signed-long` | `i64` | 1 to 10 | yes |
//! | [`VarString`] | `var-string` | `String` | length, then UTF-8 | no |
//! | [`SizedBlob`] | `sized-blob` | `Vec<u8>` | length, then bytes | no |
//! | [`TerminatedString`] | `terminated-string` | `String` | UTF-8, then two more | yes |
//! | [`TerminatedBlob`] | `terminated-blob` | `Vec<u8>` | bytes, one more for each zero, then two | yes |
//! | [`Str`] | `string` | `String` | the rest of the key | yes |
//! | [`Blob`] | `blob` | `Vec<u8>` | the rest of the key | yes |
//! | [`Uuid`] | `uuid` | `Uuid` | 16 | yes |
//! | [`TimeUuid`] | `timeuuid` | `Uuid`, version 1 | 16 | yes, by time |
//!
//! A key is its parts with nothing between them; [`Desc`] reverses a part's order. All but
//! `timeuuid` and the terminated types have the bytes of AtlasDB's value types. [`KeyLayout`] does
//! the same work for types that are known only at run time.

mod codec;
mod layout;
mod part;
mod range;
mod source;
mod stream;
mod tuple;
mod types;
mod uuids;
mod value;
mod varint;

pub use layout::KeyLayout;
pub use part::{Delimited, Desc, Ordered, Part};
pub use range::{ByteBounds, PartRange, prefix_end};
pub(crate) use tuple::prefix_bounds;
pub use tuple::{AsKey, Key, Prefix};
pub use types::{
    Blob, FixedLong, FixedLongLe, SizedBlob, Str, TerminatedBlob, TerminatedString, TimeUuid, VarLong,
    VarSignedLong, VarString,
};
pub use uuid::Uuid;
pub use uuids::{min_time_uuid, random_uuid, time_uuid};
pub use value::AsValue;
