//! One module a command: its arguments, its help and what it does.

pub mod delete;
pub mod get;
pub mod key;
pub mod load;
pub mod put;
pub mod ring;
mod row;
pub mod scan;
pub mod simulate;
pub mod table;

/// How a command that met no error ended.
pub enum Answer {
    Yes,
    /// What was asked for is not so, such as a key that is absent.
    No,
}
