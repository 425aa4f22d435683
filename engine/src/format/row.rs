//! One operation in the log, or one key's entry in a run.
//!
//! ```text
//! kinds 0 to 7: | key length: varint | value length << 3 | kind: varint | key | value |
//! later kinds:  | key length: varint | (kind - 7) << 3 | 3: varint | value length: varint | key | value |
//! ```
//!
//! A commit row never has a value, so kind 3 with a length is free to stand for the later kinds.

use super::{Damage, Origin, Place, field};
use crate::base::{KeyRange, Seq, Timestamp, limits::MAX_BATCH};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Values of this many bytes or more go to blob files.
pub(crate) const LARGE_VALUE: usize = 2048;
/// The length of a deadline.
pub(crate) const DEADLINE: usize = 8;

/// The codes that fit beside a value's length.
const SHORT_CODE_BITS: u32 = 3;
const LAST_SHORT_CODE: usize = (1 << SHORT_CODE_BITS) - 1;
/// With a length that is not zero, this short code means that the kind is a later one.
const ESCAPE: usize = Kind::Commit as usize;

/// To add a kind, give it the next code here and in [`ALL`](Self::ALL). [`Row::check_stored`] and
/// [`Row::check_logged`] then have to say where it may be, and any other `match` that the compiler finds. Gets, scans,
/// flushes and compactions take the newest row of a key to be the whole answer. A release that cannot read it takes it for
/// damage, so the manifest must name it as a required feature before one is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Kind {
    Put = 0,
    Delete = 1,
    /// In the log: deletes from the key up to the value.
    RangeDelete = 2,
    /// In the log: ends a batch.
    Commit = 3,
    /// The value is a [`BlobRef`].
    Blob = 4,
    /// In a run: the value is rows, newest first, each keyed by the first [`Seq`] that reads it.
    SnapshotRows = 5,
    /// A put whose value follows a deadline.
    Expiring = 6,
    /// A [`BlobRef`] follows a deadline.
    ExpiringBlob = 7,
}

impl Kind {
    /// Every kind, in the order of their codes.
    pub const ALL: &[Self] = &[
        Self::Put,
        Self::Delete,
        Self::RangeDelete,
        Self::Commit,
        Self::Blob,
        Self::SnapshotRows,
        Self::Expiring,
        Self::ExpiringBlob,
    ];

    #[inline]
    pub fn expires(self) -> bool {
        matches!(self, Self::Expiring | Self::ExpiringBlob)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Row<'a> {
    pub kind: Kind,
    pub key: &'a [u8],
    pub value: &'a [u8],
}

impl<'a> Row<'a> {
    pub const COMMIT: Row<'static> = Row { kind: Kind::Commit, key: &[], value: &[] };
    /// The most that the lengths and the kind take.
    pub const MAX_HEADER: usize = 9;

    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        Self::encode_parts(self.kind, [&[], self.key], [&[], self.value], out);
    }

    /// Encodes a row whose key and value are each in two pieces.
    #[inline]
    pub fn encode_parts(kind: Kind, key: [&[u8]; 2], value: [&[u8]; 2], out: &mut Vec<u8>) {
        let (key_len, value_len) = (key[0].len() + key[1].len(), value[0].len() + value[1].len());
        // Each row leaves room for a commit row, so that a batch of one row is allocated once.
        out.reserve(if kind == Kind::Commit { 2 } else { Self::MAX_HEADER + 2 + key_len + value_len });
        put_varint(key_len as u64, out);
        ValueHeader { code: kind as usize, len: value_len }.put(out);
        out.extend_from_slice(key[0]);
        out.extend_from_slice(key[1]);
        if !value[0].is_empty() {
            out.extend_from_slice(value[0]);
        }
        out.extend_from_slice(value[1]);
    }

    /// Takes one row off the front of `bytes`.
    #[inline(always)]
    pub fn take(bytes: &mut &'a [u8]) -> Result<Self, Damage> {
        let key_len = take_varint(bytes)?;
        let ValueHeader { code, len: value_len } = ValueHeader::take(bytes)?;
        let kind = *Kind::ALL.get(code).ok_or(Damage("a row is of an unknown kind"))?;
        let key = bytes.split_off(..key_len).ok_or(Damage::MALFORMED)?;
        let value = bytes.split_off(..value_len).ok_or(Damage::MALFORMED)?;
        Ok(Self { kind, key, value })
    }

    /// The row at `offset` in bytes that this process encoded or has already checked.
    #[inline(always)]
    pub fn at(bytes: &'a [u8], offset: usize) -> Self {
        Self::take(&mut &bytes[offset..]).expect("rows are checked when they are read from disk")
    }

    /// Checks that a row read from a run can be used without further checks.
    #[inline]
    pub fn check_stored(&self) -> Result<(), Damage> {
        if self.kind == Kind::Put { Ok(()) } else { self.check_value() }
    }

