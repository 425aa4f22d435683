//! Serde values as CBOR (RFC 8949). `minicbor` reads and writes the items, and this maps serde's model to them.
//!
//! The ready-made serde formats lose data without an error: they read `Some(None)` as `None` and skip the fields
//! that a type no longer has. So the mapping is JSON's, with these differences:
//!
//! | serde | CBOR |
//! |---|---|
//! | the whole value | follows [`MAGIC`] |
//! | `None`, `()`, a unit struct | null |
//! | `Some(x)` | `x`, after the tag [`SOME`] if `x` begins with null or with that tag |
//! | bytes, map keys, floats, 128-bit integers | CBOR's own forms for them |
//!
//! Both halves call themselves human-readable, as serde does by default. The buffer through which it reads tagged,
//! untagged and flattened types always says so, and an address or UUID in any other form could not be read there.

mod read;
mod write;

pub(super) use read::from_slice;
pub(super) use write::{Doubts, to_vec};

use minicbor::data::Tag;
use serde::de::{Error as _, value::Error};

type Result<T> = std::result::Result<T, Error>;

/// The tag for self-described CBOR. It keeps bytes in another encoding from passing for a value.
pub(super) const MAGIC: &[u8] = &[0xd9, 0xd9, 0xf7];

/// The tag for the second of a type's alternatives.
const SOME: Tag = Tag::new(122);

/// How many collections, structs, variants and options may enclose each other. Each level takes stack.
const MAX_DEPTH: usize = 256;

#[derive(Clone, Copy, Default)]
struct Depth(usize);

impl Depth {
    #[inline]
    fn deeper(self) -> Result<Self> {
        if self.0 == MAX_DEPTH {
            return Err(Error::custom(format_args!("it is nested more than {MAX_DEPTH} levels deep")));
        }
        Ok(Self(self.0 + 1))
    }
}
