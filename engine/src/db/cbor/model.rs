//! What reading and writing agree on.

use minicbor::data::Tag;
use serde::de::{Error as _, value::Error};

pub(super) type Result<T> = std::result::Result<T, Error>;

/// The tag for self-described CBOR. It keeps bytes in another encoding from passing for a value.
pub const MAGIC: &[u8] = &[0xd9, 0xd9, 0xf7];

/// The tag for the second of a type's alternatives.
pub(super) const SOME: Tag = Tag::new(122);

/// How many collections, structs, variants and options may enclose each other. Each level takes stack.
const MAX_DEPTH: usize = 256;

#[derive(Clone, Copy, Default)]
pub(super) struct Depth(usize);

impl Depth {
    #[inline]
    pub fn deeper(self) -> Result<Self> {
        if self.0 == MAX_DEPTH {
            return Err(Error::custom(format_args!("it is nested more than {MAX_DEPTH} levels deep")));
        }
        Ok(Self(self.0 + 1))
    }
}
