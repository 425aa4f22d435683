//! The bare device and scheduler, measured with no database in the way.

mod disk;
mod files;
mod fio;
mod pattern;
mod wake_ups;

pub use disk::{Disk, Measured};
pub use files::Files;
pub use fio::Fio;
pub use pattern::{Access, BLOCK, Pattern};
pub use wake_ups::wake_ups;
