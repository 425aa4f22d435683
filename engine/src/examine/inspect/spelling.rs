//! Stored rows, keys and values as printable ASCII.

use crate::{
    base::{KeyRange, Seq, TableId, Timestamp},
    format::row::{Kind, Row},
};

/// Of a longer value, only this many bytes are shown.
const SHOWN: usize = 100;

pub(super) fn row(row: Row<'_>) -> String {
    match row.kind {
        Kind::RangeDelete => format!("delete the range {}", range(&KeyRange::new(row.key, row.value))),
        Kind::SnapshotRows => {
            let since =
                |nested: Row<'_>| nested.key.first_chunk().copied().map(Seq::from_bytes).unwrap_or_default();
            let each =
                row.snapshot_rows().map(|nested| format!("{} from commit {}", change(nested), since(nested)));
            format!("{}: {}", key(row.key), each.collect::<Vec<_>>().join("; "))
        }
        _ => format!("{}: {}", key(row.key), change(row)),
    }
}

fn change(row: Row<'_>) -> String {
    let until = |deadline: Timestamp| {
        format!(" until Unix time {:.6}", deadline.since(Timestamp::default()).as_secs_f64())
    };
    let what = match row.blob() {
        _ if row.kind == Kind::Delete => "deleted".into(),
        Some(blob) => format!("{} bytes in blob file {} at {}", blob.plain_len, blob.file, blob.offset),
        None => value(row.plain().value),
    };
    what + &row.deadline().map(until).unwrap_or_default()
}

pub(super) fn range(range: &KeyRange) -> String {
    format!("{} to {}", key(&range.start), key(&range.end))
}

pub(super) fn key(key: &[u8]) -> String {
    match TableId::of(key) {
        Some(id) => format!("table {} {}", id.0, quoted(&key[id.prefix().len()..])),
        None if key.is_empty() => "the start".into(),
        None if key == KeyRange::END => "the end".into(),
        None => quoted(key),
    }
}

pub(super) fn value(bytes: &[u8]) -> String {
    if bytes.len() > SHOWN {
        format!("{}... ({} bytes)", quoted(&bytes[..SHOWN]), bytes.len())
    } else {
        quoted(bytes)
    }
}

pub(super) fn quoted(bytes: &[u8]) -> String {
    format!("\"{}\"", bytes.escape_ascii())
}
