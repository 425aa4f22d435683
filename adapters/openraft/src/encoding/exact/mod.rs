//! A form that keeps what MessagePack, CBOR and JSON lose: `Some` around an empty value, and each number's type.
//!
//! ```text
//! value:  UNIT │ NONE │ FALSE │ TRUE
//!         SOME value                      only around UNIT, NONE or SOME; any other value stands for its own `Some`
//!         U8 … F64, CHAR   little-endian bytes
//!         STR, BYTES       length: u32 LE, bytes
//!         SEQ value* END
//!         MAP (value value)* END          a struct too, with its fields' names
//! ```
//!
//! A unit variant is its name, and any other a map from its name to its content. The form calls itself
//! human-readable, as serde's buffer for tagged, untagged and flattened values always does: a `SocketAddr` that
//! was written in its compact form cannot be read through that buffer.

mod reader;
mod writer;

pub use reader::read;
pub use writer::write;

type Error = serde::de::value::Error;

/// Deeper values are refused before they can overflow the stack.
const MAX_DEPTH: usize = 512;

const UNIT: u8 = 0;
const NONE: u8 = 1;
const SOME: u8 = 2;
const FALSE: u8 = 3;
const TRUE: u8 = 4;
const U8: u8 = 5;
const U16: u8 = 6;
const U32: u8 = 7;
const U64: u8 = 8;
const U128: u8 = 9;
const I8: u8 = 10;
const I16: u8 = 11;
const I32: u8 = 12;
const I64: u8 = 13;
const I128: u8 = 14;
const F32: u8 = 15;
const F64: u8 = 16;
const CHAR: u8 = 17;
const STR: u8 = 18;
const BYTES: u8 = 19;
const SEQ: u8 = 20;
const MAP: u8 = 21;
const END: u8 = 22;
