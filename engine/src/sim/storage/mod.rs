//! Disks under a filesystem that promises only what POSIX does.
//!
//! A file's contents are safe once it is synced, and its name once its directory is. At a power cut
//! every other sector is kept or lost, and so is every other change of name. A rename is atomic.

mod contents;
mod damage;
mod device;
mod faults;
mod filesystem;
mod handle;
mod names;

pub use device::Latency;
pub use faults::used_len;
pub(super) use faults::{interrupt, suffer};
pub(super) use filesystem::Storage;
pub(super) use handle::kind_of;
