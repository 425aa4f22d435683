//! The bare device and scheduler, measured with no database in the way.

mod disk;
mod files;
mod fio;
mod pattern;
mod rounds;

pub use disk::{Disk, Measured};
pub use files::Files;
pub use fio::Fio;
pub use pattern::{Access, BLOCK, Pattern};
pub use rounds::{Waiting, bare_commits, wake_ups};