    fn check_value(&self) -> Result<(), Damage> {
        match self.kind {
            Kind::Put | Kind::Delete => Ok(()),
            Kind::Blob => {
                postcard::from_bytes::<BlobRef>(self.value).map(drop).map_err(|_| Damage::MALFORMED)
            }
            Kind::SnapshotRows => {
                let mut rest = self.value;
                while !rest.is_empty() {
                    let nested = Row::take(&mut rest)?;
                    if nested.key.len() != size_of::<Seq>() || nested.kind == Kind::SnapshotRows {
                        return Err(Damage::MALFORMED);
                    }
                    nested.check_stored()?;
                }
                Ok(())
            }
            Kind::Expiring | Kind::ExpiringBlob if self.value.len() < DEADLINE => Err(Damage::MALFORMED),
            Kind::Expiring | Kind::ExpiringBlob => self.plain().check_stored(),
            Kind::RangeDelete | Kind::Commit => Err(Damage::MALFORMED),
        }
    }

    /// Checks that a row read from the log can be used without further checks.
    fn check_logged(&self) -> Result<(), Damage> {
        let is_sound_write =
            || !self.key.is_empty() && self.key < KeyRange::END && self.check_stored().is_ok();
        let is_sound = match self.kind {
            Kind::Put | Kind::Delete | Kind::Expiring => is_sound_write(),
            Kind::Blob | Kind::ExpiringBlob => is_sound_write() && self.named_value().is_some(),
            Kind::RangeDelete => self.key < self.value,
            Kind::Commit => true,
            Kind::SnapshotRows => false,
        };
        if is_sound { Ok(()) } else { Err(Damage::MALFORMED) }
    }

    /// What a reader at `seq` sees of a row in a run.
    #[inline]
    pub fn as_of(self, seq: Seq) -> Option<Self> {
        if self.kind == Kind::SnapshotRows { self.snapshot_row_at(seq) } else { Some(self) }
    }

    #[cold]
    fn snapshot_row_at(self, seq: Seq) -> Option<Self> {
        let nested = rows_in(self.value).find(|nested| *nested.key <= seq.to_bytes()[..])?;
        Some(Self { key: self.key, ..nested })
    }

    /// The rows that a row of a run holds for snapshots, or else the row itself.
    pub fn snapshot_rows(self) -> impl Iterator<Item = Self> {
        let is_nested = self.kind == Kind::SnapshotRows;
        rows_in(if is_nested { self.value } else { &[] }).chain((!is_nested).then_some(self))
    }

    /// When the row expires, if it does.
    #[inline]
    pub fn deadline(&self) -> Option<Timestamp> {
        self.kind.expires().then(|| Timestamp::from_bytes(field(self.value, 0)))
    }

    /// The row without any deadline.
    #[inline]
    pub fn plain(self) -> Self {
        match self.kind {
            Kind::Expiring => Self { kind: Kind::Put, value: &self.value[DEADLINE..], ..self },
            Kind::ExpiringBlob => Self { kind: Kind::Blob, value: &self.value[DEADLINE..], ..self },
            _ => self,
        }
    }

    /// Whether it hides older rows and shows nothing itself. The clock is read only if it matters.
    #[inline]
    pub fn is_dead(&self, now: impl FnOnce() -> Timestamp) -> bool {
        self.kind == Kind::Delete || self.deadline().is_some_and(|deadline| deadline <= now())
    }

    /// Whether it is a put whose value belongs in a blob file.
    #[inline]
    pub fn has_large_value(&self) -> bool {
        self.value.len() >= LARGE_VALUE
            && self.plain().kind == Kind::Put
            && self.plain().value.len() >= LARGE_VALUE
    }

    /// Where the value is, if that is in a blob file.
    #[inline]
    pub fn blob(&self) -> Option<BlobRef> {
        matches!(self.kind, Kind::Blob | Kind::ExpiringBlob).then(|| {
            postcard::from_bytes(self.plain().value).expect("rows are checked when they are read from disk")
        })
    }

    /// As [`blob`](Self::blob), for a row of the log.
    pub fn named_value(&self) -> Option<NamedValue> {
        let is_blob = matches!(self.kind, Kind::Blob | Kind::ExpiringBlob);
        is_blob.then(|| postcard::from_bytes(self.plain().value).ok())?
    }

    /// The row with its value, but not its deadline, replaced by a put's value or a blob's reference.
    pub fn with_value<'b>(self, kind: Kind, value: &[u8], buffer: &'b mut Vec<u8>) -> Row<'b>
    where
        'a: 'b,
    {
        let kind = match (self.kind.expires(), kind) {
            (false, _) => kind,
            (true, Kind::Blob) => Kind::ExpiringBlob,
            (true, _) => Kind::Expiring,
        };
        let deadline = if self.kind.expires() { &self.value[..DEADLINE] } else { &[] };
        *buffer = [deadline, value].concat();
        Row { kind, key: self.key, value: buffer }
    }

    /// The length of the value that the caller stored, wherever it is kept.
    pub fn value_len(&self) -> usize {
        self.blob().map_or(self.plain().value.len(), |blob| blob.plain_len as usize)
    }
}

