//! Snapshots, and their form on the wire. Each of these is one frame:
//!
//! ```text
//! format version │ snapshot meta │ rows │ rows │ … │ no rows, which marks the end
//! ```

use crate::{
    encoding::{encode, encode_plainly},
    frames::FrameWriter,
    rows::View,
    staging::Staged,
    tables::FORMAT_VERSION,
};
use futures_util::{Stream, TryStreamExt, stream};
use openraft::{
    RaftTypeConfig, Snapshot,
    type_config::alias::{SnapshotMetaOf, SnapshotOf},
};
use ringwood::Value;
use serde_bytes::{ByteBuf, Bytes};
use std::{io, ops::Bound};

/// A page ends with the row that brings it to this size.
const PAGE_BYTES: usize = 256 << 10;
/// What a row is taken to cost beyond its bytes, so that a page of tiny rows is small too.
const ROW_OVERHEAD: usize = 64;

/// A frame of rows, as it is read.
pub(crate) type ReceivedPage = Vec<(ByteBuf, ByteBuf)>;

/// A snapshot's rows, which stay in the database: building one copies nothing.
///
/// A network sends [`into_chunks`](Self::into_chunks), and gives the bytes to
/// [`State::receive`](crate::State::receive) on the other side.
#[derive(Debug)]
pub struct SnapshotData<C: RaftTypeConfig> {
    pub(crate) meta: SnapshotMetaOf<C>,
    pub(crate) view: View,
    /// Set if the snapshot was received.
    pub(crate) staged: Option<Staged>,
}

impl<C: RaftTypeConfig> SnapshotData<C> {
    /// The snapshot as bytes, about 256 KiB at a time, with its metadata and checksums. It ends after an error.
    pub fn into_chunks(self) -> impl Stream<Item = io::Result<Vec<u8>>> {
        let chunks = Chunks::<C> {
            head: Some(self.meta),
            pages: Pages::new(self.view),
            frames: FrameWriter::default(),
        };
        stream::try_unfold(Some(chunks), |chunks| async move {
            match chunks {
                Some(chunks) => chunks.read().await.map(Some),
                None => Ok(None),
            }
        })
    }

    pub(crate) fn into_snapshot(self) -> SnapshotOf<C, Self> {
        Snapshot { meta: self.meta.clone(), snapshot: self }
    }
}

struct Chunks<C: RaftTypeConfig> {
    head: Option<SnapshotMetaOf<C>>,
    pages: Pages,
    frames: FrameWriter,
}

impl<C: RaftTypeConfig> Chunks<C> {
    /// The next chunk, and the rest unless that was the last.
    async fn read(mut self) -> io::Result<(Vec<u8>, Option<Self>)> {
        if let Some(meta) = self.head.take() {
            let head = [self.frames.frame(&encode(&FORMAT_VERSION)?)?, self.frames.frame(&encode(&meta)?)?];
            return Ok((head.concat(), Some(self)));
        }
        let page = self.pages.read().await?;
        let rows: Vec<_> = page.iter().map(|(key, value)| (Bytes::new(key), Bytes::new(value))).collect();
        Ok((self.frames.frame(&encode_plainly(&rows)?)?, (!page.is_empty()).then_some(self)))
    }
}

/// Reads a view a page at a time. No iterator stays open, so a slow transfer holds no memtable.
#[derive(Debug)]
pub(crate) struct Pages {
    view: View,
    start: Bound<Value>,
}

impl Pages {
    pub fn new(view: View) -> Self {
        Self { view, start: Bound::Unbounded }
    }

    /// The next page, which is empty at the end.
    pub async fn read(&mut self) -> io::Result<Vec<(Value, Value)>> {
        let (mut page, mut size) = (Vec::new(), 0);
        let mut rows = self.view.range((self.start.clone(), Bound::Unbounded));
        while size < PAGE_BYTES
            && let Some((key, value)) = rows.try_next().await?
        {
            size += key.len() + value.len() + ROW_OVERHEAD;
            page.push((key, value));
        }
        if let Some((last, _)) = page.last() {
            self.start = Bound::Excluded(last.clone());
        }
        Ok(page)
    }
}
