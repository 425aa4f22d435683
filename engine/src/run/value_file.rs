//! Blob files that the commit path writes, so that the log need only name a large value and a flush need not copy it.

use super::{
    appender::{Appender, Pace},
    blobs::{BlobFile, append_value},
    file::StoredFile,
    store::Store,
};
use crate::{
    base::{Result, Seq},
    format::{
        document::Document,
        envelope::{self, Compression, Content, Packer},
        manifest::BlobFileRecord,
        names::Numbered,
        row::{Kind, NamedValue, Row},
    },
    io::{Lane, Mode, SharedFile},
    memory::BLOCK,
    memtable::WriteOrder,
};
use std::{collections::BTreeMap, sync::Arc};

/// A buffer is this fraction longer than a full group, which then fits in one with its envelopes.
const SLACK_DIVISOR: usize = 32;

/// One shard's file for one generation. It grows by a group at a time, and what it has is never written again.
pub(crate) struct ValueFile {
    stored: StoredFile,
    file: SharedFile,
    len: u64,
    references: BTreeMap<WriteOrder, Reference>,
}

/// What a run holds in the place of a put.
struct Reference {
    kind: Kind,
    value: Box<[u8]>,
}

/// The values of one group, on their way into the file.
pub(crate) struct ValueBatch<'a> {
    file: &'a mut ValueFile,
    out: Appender,
    packer: &'a mut Packer,
}

/// The finished value files of a generation.
#[derive(Default)]
pub(crate) struct StoredValues {
    files: Vec<Arc<BlobFile>>,
    references: BTreeMap<WriteOrder, Reference>,
}

impl ValueFile {
    pub async fn create(store: &Arc<Store>, lane: &Lane) -> Result<Self> {
        let stored = StoredFile::create(store, Numbered::Blobs);
        let created = lane.open(&stored.location(), Mode::Create).await?;
        let file = SharedFile::closed(lane, stored.location(), Mode::WriteThrough, &created);
        Ok(Self { stored, file, len: 0, references: BTreeMap::new() })
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// Begins to add the large values of a group of `len` bytes. After any error, the file must be dropped.
    pub async fn begin<'a>(
        &'a mut self,
        lane: &Lane,
        packer: &'a mut Packer,
        len: usize,
    ) -> Result<ValueBatch<'a>> {
        let store = &self.stored.store;
        let longest = len.min(store.budget.group);
        let chunk = lane.buffer((longest + longest / SLACK_DIVISOR + BLOCK).next_multiple_of(BLOCK))?;
        let mut out = Appender::at(store, self.file.get(lane).await?, self.len, chunk, Pace::Commit);
        if self.len == 0 {
            out.append(lane, &self.stored.header().encode()).await?;
        }
        Ok(ValueBatch { file: self, out, packer })
    }
}

impl ValueBatch<'_> {
    /// Adds a put's value, and appends to `logged` the row that names it.
    pub async fn add(
        &mut self,
        lane: &Lane,
        put: Row<'_>,
        order: WriteOrder,
        logged: &mut Vec<u8>,
    ) -> Result<()> {
        let blob =
            append_value(&mut self.out, lane, &self.file.stored, self.packer, put.plain().value).await?;
        let mut buffer = Vec::new();
        let named = NamedValue { blob, origin: self.file.stored.origin };
        put.with_value(Kind::Blob, &named.encode(), &mut buffer).encode(logged);
        let stored = put.with_value(Kind::Blob, &blob.encode(), &mut buffer);
        self.file.references.insert(order, Reference { kind: stored.kind, value: stored.value.into() });
        Ok(())
    }

    /// Makes the values durable, and keeps the file for as long as the log has commit `last`.
    pub async fn finish(self, lane: &Lane, last: Seq) -> Result<()> {
        let Self { file, mut out, packer } = self;
        // The next group begins in another block, and an envelope fills the gap so that they can be read in a row.
        let start = out.offset();
        if !start.is_multiple_of(BLOCK as u64) {
            let body_start = start + envelope::HEADER as u64;
            let zeros = vec![0; ((body_start + 1).next_multiple_of(BLOCK as u64) - body_start) as usize];
            let (header, body) =
                packer.pack(&zeros, Content::Auxiliary, Compression::None, file.stored.place(start));
            out.append(lane, &header).await?;
            out.append(lane, body).await?;
        }
        let is_first = std::mem::replace(&mut file.len, out.write_rest(lane).await?) == 0;
        let store = &file.stored.store;
        if is_first {
            lane.sync_dir(&store.dir).await?;
        }
        store.logged_files.note(file.stored.id, last);
        Ok(())
    }
}

impl StoredValues {
    pub fn of(files: impl Iterator<Item = ValueFile>) -> Self {
        let mut values = Self::default();
        for ValueFile { stored, len, mut references, .. } in files {
            let blob_bytes = len - stored.header().encode().len() as u64;
            let record = BlobFileRecord { id: stored.id, origin: stored.origin, blob_bytes, size: len };
            values.files.push(Arc::new(BlobFile::new(stored, record)));
            values.references.append(&mut references);
        }
        values
    }

    /// A memtable's row, with a reference in the place of its value if that is in one of the files.
    #[inline]
    pub fn named<'a>(&'a self, row: Row<'a>, order: WriteOrder) -> Row<'a> {
        match row.has_large_value().then(|| self.references.get(&order)).flatten() {
            Some(Reference { kind, value }) => Row { kind: *kind, key: row.key, value },
            None => row,
        }
    }

    pub fn file(&self, id: u64) -> Option<Arc<BlobFile>> {
        self.files.iter().find(|file| file.record.id == id).cloned()
    }
}
