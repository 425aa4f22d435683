//! How a table's keys become stored keys: `table prefix ++ token ++ key`.
//! An ordered index is a second table that holds `index prefix ++ key` with an empty value.

use super::{TableOptions, history_table::HistoryTable};
use crate::{
    base::{Error, ErrorKind, Key, KeyRange, Result, Seq, TableId, Timestamp, after, successor},
    commit::EncodedBatch,
    format::row::Kind,
    io::Lane,
    key::KeyLayout,
    ring::Token,
};
use arc_swap::{ArcSwap, Guard};
use std::{
    ops::Bound,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

/// Later than any commit.
const NOT_DROPPED: u64 = u64::MAX;

pub(super) type Bounds<'a> = (Bound<&'a [u8]>, Bound<&'a [u8]>);

/// Stored keys to scan.
#[derive(Clone, Debug)]
pub(super) struct Selection {
    pub range: KeyRange,
    /// The range is in the ordered index, so values have to be looked up.
    pub is_in_index: bool,
}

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
    pub history: Option<HistoryTable>,
    prefix: Key,
    index_prefix: Option<Key>,
    /// The commit that drops the table.
    pub dropped_at: Arc<AtomicU64>,
}

impl Keyspace {
    pub fn new(id: TableId, name: &str, options: TableOptions) -> Self {
        let row_lifetime = options.history.unwrap_or_default();
        Self::with_row_lifetime(id, name, options, row_lifetime)
    }

    /// `row_lifetime` is the length that the table's history had at first.
    pub fn with_row_lifetime(id: TableId, name: &str, options: TableOptions, row_lifetime: Duration) -> Self {
        Self {
            id,
            name: name.into(),
            current_options: ArcSwap::from_pointee(options.clone()),
            has_ttl: options.ttl.is_some().into(),
            history: options.history_id(id).map(|id| HistoryTable::new(id, row_lifetime)),
            prefix: id.prefix(),
            index_prefix: options.index_id(id).map(TableId::prefix),
            options,
            dropped_at: Arc::new(NOT_DROPPED.into()),
        }
    }

    pub fn history(&self) -> Result<&HistoryTable> {
        let none = || Error::invalid(format!("table {:?} keeps no history", self.name));
        self.history.as_ref().ok_or_else(none)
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
        if let Some(prefix) = &self.index_prefix {
            push(prefix, false);
        }
        Ok(())
    }
}

/// Ranges of keys.
impl Keyspace {
    /// The table's rows, in token order.
    pub fn all(&self) -> Selection {
        Selection { range: KeyRange::of_prefix(&self.prefix), is_in_index: false }
    }

    /// The rows in a range of keys, in key order. Only `..` accepts token order: a caller who gives
    /// a bound, even the empty key, expects the rows to start from it.
    pub fn select(&self, bounds: Bounds<'_>) -> Result<Selection> {
        match (self.select_directly(bounds), &self.index_prefix) {
            (Some(range), _) => Ok(Selection { range, is_in_index: false }),
            (None, Some(prefix)) => Ok(Selection { range: under(prefix, bounds), is_in_index: true }),
            (None, None) if bounds == (Bound::Unbounded, Bound::Unbounded) => Ok(self.all()),
            (None, None) => Err(self.unordered()),
        }
    }

    /// As [`select`](Self::select), but through the index whenever there is one.
    pub fn select_in_order(&self, bounds: Bounds<'_>) -> Result<Selection> {
        let in_index = |prefix: &Key| Ok(Selection { range: under(prefix, bounds), is_in_index: true });
        self.index_prefix.as_ref().map_or_else(|| self.select(bounds), in_index)
    }

    /// The stored key at which a cursor seeks `key`.
    pub fn seek_key(&self, key: &[u8]) -> Result<Key> {
        let prefix = if self.options.is_hashed() { self.index_prefix.as_ref() } else { Some(&self.prefix) };
        Ok(joined(prefix.ok_or_else(|| self.unordered())?, key))
    }

    fn unordered(&self) -> Error {
        let (name, partitioner) = (&self.name, self.options.partitioner);
        let message = format!(
            "table {name:?} is in {partitioner} token order, so a key range that spans partitions needs the ordered_index option"
        );
        Error::invalid(message)
    }

