//! Commits, in the model's terms.

use super::Span;
use crate::plan::{Bounds, Bytes, EVERYTHING, TABLES};
use std::time::{Duration, SystemTime};

/// The list of tables is modelled as one more, with a row for each.
pub(crate) const CATALOG: usize = TABLES.len();

/// What a call would commit.
pub(crate) struct Proposal {
    pub edits: Vec<Edit>,
    pub kind: ProposalKind,
    /// When the call began.
    pub start: SystemTime,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ProposalKind {
    Batch,
    Deferred,
    Ingestion,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Edit {
    /// With its deadline.
    Put(usize, Bytes, Bytes, Option<Span>),
    /// Changes a row's value, and keeps its deadline.
    Replace(usize, Bytes, Bytes),
    Add(usize, Bytes, i64),
    Delete(usize, Bytes),
    DeleteRange(usize, Bounds),
}

/// A table's row in the list of tables has the length of its history for a value.
pub(crate) fn catalog_row(name: &str, history: Option<Duration>) -> (Bytes, Bytes) {
    (Bytes::of(name), Bytes::of(history.map_or(String::new(), |length| length.as_millis().to_string())))
}

pub(super) fn history_in(catalog_value: &[u8]) -> Option<Duration> {
    str::from_utf8(catalog_value).ok()?.parse().ok().map(Duration::from_millis)
}

impl Edit {
    pub fn define(table: usize, history: Option<Duration>) -> Self {
        let (name, value) = catalog_row(TABLES[table], history);
        Self::Put(CATALOG, name, value, None)
    }

    pub fn drop(table: usize) -> [Self; 2] {
        [Self::Delete(CATALOG, Bytes::of(TABLES[table])), Self::DeleteRange(table, EVERYTHING)]
    }

    pub fn table(&self) -> usize {
        let (Self::Put(table, ..)
        | Self::Replace(table, ..)
        | Self::Add(table, ..)
        | Self::Delete(table, _)
        | Self::DeleteRange(table, _)) = self;
        *table
    }
}
