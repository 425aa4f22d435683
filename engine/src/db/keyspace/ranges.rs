//! How a range of a table's keys becomes a range of stored keys.

use super::{Keyspace, joined};
use crate::{
    base::{Error, Key, KeyRange, Result, after, successor},
    ring::Token,
};
use std::ops::Bound;

pub(in crate::db) type Bounds<'a> = (Bound<&'a [u8]>, Bound<&'a [u8]>);

/// Stored keys to scan.
#[derive(Clone, Debug)]
pub(in crate::db) struct Selection {
    pub range: KeyRange,
    /// The range is in the ordered index, so values have to be looked up.
    pub is_in_index: bool,
}

impl Keyspace {
    /// The table's rows, in token order.
    pub fn all(&self) -> Selection {
        Selection { range: KeyRange::of_prefix(&self.prefix), is_in_index: false }
    }

    /// The rows in a range of keys, in key order. Only `..` settles for token order: a caller who gives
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

    /// The keys of a range that [`ranges_to_erase`](Self::ranges_to_erase) gave for the table's own rows.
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
pub(in crate::db) fn with_prefix<T>(prefix: &[u8], select: impl FnOnce(Bounds<'_>) -> T) -> T {
    select((Bound::Included(prefix), successor(prefix).as_deref().map_or(Bound::Unbounded, Bound::Excluded)))
}
