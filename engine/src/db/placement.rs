//! Where a table's rows are on the ring.

use super::{Iter, Table, keyspace::Selection, reader::Reader};
use crate::{
    base::{KeyRange, Result},
    ring::{Token, VNODES_PER_SHARD},
    version::Vnode,
};
use std::ops::RangeBounds;

/// One vnode's share of a table, counting flushed rows only.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VnodeInfo {
    /// Where it begins: in a byte-ordered table a key, and in a hashed one a token's bytes and then a key.
    /// It may be cut short, and the first vnode's is empty.
    pub start: Vec<u8>,
    /// The shard that takes its writes.
    pub shard: usize,
    /// An estimate of the bytes of keys and values in it, before compression.
    pub bytes: u64,
    /// The bytes written to it lately: each flush halves this before adding its own.
    pub recent_bytes: u64,
}

impl VnodeInfo {
    /// How many vnodes the ring aims to have for each shard, unless they would be very small or very large.
    pub const PER_SHARD: usize = VNODES_PER_SHARD as usize;
}

/// One of the pieces that [`Table::split`] cuts a table into.
#[derive(Clone, Debug)]
pub struct TablePart {
    table: Table,
    selection: Selection,
}

impl TablePart {
    /// Its rows, in token order.
    pub fn iter(&self) -> Iter {
        self.rows_through(self.table.reader())
    }

    pub(super) fn table(&self) -> &Table {
        &self.table
    }

    pub(super) fn rows_through(&self, reader: Reader<'_>) -> Iter {
        reader.iter(Ok(self.selection.clone()))
    }
}

impl Table {
    /// A key's place on the ring.
    pub fn token(&self, key: impl AsRef<[u8]>) -> Result<Token> {
        Ok(self.keyspace().options.partitioner.token(self.keyspace().partition(key.as_ref())?))
    }

    /// The rows whose tokens are in a range, in token order.
    /// A range does not wrap round the ring: one that ends before it starts is empty.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// use ringwood::{Partitioner, TableOptions};
    ///
    /// let users = db.table_with("users", TableOptions::new().partitioner(Partitioner::Murmur3))?;
    /// users.put("123", "")?;
    /// let middle = Partitioner::Murmur3.parse_token("0")?;
    /// assert!(users.token("123")? < middle);
    /// assert_eq!(users.token_range(..middle).count(), 1);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn token_range(&self, tokens: impl RangeBounds<Token>) -> Iter {
        self.reader().iter(self.keyspace().select_tokens((tokens.start_bound(), tokens.end_bound())))
    }

    /// The vnodes that the table lies in, in order.
    pub fn vnodes(&self) -> Result<Vec<VnodeInfo>> {
        let prefix_len = self.keyspace().id.prefix().len();
        let info = |(shard, vnode): (usize, Vnode)| VnodeInfo {
            start: vnode.range.start[prefix_len..].into(),
            shard,
            bytes: vnode.logical_bytes(),
            recent_bytes: vnode.written,
        };
        Ok(self.own_vnodes()?.into_iter().map(info).collect())
    }

    /// Cuts the table into at most `parts` consecutive pieces of about equal size, for parallel scans.
    /// Together they cover every key, so there is always one. Sizes are judged by flushed rows, so a
    /// small table stays whole.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # let events = db.table("events")?;
    /// events.ingest((0..10_000u32).map(|id| (id.to_be_bytes(), [0; 100])))?;
    /// let (parts, snapshot) = (events.split(4)?, db.snapshot());
    /// let rows: usize = std::thread::scope(|threads| {
    ///     let scans: Vec<_> = parts.iter().map(|part| threads.spawn(|| snapshot.part(part).count())).collect();
    ///     scans.into_iter().map(|scan| scan.join().unwrap()).sum()
    /// });
    /// assert_eq!(rows, 10_000);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn split(&self, parts: usize) -> Result<Vec<TablePart>> {
        let vnodes: Vec<Vnode> = self.own_vnodes()?.into_iter().map(|(_, vnode)| vnode).collect();
        let whole = self.keyspace().all().range;
        let table = Vnode::new(whole, vnodes.into_iter().flat_map(|vnode| vnode.layers.to_vec()).collect());
        let part = |range: KeyRange| TablePart {
            table: self.clone(),
            selection: Selection { range, is_in_index: false },
        };
        Ok(table.even_ranges(parts as u64).into_iter().map(part).collect())
    }

    /// Each vnode cut down to this table, with its owner.
    fn own_vnodes(&self) -> Result<Vec<(usize, Vnode)>> {
        let (read_state, range) = (self.reader().read_state()?.0, self.keyspace().all().range);
        let (ring, vnodes) = (&read_state.version.ring, &read_state.version.vnodes);
        let own =
            |at: usize| Some((ring.owner(at), vnodes[at].piece(vnodes[at].range.intersection(&range)?)));
        Ok(ring.overlapping(&range).filter_map(own).collect())
    }
}