/// The rows in bytes that this process encoded or has already checked.
pub(crate) fn rows_in(mut bytes: &[u8]) -> impl Iterator<Item = Row<'_>> {
    std::iter::from_fn(move || Row::take(&mut bytes).ok())
}

/// Checks that a group from the log is whole batches of sound rows, and gives `visit` the kind of each row.
pub(crate) fn check_group(mut group: &[u8], mut visit: impl FnMut(Kind)) -> Result<(), Damage> {
    let mut last = Kind::Commit;
    while !group.is_empty() {
        let row = Row::take(&mut group)?;
        row.check_logged()?;
        visit(row.kind);
        last = row.kind;
    }
    if last == Kind::Commit { Ok(()) } else { Err(Damage::MALFORMED) }
}

/// Checks a group from the log, and counts its commits.
pub(crate) fn count_commits(group: &[u8]) -> Result<u64, Damage> {
    let (mut commits, mut has_blobs) = (0, false);
    check_group(group, |kind| {
        commits += u64::from(kind == Kind::Commit);
        has_blobs |= matches!(kind, Kind::Blob | Kind::ExpiringBlob);
    })?;
    let named_bytes = || named_values(group).iter().map(|named| named.blob.plain_len as usize).sum::<usize>();
    // This bounds what a forged group can allocate.
    if has_blobs && named_bytes() > 2 * MAX_BATCH { Err(Damage::MALFORMED) } else { Ok(commits) }
}

/// Those of a group that has been checked.
pub(crate) fn named_values(group: &[u8]) -> Vec<NamedValue> {
    rows_in(group).filter_map(|row| row.named_value()).collect()
}

/// A group that has been checked, with the next of `values` in the place of each reference.
pub(crate) fn inline_values(group: Vec<u8>, values: Vec<Vec<u8>>) -> Vec<u8> {
    if values.is_empty() {
        return group;
    }
    let mut inlined = Vec::with_capacity(group.len() + values.iter().map(Vec::len).sum::<usize>());
    let (mut values, mut buffer) = (values.into_iter(), Vec::new());
    for row in rows_in(&group) {
        match row.blob().and_then(|_| values.next()) {
            Some(value) => row.with_value(Kind::Put, &value, &mut buffer).encode(&mut inlined),
            None => row.encode(&mut inlined),
        }
    }
    inlined
}

/// The code of a row's kind, and the length of its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ValueHeader {
    pub code: usize,
    pub len: usize,
}

impl ValueHeader {
    #[inline(always)]
    pub fn put(self, out: &mut Vec<u8>) {
        if self.code <= LAST_SHORT_CODE {
            put_varint((self.len << SHORT_CODE_BITS | self.code) as u64, out);
        } else {
            put_varint(((self.code - LAST_SHORT_CODE) << SHORT_CODE_BITS | ESCAPE) as u64, out);
            put_varint(self.len as u64, out);
        }
    }

    #[inline(always)]
    pub fn take(bytes: &mut &[u8]) -> Result<Self, Damage> {
        let word = take_varint(bytes)?;
        let (code, len) = (word & LAST_SHORT_CODE, word >> SHORT_CODE_BITS);
        if code != ESCAPE {
            return Ok(Self { code, len });
        }
        let (header, rest) = Self::after_escape(len, bytes)?;
        *bytes = rest;
        Ok(header)
    }

    /// Out of line, so that every other row pays one comparison for it.
    #[cold]
    #[inline(never)]
    fn after_escape(number: usize, mut bytes: &[u8]) -> Result<(Self, &[u8]), Damage> {
        let header = match number {
            0 => Self { code: Kind::Commit as usize, len: 0 },
            _ => Self { code: LAST_SHORT_CODE + number, len: take_varint(&mut bytes)? },
        };
        Ok((header, bytes))
    }
}

/// Where a large value is: an envelope in a blob file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct BlobRef {
    pub file: u64,
    pub offset: u64,
    pub len: u32,
    pub plain_len: u32,
}

/// How the log refers to a value. No manifest names its file, so this has the origin that salts its checksum.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct NamedValue {
    pub blob: BlobRef,
    pub origin: Origin,
}

impl NamedValue {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("integers serialize")
    }

    pub fn place(&self) -> Place {
        Place { origin: self.origin, file: self.blob.file, offset: self.blob.offset }
    }
}

impl BlobRef {
    pub fn extent(&self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.len.into())
    }

    pub fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("integers serialize")
    }
}

#[inline]
fn put_varint(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
fn take_varint(bytes: &mut &[u8]) -> Result<usize, Damage> {
    let mut number = 0;
    for shift in [0, 7, 14, 21, 28] {
        let byte = *bytes.split_off_first().ok_or(Damage::MALFORMED)?;
        number |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err(Damage::MALFORMED)
}
