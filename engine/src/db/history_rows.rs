//! The rows of a history, after its own table's prefix. Numbers are big-endian.
//!
//! ```text
//! key                                 value                        expires
//! (nothing)                           the last entry               never
//! 0 | time | seq                      the entry before             at the commit's deadline
//! 1 | escaped position | 0 1 | seq    time | 1 and the old value   at the commit's deadline
//!
//! entry: | seq: u64 | time: u64 | deadline: u64 |
//! ```

use crate::{
    base::{Error, ErrorKind, Key, KeyRange, Result, Seq, TERMINATOR, TableId, Timestamp, Value, escaped},
    format::row::Row,
};

const TIMELINE: u8 = 0;
const UNDO: u8 = 1;

/// One commit to the table. None of the three is less than in the commit before.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub seq: Seq,
    pub time: Timestamp,
    pub deadline: Timestamp,
}

/// What one commit replaced.
pub(super) struct Undo {
    pub time: Timestamp,
    pub before: Option<Value>,
}

pub(super) struct Layout {
    prefix: Key,
}

fn malformed() -> Error {
    Error::new(ErrorKind::Corrupt, "a row of a table's history is malformed")
}

/// The commit that a row of the timeline or an undo row is of.
pub(super) fn seq_of(key: &[u8]) -> Result<Seq> {
    key.last_chunk().copied().map(Seq::from_bytes).ok_or_else(malformed)
}

/// The commit that any row of a history is of.
pub(crate) fn commit_of(row: Row<'_>) -> Result<Seq> {
    if row.kind.expires() { seq_of(row.key) } else { Entry::decode(row.value).map(|entry| entry.seq) }
}

impl Entry {
    pub fn encode(&self) -> Vec<u8> {
        [self.seq.to_bytes(), self.time.to_bytes(), self.deadline.to_bytes()].concat()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let (&[seq, time, deadline], []) = bytes.as_chunks() else { return Err(malformed()) };
        Ok(Self {
            seq: Seq::from_bytes(seq),
            time: Timestamp::from_bytes(time),
            deadline: Timestamp::from_bytes(deadline),
        })
    }
}

impl Undo {
    /// With a blank for the time.
    pub fn encode(before: Option<&[u8]>) -> Vec<u8> {
        [&[0; 8][..], &[before.is_some().into()], before.unwrap_or_default()].concat()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let Some((&time, [is_present, value @ ..])) = bytes.split_first_chunk() else {
            return Err(malformed());
        };
        Ok(Self { time: Timestamp::from_bytes(time), before: (*is_present == 1).then(|| value.into()) })
    }
}

impl Layout {
    pub fn new(id: TableId) -> Self {
        Self { prefix: id.prefix() }
    }

    fn key(&self, parts: &[&[u8]]) -> Key {
        self.prefix.iter().chain(parts.iter().copied().flatten()).copied().collect()
    }

    pub fn last_entry(&self) -> &[u8] {
        &self.prefix
    }

    pub fn timeline_key(&self, time: Timestamp, seq: Seq) -> Key {
        self.key(&[&[TIMELINE], &time.to_bytes(), &seq.to_bytes()])
    }

    pub fn timeline(&self) -> KeyRange {
        KeyRange::of_prefix(&self.key(&[&[TIMELINE]]))
    }

    /// Sorts as the position does, and before all of its undo rows.
    fn escaped(&self, position: &[u8]) -> Key {
        let mut key = self.key(&[&[UNDO]]);
        key.extend(escaped(position));
        key
    }

    /// The undo rows of a position from commit `first` on. The range starts with that commit's key.
    pub fn undo_from(&self, position: &[u8], first: Seq) -> KeyRange {
        let mut lead = self.escaped(position);
        lead.extend(TERMINATOR);
        let mut range = KeyRange::of_prefix(&lead);
        range.start.extend(first.to_bytes());
        range
    }

    pub fn undo_within(&self, positions: &KeyRange) -> KeyRange {
        KeyRange { start: self.escaped(&positions.start), end: self.escaped(&positions.end) }
    }

    pub fn position_of(&self, undo_key: &[u8]) -> Result<Key> {
        let start = self.prefix.len() + size_of_val(&UNDO);
        let end = undo_key.len().saturating_sub(TERMINATOR.len() + size_of::<Seq>());
        let mut escaped = undo_key.get(start..end).ok_or_else(malformed)?.iter();
        let mut position = Key::new();
        while let Some(&byte) = escaped.next() {
            position.push(byte);
            if byte == 0 {
                escaped.next();
            }
        }
        Ok(position)
    }
}
