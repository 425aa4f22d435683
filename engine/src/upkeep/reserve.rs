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
    /// Refuses a manifest that the reserve is too small to replace and cannot grow to, unless that is spent.
    pub(super) async fn cover_manifest(&self, ledger: &mut Ledger, size: u64) -> Result<()> {
        let needed = size + 4 * self.store.budget.smallest_segment as u64;
        let is_short = |ledger: &Ledger| (1..needed).contains(&ledger.reserves[0].size);
        let before = std::mem::replace(&mut ledger.manifest_size, size);
        if size > before && is_short(ledger) {
            let restored = self.restore_reserves(ledger).await;
            if restored.is_err() || is_short(ledger) {
                ledger.manifest_size = before;
                return self.note_outcome(restored.and(Err(self.disk_full())));
            }
        }
        Ok(())
    }

    /// Makes each reserve as large as the database calls for, or else as large as the disk allows.
    pub(super) async fn restore_reserves(&self, ledger: &mut Ledger) -> Result<()> {
        self.commits.check_health()?;
        let segment = self.store.budget.smallest_segment as u64;
        // The manifest is replaced whole, so a delete can need room for a second one.
        let manifests = ledger.manifest_size / segment * 2 * segment;
        let wanted =
            ((ledger.tree.weight() / 512).clamp(8 * segment, 64 * segment) + manifests).next_power_of_two();
        for reserve in ledger.reserves.iter_mut().filter(|reserve| reserve.size < wanted) {
            let free = self.note_outcome(self.lane().free_space(&reserve.dir).await)?;
            self.note_outcome(reserve.grow(self.lane(), wanted.min(free / segment * segment)).await)?;
        }
        Ok(())
    }
}
