use crate::{
    base::{Error, Result},
    format::{
        Damage, DatabaseId,
        document::{Document, LogOwner},
        frame::SegmentHeader,
        names::{LOG_OWNER, NEW_SEGMENT, Numbered},
    },
    io::{Activity, File, Lane, Location, Mode, Padding, SharedFile},
    memory::BLOCK,
};
use std::path::Path;

/// What the next segment should be.
#[derive(Clone, Copy)]
pub(crate) struct SegmentOrder {
    /// A recycled one may have another.
    pub size: usize,
    /// A new one is filled with zeros, so many at a time, or with `None` only allocated.
    pub zeroing_step: Option<usize>,
}

/// A segment that is ready for frames: every block is allocated, and its name is durable.
pub(crate) struct Segment {
    pub id: u64,
    pub size: u64,
    pub file: SharedFile,
}

/// A segment that is open for reading.
pub(super) struct OpenSegment {
    pub id: u64,
    pub size: u64,
    pub file: File,
}

/// The directory that holds a database's log.
#[derive(Clone)]
pub(crate) struct LogDir {
    pub location: Location,
    pub database: DatabaseId,
}

impl LogDir {
    /// The database that a log directory belongs to.
    pub async fn owner(lane: &Lane, dir: &Location) -> Result<Option<LogOwner>> {
        let path = dir.join(LOG_OWNER);
        lane.read_file(&path).await?.map(|bytes| LogOwner::decode(&bytes, path.path(), 0)).transpose()
    }

    pub fn foreign(dir: &Path) -> Error {
        Error::invalid(format!("{} holds the log of another database", dir.display()))
    }

    pub async fn claim(&self, lane: &Lane, owner: &LogOwner) -> Result<()> {
        lane.replace(&self.temp(), &self.location.join(LOG_OWNER), &owner.encode(), Padding::None)
            .await
            .map(drop)
    }

    fn temp(&self) -> Location {
        self.location.join(NEW_SEGMENT)
    }

    pub fn segment_path(&self, id: u64) -> Location {
        self.location.join(Numbered::Segment.name(id))
    }

    /// The ids of the segments present, ascending.
    pub async fn list(&self, lane: &Lane) -> Result<Vec<u64>> {
        let names = lane.list(&self.location).await?.ok_or_else(|| Error::missing(self.location.path()))?;
        Ok(Numbered::Segment.among(&names))
    }

    pub async fn create(&self, lane: &Lane, id: u64, order: SegmentOrder) -> Result<Segment> {
        let size = order.size as u64;
        let padding =
            order.zeroing_step.map_or(Padding::Allocated(size), |step| Padding::Written { len: size, step });
        let header = SegmentHeader { database: self.database, segment: id, size };
        lane.replace(&self.temp(), &self.segment_path(id), &header.encode(), padding).await?;
        self.ready(lane, id, size).await
    }

    /// Gives a flushed segment a new id, under which none of its old frames passes its checksum.
    pub async fn recycle(&self, lane: &Lane, old: u64, id: u64, size: u64) -> Result<Segment> {
        // The header changes first, so that no segment that may be read has another's header.
        let file = lane.open(&self.segment_path(old), Mode::WriteThrough).await?;
        lane.write_padded(
            &file,
            &SegmentHeader { database: self.database, segment: id, size }.encode(),
            0,
            BLOCK,
        )
        .await?;
        lane.rename(&self.segment_path(old), &self.segment_path(id)).await?;
        lane.note(Activity::SegmentRecycling);
        self.ready(lane, id, size).await
    }

    async fn ready(&self, lane: &Lane, id: u64, size: u64) -> Result<Segment> {
        let location = self.segment_path(id);
        let opened = lane.open(&location, Mode::WriteThrough).await?;
        let mut file = SharedFile::new(lane, location, Mode::WriteThrough, &opened);
        // Then a commit that has been admitted needs no descriptor, which the program may have run out of.
        file.hold();
        Ok(Segment { id, size, file })
    }

    /// Opens a segment to read it.
    pub(super) async fn open(&self, lane: &Lane, id: u64) -> Result<OpenSegment> {
        let file = lane.open(&self.segment_path(id), Mode::Read).await?;
        let header = SegmentHeader::decode(&lane.read(&file, 0..BLOCK as u64).await?.1, &file.path, 0)?;
        if header.database != self.database || header.segment != id {
            return Err(Error::corrupt(&file.path, 0, Damage::FOREIGN_SEGMENT.0));
        }
        if header.size != file.len || !header.is_sound() {
            return Err(Error::corrupt(&file.path, file.len, Damage::SEGMENT_LENGTH.0));
        }
        Ok(OpenSegment { id, size: header.size, file })
    }
}
