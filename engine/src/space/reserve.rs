use crate::{
    base::Result,
    format::{
        document::{Document, ReserveHeader},
        names::RESERVE,
    },
    io::{Activity, Lane, Location, Mode, Padding},
};

/// A file that holds disk space back, so that deletes and the manifest can be written on a full disk.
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

    pub(super) fn size(&self) -> u64 {
        self.size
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

    /// Grows it to `wanted`, or else to as many whole `steps` as the disk has room for.
    pub(super) async fn grow(&mut self, lane: &Lane, wanted: u64, step: u64) -> Result<()> {
        if self.size >= wanted {
            return Ok(());
        }
        let size = wanted.min(lane.free_space(&self.dir).await? / step * step);
        if self.size < size {
            lane.replace(
                &self.temp(),
                &self.dir.join(RESERVE),
                &ReserveHeader.encode(),
                Padding::Allocated(size),
            )
            .await?;
            self.size = size;
        }
        Ok(())
    }
}
