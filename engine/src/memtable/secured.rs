use super::Generation;
use crate::base::{Result, Seq};

/// Memory is secured for this much charge at a time, so that few commits have to see to it.
const STEP: usize = 256 << 10;

/// How much of a generation's charge its memtables have the memory for.
///
/// Admission does not know which shards will get a batch's rows. So each memtable is given room for all
/// that is admitted and may not have been applied yet.
#[derive(Clone, Default)]
pub(crate) struct SecuredMemory {
    secured: usize,
    /// Charge that is known to be in the memtables.
    applied: usize,
    /// An earlier level, which counts as applied once its commit is visible.
    pending: Level,
}

/// A generation's charge up to and including one commit.
#[derive(Clone, Copy, Default)]
pub(crate) struct Level {
    pub last: Seq,
    pub charge: usize,
}

impl SecuredMemory {
    #[inline]
    pub fn charge(&self) -> usize {
        self.secured
    }

    /// Gets the memory for `more` charge beyond what is `admitted`.
    #[cold]
    pub fn secure(
        &mut self,
        generation: &Generation,
        admitted: Level,
        more: usize,
        visible: Seq,
    ) -> Result<()> {
        if admitted.last <= visible {
            self.pending = admitted;
        }
        if self.pending.last <= visible {
            self.applied = self.pending.charge;
            self.pending = admitted;
        }
        let wanted = admitted.charge + more + STEP;
        generation.memtables().try_for_each(|(_, memtable)| memtable.secure(wanted - self.applied))?;
        self.secured = wanted;
        Ok(())
    }
}
