//! Serde values as CBOR (RFC 8949). `minicbor` reads and writes the items, and this maps serde's model to them.
//!
//! The ready-made serde formats lose data without an error: they read `Some(None)` as `None` and skip the fields
//! that a type no longer has. So the mapping is JSON's, with these differences:
//!
//! | serde | CBOR |
//! |---|---|
//! | the whole value | follows [`MAGIC`] |
//! | `None`, `()`, a unit struct | null |
//! | `Some(x)` | `x`, after the tag `SOME` if `x` begins with null or with that tag |
//! | bytes, map keys, floats, 128-bit integers | CBOR's own forms for them |
//!
//! Both halves call themselves human-readable, as serde does by default. The buffer through which it reads tagged,
//! untagged and flattened types always says so, and an address or UUID in any other form could not be read there.

mod model;
mod read;
mod write;

pub(super) use model::MAGIC;
pub(super) use read::from_slice;
pub(super) use write::{Doubts, to_vec};
