//! The Raft log and the vote.

use crate::{
    encoding::{decode_named, encode, invalid_data},
    tables::{Record, Tables},
};
use openraft::{
    LogState, RaftLogReader, RaftTypeConfig,
    entry::RaftEntry,
    storage::{IOFlushed, RaftLogStorage},
    type_config::{
        TypeConfigExt,
        alias::{LogIdOf, VoteOf},
    },
};
use ringwood::{Batch, KeyBounds, Value};
use std::{
    io,
    marker::PhantomData,
    ops::{
        Bound::{Excluded, Unbounded},
        RangeBounds,
    },
};

/// Replication reads entries until it has this many bytes, and a long append is cut at the same size.
const PAYLOAD_BYTES: usize = 1 << 20;

/// One group's [`RaftLogStorage`], from [`open`](crate::open).
#[derive(Debug)]
pub struct LogStore<C> {
    reader: LogReader<C>,
}

/// Reads a [`LogStore`].
#[derive(Clone, Debug)]
pub struct LogReader<C> {
    tables: Tables,
    config: PhantomData<C>,
}

impl<C> LogStore<C> {
    pub(crate) fn new(tables: Tables) -> Self {
        Self { reader: LogReader { tables, config: PhantomData } }
    }

    fn tables(&self) -> &Tables {
        &self.reader.tables
    }
}

impl<C: RaftTypeConfig> RaftLogStorage<C> for LogStore<C> {
    type LogReader = LogReader<C>;

    async fn get_log_state(&mut self) -> io::Result<LogState<C>> {
        let (tables, now) = (self.tables(), self.tables().db.snapshot());
        let last_purged_log_id = tables.read(&now, Record::Purged).await?;
        let last_log_id = match now.iter(&tables.log).stream_back().next().await.transpose()? {
            Some((_, bytes)) => Some(self.reader.decode(&bytes)?.log_id()),
            None => Option::clone(&last_purged_log_id),
        };
        Ok(LogState { last_purged_log_id, last_log_id })
    }

    async fn get_log_reader(&mut self) -> LogReader<C> {
        self.reader.clone()
    }

    async fn save_vote(&mut self, vote: &VoteOf<C>) -> io::Result<()> {
        self.tables().persist(self.tables().batch_of(Record::Vote, vote)?).await
    }

    /// It is only a hint, as openraft allows where `apply` is durable, and a sync here would stall the whole node.
    /// The `apply` that follows makes it durable before any client is answered.
    async fn save_committed(&mut self, committed: Option<LogIdOf<C>>) -> io::Result<()> {
        self.tables().publish(self.tables().batch_of(Record::Committed, &committed)?).await.map(drop)
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogIdOf<C>>> {
        Ok(self.tables().read(&self.tables().db.snapshot(), Record::Committed).await?.flatten())
    }

    async fn append<I>(&mut self, entries: I, callback: IOFlushed<C>) -> io::Result<()>
    where
        I: IntoIterator<Item = C::Entry> + Send,
        I::IntoIter: Send,
    {
        let (tables, mut batch) = (self.tables(), Batch::new());
        for entry in entries {
            if batch.size() >= PAYLOAD_BYTES {
                tables.publish(std::mem::take(&mut batch)).await?;
            }
            batch.put(&tables.log, entry.index().to_be_bytes(), encode(&entry)?);
        }
        let durable = tables.db.durable(tables.publish(batch).await?);
        // Callbacks may run out of order, which is harmless: each vouches for all appends before it.
        drop(C::spawn(async move {
            callback.io_completed(durable.await.map(drop).map_err(io::Error::from));
        }));
        Ok(())
    }

    async fn truncate_after(&mut self, last_log_id: Option<LogIdOf<C>>) -> io::Result<()> {
        let start = last_log_id.map_or(Unbounded, |id| Excluded(id.index().to_be_bytes()));
        let mut batch = Batch::new();
        batch.delete_range(&self.tables().log, (start, Unbounded));
        self.tables().persist(batch).await
    }

    async fn purge(&mut self, log_id: LogIdOf<C>) -> io::Result<()> {
        let mut batch = self.tables().batch_of(Record::Purged, &log_id)?;
        batch.delete_range(&self.tables().log, ..=log_id.index().to_be_bytes());
        self.tables().persist(batch).await
    }
}

impl<C: RaftTypeConfig> LogReader<C> {
    fn decode(&self, bytes: &Value) -> io::Result<C::Entry> {
        decode_named(bytes, format_args!("an entry of {}", self.tables.log.name()))
    }

    /// The entries in a range at one instant, up to the first that brings their size to `most_bytes`.
    async fn read(&self, range: impl KeyBounds, most_bytes: usize) -> io::Result<Vec<C::Entry>> {
        let (mut entries, mut size) = (Vec::<C::Entry>::new(), 0);
        let mut rows = self.tables.log.range(range).stream();
        while size < most_bytes
            && let Some((_, bytes)) = rows.next().await.transpose()?
        {
            let entry = self.decode(&bytes)?;
            if let Some(due) = entries.last().map(|last| last.index() + 1)
                && due != entry.index()
            {
                return Err(invalid_data(format!("{} has no entry {due}", self.tables.log.name())));
            }
            entries.push(entry);
            size += bytes.len();
        }
        Ok(entries)
    }
}

impl<C: RaftTypeConfig> RaftLogReader<C> for LogReader<C> {
    async fn try_get_log_entries<R: RangeBounds<u64>>(&mut self, range: R) -> io::Result<Vec<C::Entry>> {
        let [start, end] = [range.start_bound(), range.end_bound()].map(|at| at.map(|at| at.to_be_bytes()));
        self.read((start, end), usize::MAX).await
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<C::Entry>> {
        self.read(start.to_be_bytes()..end.to_be_bytes(), PAYLOAD_BYTES).await
    }

    async fn read_vote(&mut self) -> io::Result<Option<VoteOf<C>>> {
        self.tables.read(&self.tables.db.snapshot(), Record::Vote).await
    }
}