    /// The stored range of a key range, if its rows are together and in key order.
    fn select_directly(&self, bounds: Bounds<'_>) -> Option<KeyRange> {
        let range = under(&self.prefix, bounds);
        if !self.options.is_hashed() || range.is_empty() {
            return Some(range);
        }
        let (Bound::Included(start) | Bound::Excluded(start)) = bounds.0 else { return None };
        let first = joined(&self.prefix, self.partition(start).ok()?);
        let is_wide = self.partitioning().is_some();
        let partition =
            if is_wide { KeyRange::of_prefix(&first) } else { KeyRange { end: after(&first), start: first } };
        let lead = self.lead(start).ok().filter(|_| partition.covers(&range))?;
        Some(under(&lead, bounds))
    }

    pub fn ranges_to_delete(&self, bounds: Bounds<'_>) -> Result<Vec<KeyRange>> {
        let rows = if is_everything(bounds) { Some(self.all().range) } else { self.select_directly(bounds) };
        let rows = rows.ok_or_else(|| {
            let message =
                format!("table {:?} is hashed, so delete_range must stay within one partition", self.name);
            Error::invalid(message)
        })?;
        Ok([rows].into_iter().chain(self.index_prefix.iter().map(|prefix| under(prefix, bounds))).collect())
    }

    /// The keys of a range that [`ranges_to_delete`](Self::ranges_to_delete) gave for the table's own rows.
    pub fn deleted_bounds<'a>(&self, start: &'a [u8], end: &'a [u8]) -> Bounds<'a> {
        let lead = start.get(..self.lead_len(false));
        let end = lead.and_then(|lead| end.strip_prefix(lead));
        (Bound::Included(self.own_key(start)), end.map_or(Bound::Unbounded, Bound::Excluded))
    }

    /// The rows whose tokens are in a range, in token order.
    pub fn select_tokens(&self, (start, end): (Bound<&Token>, Bound<&Token>)) -> Result<Selection> {
        let mut range = self.all().range;
        for (bound, is_start) in [(start, true), (end, false)] {
            let (Bound::Included(token) | Bound::Excluded(token)) = bound else { continue };
            if token.partitioner() != self.options.partitioner {
                let message = format!("a {} token is not one of table {:?}", token.partitioner(), self.name);
                return Err(Error::invalid(message));
            }
            let first = joined(&self.prefix, token.key().unwrap_or(&token.prefix()));
            let past = if self.options.is_hashed() { KeyRange::of_prefix(&first).end } else { after(&first) };
            let cut = if matches!(bound, Bound::Included(_)) == is_start { first } else { past };
            if is_start { range.start = cut } else { range.end = cut }
        }
        Ok(Selection { range, is_in_index: false })
    }
}

fn is_everything(bounds: Bounds<'_>) -> bool {
    matches!(bounds, (Bound::Unbounded | Bound::Included([]), Bound::Unbounded))
}

/// The stored keys that are `lead` followed by a key within `bounds`.
fn under(lead: &[u8], (start, end): Bounds<'_>) -> KeyRange {
    KeyRange {
        start: match start {
            Bound::Included(key) => joined(lead, key),
            Bound::Excluded(key) => after(&joined(lead, key)),
            Bound::Unbounded => Key::from_slice(lead),
        },
        end: match end {
            Bound::Included(key) => after(&joined(lead, key)),
            Bound::Excluded(key) => joined(lead, key),
            Bound::Unbounded => KeyRange::of_prefix(lead).end,
        },
    }
}

/// The keys that begin with `prefix`, for `select` to use.
pub(super) fn with_prefix<T>(prefix: &[u8], select: impl FnOnce(Bounds<'_>) -> T) -> T {
    select((Bound::Included(prefix), successor(prefix).as_deref().map_or(Bound::Unbounded, Bound::Excluded)))
}

fn joined(lead: &[u8], key: &[u8]) -> Key {
    let mut joined = Key::from_slice(lead);
    joined.extend_from_slice(key);
    joined
}
