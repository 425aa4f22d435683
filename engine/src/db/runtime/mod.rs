//! What many databases share: the public face of a runtime.

mod handle;
mod limits;
mod options;
mod shared;
mod stats;

pub use handle::Runtime;
pub(super) use limits::{check_memory, most_shards_for};
pub use options::RuntimeOptions;
pub(crate) use shared::SharedRuntimes;
pub(super) use shared::process_runtimes;
pub use stats::{MemoryStats, RuntimeStats};
