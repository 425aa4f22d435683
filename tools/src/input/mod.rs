//! Reading rows from the files that people have.
//!
//! [`source`] turns a file into [`lines`], and [`delimited`], [`json_lines`] or [`key_lines`] turns those
//! into rows, as the [`layout`] directs. Readers change no byte of a cell unasked, and stop rather
//! than guess.

mod column;
mod delimited;
mod json_lines;
mod key_lines;
mod layout;
mod lines;
mod row;
mod source;

pub use self::layout::Layout;
pub use self::row::{Row, Rows, at_line};
pub use self::source::Source;
