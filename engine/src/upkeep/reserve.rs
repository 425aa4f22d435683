//! Disk space that is held back, so that deletes and the manifest can be written on a full disk.

use super::{Ledger, Upkeep};
use crate::{
    base::Result,
    format::{
        document::{Document, ReserveHeader},
        names::RESERVE,
    },
    io::{Activity, Lane, Mode},
};
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub(crate) struct Reserve {
    dir: PathBuf,
    size: u64,
}

impl Reserve {
    pub async fn find(lane: &Lane, dir: &Path) -> Result<Self> {
        let size = lane.try_open(dir.join(RESERVE), Mode::Read).await?.map_or(0, |file| file.len);
        Ok(Self { dir: dir.into(), size })
    }

    /// Where it is grown. What a crash leaves there holds space that nothing would give back.
    pub fn draft(&self) -> PathBuf {
        self.dir.join(RESERVE).with_extension("new")
    }

    pub fn exists(&self) -> bool {
        self.size > 0
    }

    /// Gives the space back to the filesystem, and says whether there was any.
    pub(super) async fn spend(&mut self, lane: &Lane) -> Result<bool> {
        if std::mem::take(&mut self.size) == 0 {
            return Ok(false);
        }
        lane.remove(&self.dir.join(RESERVE)).await?;
        lane.note(Activity::ReserveSpending);
        // Journalling filesystems hand freed blocks out only once the removal has committed.
        lane.sync_dir(&self.dir).await.map(|()| true)
    }

    async fn grow(&mut self, lane: &Lane, size: u64) -> Result<()> {
        if self.size < size {
            lane.replace((&self.draft(), &self.dir.join(RESERVE)), &ReserveHeader.encode(), size).await?;
            self.size = size;
        }
        Ok(())
    }
}

impl Upkeep {
    /// Makes each reserve as large as the database calls for, or else as large as the disk allows.
    pub(super) async fn restore_reserves(&self, ledger: &mut Ledger) -> Result<()> {
        self.commits.check_health()?;
        let segment = self.store.budget.smallest_segment as u64;
        let wanted = (ledger.tree.weight() / 512).clamp(8 * segment, 64 * segment).next_power_of_two();
        for reserve in ledger.reserves.iter_mut().filter(|reserve| reserve.size < wanted) {
            let free = self.note_outcome(self.lane().free_space(&reserve.dir).await)?;
            self.note_outcome(reserve.grow(self.lane(), wanted.min(free / segment * segment)).await)?;
        }
        Ok(())
    }
}
