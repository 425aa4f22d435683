//! Disk space that is held back, so that deletes and the manifest can be written on a full disk.

use super::{Ledger, Upkeep};
use crate::{
    base::Result,
    format::{
        document::{Document, ReserveHeader},
        names::RESERVE,
    },
    io::{Activity, Lane, Location, Mode},
    version::Version,
};

/// Flushes and merges may use a reserve that has been spent, but for this many of its eight segments' worth.
const SEGMENTS_FOR_DELETES: u64 = 5;

#[derive(Clone)]
pub(crate) struct Reserve {
    dir: Location,
    size: u64,
}

impl Reserve {
    pub async fn find(lane: &Lane, dir: &Location) -> Result<Self> {
        let size = lane.try_open(&dir.join(RESERVE), Mode::Read).await?.map_or(0, |file| file.len);
        Ok(Self { dir: dir.clone(), size })
    }

    /// Where it is grown. What a crash leaves there holds space that nothing would give back.
    pub fn temp(&self) -> Location {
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
            lane.replace(&self.temp(), &self.dir.join(RESERVE), &ReserveHeader.encode(), size).await?;
            self.size = size;
        }
        Ok(())
    }
}

impl Upkeep {
    /// Refuses a tree, with a manifest of `size` bytes, that would leave deletes without room.
    pub(super) async fn keep_room_for_deletes(
        &self,
        ledger: &mut Ledger,
        version: &Version,
        size: u64,
    ) -> Result<()> {
        let needed = size + SEGMENTS_FOR_DELETES * self.store.budget.smallest_segment as u64;
        let before = std::mem::replace(&mut ledger.manifest_size, size);
        let has_room = async {
            if !ledger.reserves[0].exists() {
                // What a spent reserve has left is free for all, and the tree's new files are in it already.
                let free = self.lane().free_space(&self.store.dir).await?;
                return Ok(free >= needed + size || version.file_bytes() <= ledger.version.file_bytes());
            }
            if size > before && ledger.reserves[0].size < needed {
                self.restore_reserves(ledger).await?;
            }
            Ok(size <= before || ledger.reserves[0].size >= needed)
        };
        let checked =
            has_room.await.and_then(|has_room| if has_room { Ok(()) } else { Err(self.disk_full()) });
        self.note_outcome(checked).inspect_err(|_| ledger.manifest_size = before)
    }

    /// Makes each reserve as large as the database calls for, or else as large as the disk allows.
    pub(super) async fn restore_reserves(&self, ledger: &mut Ledger) -> Result<()> {
        self.commits.check_health()?;
        let segment = self.store.budget.smallest_segment as u64;
        // The manifest is replaced whole, so a delete can need room for a second one.
        let manifests = ledger.manifest_size / segment * 2 * segment;
        let wanted = ((ledger.version.logical_bytes() / 512).clamp(8 * segment, 64 * segment) + manifests)
            .next_power_of_two();
        for reserve in ledger.reserves.iter_mut().filter(|reserve| reserve.size < wanted) {
            let free = self.note_outcome(self.lane().free_space(&reserve.dir).await)?;
            self.note_outcome(reserve.grow(self.lane(), wanted.min(free / segment * segment)).await)?;
        }
        Ok(())
    }
}
