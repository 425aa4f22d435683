//! A table's keys as people write them: by its key types if it has them, and otherwise as bytes.

mod parts;
mod selection;
mod spelling;

pub use self::selection::Selection;
pub use self::spelling::KeySpelling;
