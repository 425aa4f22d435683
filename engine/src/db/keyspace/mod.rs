//! How a table's keys become stored keys: `table prefix ++ token ++ key`.
//! An ordered index is a second table that holds `index prefix ++ key` with an empty value.

mod ranges;

pub(super) use ranges::{Bounds, Selection, with_prefix};

use super::{TableOptions, history::History};
use crate::{
    base::{Error, ErrorKind, Key, Result, Seq, TableId, Timestamp},
    commit::EncodedBatch,
    format::row::Kind,
    io::Lane,
    key::KeyLayout,
};
use arc_swap::{ArcSwap, Guard};
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

/// What is done to one key.
#[derive(Clone, Copy)]
pub(super) enum Write<'a> {
    Put(&'a [u8], Option<Timestamp>),
    Delete,
}

pub(super) struct Keyspace {
    pub id: TableId,
    pub name: Arc<str>,
    /// As they were at opening. The times and the value encoding may have changed since.
    pub options: TableOptions,
    current_options: ArcSwap<TableOptions>,
    has_ttl: AtomicBool,
    pub history: Option<History>,
    prefix: Key,
    index_prefix: Option<Key>,
    /// The commit that drops the table.
    pub dropped_at: Arc<AtomicU64>,
}

impl Keyspace {
    pub fn new(id: TableId, name: &str, options: TableOptions) -> Self {
        let stamped = options.history.unwrap_or_default();
        Self::with_stamp(id, name, options, stamped)
    }

    /// `stamped` is the length that the table's history had at first.
    pub fn with_stamp(id: TableId, name: &str, options: TableOptions, stamped: Duration) -> Self {
        Self {
            id,
            name: name.into(),
            current_options: ArcSwap::from_pointee(options.clone()),
            has_ttl: options.ttl.is_some().into(),
            history: options.history_id(id).map(|id| History::new(id, stamped)),
            prefix: id.prefix(),
            index_prefix: options.index_id(id).map(TableId::prefix),
            options,
            dropped_at: Arc::new(u64::MAX.into()),
        }
    }

    pub fn current_options(&self) -> Guard<Arc<TableOptions>> {
        self.current_options.load()
    }

    pub fn set_options(&self, options: TableOptions) {
        self.has_ttl.store(options.ttl.is_some(), Relaxed);
        self.current_options.store(Arc::new(options));
    }

    /// When a row that is put now expires, unless it is given a time of its own.
    #[inline]
    pub fn default_deadline(&self, clock: &Lane) -> Option<Timestamp> {
        let ttl = if self.has_ttl.load(Relaxed) { self.current_options().ttl } else { None };
        ttl.map(|ttl| clock.timeline().deadline_after(ttl))
    }

    #[inline]
    pub fn check_exists(&self, seq: Seq) -> Result<()> {
        if u64::from(seq) < self.dropped_at.load(Relaxed) {
            return Ok(());
        }
        Err(Error::new(ErrorKind::TableDropped, format!("table {:?} has been dropped", self.name)))
    }

    /// The layout and number of the parts that are hashed, if that is not all of the key.
    fn partitioning(&self) -> Option<(&KeyLayout, usize)> {
        let layout = self.options.key_layout.as_ref()?;
        Some((layout, self.options.partition_parts.filter(|&parts| parts < layout.part_count())?))
    }

    /// The part of a key that is hashed.
    #[inline]
    pub fn partition<'a>(&self, key: &'a [u8]) -> Result<&'a [u8]> {
        self.partitioning().map_or(Ok(key), |(layout, parts)| Ok(&key[..layout.prefix_len(key, parts)?]))
    }

    /// What goes in front of a key.
    #[inline]
    fn lead(&self, key: &[u8]) -> Result<Key> {
        let mut lead = Key::from_slice(&self.prefix);
        if self.options.is_hashed() {
            lead.extend_from_slice(&self.options.partitioner.prefix(self.partition(key)?));
        }
        Ok(lead)
    }

    #[inline]
    pub fn stored_key(&self, key: &[u8]) -> Result<Key> {
        let mut stored = self.lead(key)?;
        stored.extend_from_slice(key);
        Ok(stored)
    }

    /// How many bytes come before the caller's key in the stored keys of a selection.
    pub fn lead_len(&self, is_in_index: bool) -> usize {
        let in_index = self.index_prefix.as_ref().filter(|_| is_in_index).map(|prefix| prefix.len());
        in_index.unwrap_or(self.prefix.len() + self.options.partitioner.prefix_len())
    }

    /// The caller's key in one of the table's own stored keys.
    pub fn own_key<'a>(&self, stored: &'a [u8]) -> &'a [u8] {
        stored.get(self.lead_len(false)..).unwrap_or_default()
    }

    /// Where a key is among those of [`select_in_order`](Self::select_in_order).
    pub fn position(&self, key: &[u8]) -> Result<Key> {
        self.index_prefix.as_ref().map_or_else(|| self.stored_key(key), |prefix| Ok(joined(prefix, key)))
    }

    #[inline]
    pub fn write(&self, encoded: &mut EncodedBatch, key: &[u8], write: Write<'_>) -> Result<()> {
        if self.history.is_some() && matches!(write, Write::Put(_, Some(_))) {
            let message = format!("table {:?} keeps its history, so its rows cannot expire", self.name);
            return Err(Error::invalid(message));
        }
        if let Some(layout) = &self.options.key_layout {
            layout.check(key)?;
        }
        let mut push = |lead: &[u8], has_value: bool| match write {
            Write::Put(value, deadline) => {
                encoded.put([lead, key], if has_value { value } else { &[] }, deadline)
            }
            Write::Delete => encoded.push(Kind::Delete, [lead, key], &[]),
        };
        if !self.options.is_hashed() {
            push(&self.prefix, true);
            return Ok(());
        }
        push(&self.lead(key)?, true);
        self.index_prefix.iter().for_each(|prefix| push(prefix, false));
        Ok(())
    }
}

fn joined(lead: &[u8], key: &[u8]) -> Key {
    let mut joined = Key::from_slice(lead);
    joined.extend_from_slice(key);
    joined
}
