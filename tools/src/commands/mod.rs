//! One module a command: its arguments, its help and what it does.

pub mod checkpoint;
pub mod compact;
pub mod completions;
pub mod delete;
pub mod dump;
pub mod get;
pub mod history;
pub mod inspect;
pub mod key;
pub mod load;
pub mod put;
pub mod restore;
pub mod ring;
mod row;
pub mod salvage;
pub mod scan;
pub mod simulate;
pub mod stats;
pub mod table;
pub mod verify;

/// How a command that met no error ended.
pub enum Answer {
    Yes,
    /// What was asked for is not so, such as a key that is absent.
    No,
}

impl Answer {
    fn yes_if(is_so: bool) -> Self {
        if is_so { Self::Yes } else { Self::No }
    }
}
