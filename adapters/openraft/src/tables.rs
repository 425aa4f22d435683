//! Where a group is stored.
//!
//! ```text
//! table   key                             value
//! log     index, big-endian               the entry
//! meta    the name of a `Record`          the record
//! rows    copy, big-endian ++ the key     the application's value
//! ```
//!
//! All three are in one database, where a crash leaves a prefix of the writes. That one fact orders votes
//! with appends, and keeps a purge from outliving the state that made its entries needless.

use crate::encoding::{decode_named, encode, invalid_data};
use ringwood::{Batch, Db, Seq, Snapshot, Table, Value};
use serde::{Serialize, de::DeserializeOwned};
use std::io;

/// The format version of the layout above and of the snapshot stream.
pub const FORMAT_VERSION: u32 = 1;

/// A row of the `meta` table.
#[derive(Clone, Copy)]
pub enum Record {
    FormatVersion,
    Vote,
    Committed,
    Purged,
    Applied,
    Membership,
    LiveCopy,
}

impl Record {
    fn key(self) -> &'static str {
        match self {
            Self::FormatVersion => "version",
            Self::Vote => "vote",
            Self::Committed => "committed",
            Self::Purged => "purged",
            Self::Applied => "applied",
            Self::Membership => "membership",
            Self::LiveCopy => "live copy",
        }
    }

    fn decode<T: DeserializeOwned>(
        self,
        meta: &Table,
        found: ringwood::Result<Option<Value>>,
    ) -> io::Result<Option<T>> {
        let Some(bytes) = found? else { return Ok(None) };
        decode_named(&bytes, format_args!("{:?} in {}", self.key(), meta.name())).map(Some)
    }
}

#[derive(Clone, Debug)]
pub struct Tables {
    pub db: Db,
    pub log: Table,
    pub rows: Table,
    meta: Table,
}

impl Tables {
    pub fn open(db: &Db, group: &str) -> io::Result<Self> {
        let table = |part| db.table(&format!("raft/{group}/{part}")).map_err(io::Error::from);
        // The format version comes first, so that no table is added to a group with another layout.
        let meta = table("meta")?;
        let version = Record::FormatVersion.decode(&meta, meta.get(Record::FormatVersion.key()))?;
        check_format_version(version.unwrap_or(FORMAT_VERSION), format_args!("group {group:?}"))?;
        let tables = Self { db: db.clone(), meta, log: table("log")?, rows: table("rows")? };
        if version.is_none() {
            db.write(tables.batch_of(Record::FormatVersion, &FORMAT_VERSION)?)?;
        }
        Ok(tables)
    }

    pub async fn read<T: DeserializeOwned>(&self, at: &Snapshot, record: Record) -> io::Result<Option<T>> {
        record.decode(&self.meta, at.get_async(&self.meta, record.key()).await)
    }

    pub fn read_blocking<T: DeserializeOwned>(&self, record: Record) -> io::Result<Option<T>> {
        record.decode(&self.meta, self.meta.get(record.key()))
    }

    pub fn set(
        &self,
        batch: &mut Batch,
        record: Record,
        value: &(impl Serialize + DeserializeOwned),
    ) -> io::Result<()> {
        batch.put(&self.meta, record.key(), encode(value)?);
        Ok(())
    }

    pub fn batch_of(&self, record: Record, value: &(impl Serialize + DeserializeOwned)) -> io::Result<Batch> {
        let mut batch = Batch::new();
        self.set(&mut batch, record, value)?;
        Ok(batch)
    }

    /// Returns once the batch can be read. It is durable no later than any write that follows it.
    pub async fn publish(&self, batch: Batch) -> io::Result<Seq> {
        self.db.write_deferred_async(batch).await.map_err(io::Error::from)
    }

    /// Returns once a published batch is durable.
    pub async fn durable(&self, seq: Seq) -> io::Result<()> {
        self.db.durable(seq).await.map(drop).map_err(io::Error::from)
    }

    /// Returns once the batch is durable, and with it every write before.
    pub async fn persist(&self, batch: Batch) -> io::Result<()> {
        self.db.write_async(batch).await.map(drop).map_err(io::Error::from)
    }
}

pub fn check_format_version(version: u32, what: impl std::fmt::Display) -> io::Result<()> {
    if version == FORMAT_VERSION {
        return Ok(());
    }
    Err(invalid_data(format!(
        "{what} has format version {version}, and this release knows only {FORMAT_VERSION}"
    )))
}
