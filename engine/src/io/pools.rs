use super::{FairPermits, OpenFiles, right_of_way::RightOfWay};
use crate::memory::{BufferPool, MemoryAccount};
use std::sync::Arc;

/// Each holds up to two descriptors and a buffer.
const MOST_FILE_CHANGES: usize = 24;

/// What the lanes of all a runtime's databases draw on.
pub(crate) struct Pools {
    pub memory: Arc<MemoryAccount>,
    pub buffers: Arc<BufferPool>,
    pub open_files: Arc<OpenFiles>,
    /// For replacing or renaming a file, or syncing a directory.
    pub(super) file_changes: Arc<FairPermits>,
    pub(super) right_of_way: RightOfWay,
}

impl Pools {
    pub fn new(spare_buffers: usize, open_files: usize) -> Arc<Self> {
        let memory = MemoryAccount::new();
        Arc::new(Self {
            buffers: BufferPool::new(spare_buffers, &memory),
            memory,
            open_files: OpenFiles::new(open_files),
            file_changes: FairPermits::new(MOST_FILE_CHANGES),
            right_of_way: RightOfWay::default(),
        })
    }
}
