use super::{DataFile, Reader};
use crate::{
    base::Result,
    examine::survey::Survey,
    format::{Damage, envelope::Envelope, row::BlobRef},
};
use lru::LruCache;
use std::{num::NonZero, path::PathBuf};

/// A run's references into one file ascend, but those into different files alternate.
const FILES: NonZero<usize> = NonZero::new(64).expect("it is not zero");
const READ_AHEAD: u64 = 64 << 10;

/// Follows references into blob files.
pub(in crate::examine) struct Blobs<'a> {
    survey: &'a Survey,
    readers: LruCache<PathBuf, Reader<'a>>,
}

impl<'a> Blobs<'a> {
    pub fn new(survey: &'a Survey) -> Self {
        Self { survey, readers: LruCache::new(FILES) }
    }

    /// The value, if it is intact.
    pub fn read(&mut self, file: &DataFile, blob: BlobRef) -> Result<Option<Vec<u8>>> {
        let open = || Reader::open(self.survey, &file.path, READ_AHEAD);
        let reader = self.readers.try_get_or_insert_mut(file.path.clone(), open)?;
        let (place, end) = (file.header.place(blob.offset), blob.extent().end);
        if end > reader.len {
            return Ok(reader.accept(reader.len, Err(Damage::CUT_SHORT)));
        }
        let value = Envelope::value_of(reader.bytes(blob.extent())?, blob, place);
        Ok(reader.accept(blob.offset, value))
    }
}
