//! Which half of a closed manifest counts.

use super::{
    layout::{FirstDocument, half_len},
    state::Manifest,
};
use crate::{
    base::Result,
    format::{
        Damage,
        document::{self, Document},
    },
};
use std::path::Path;

/// What one half of the file begins with.
#[derive(Debug)]
pub(super) enum Half {
    /// An intact state, from a file of this length.
    Fits(Manifest),
    /// An intact state, from a file of another length.
    Misfits {
        manifest: Manifest,
        file_len: usize,
    },
    Damaged(Damage),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ClosedVerdict {
    Keep,
    KeepFirstButSecondIsDamaged,
    KeepSecondButFirstIsDamaged,
    KeepFirstButSecondIsStale,
    KeepSecondButFirstIsStale,
    /// The file should have this length.
    KeepFirstButLengthIsNot(usize),
    /// The halves are of two databases, and nothing here says which is this one.
    Ambiguous,
    Lost,
}

/// A file is written whole and never changed, so intact halves differ only if a block of another file has replaced one.
pub(super) fn judge_halves(first: &Half, second: &Half) -> ClosedVerdict {
    use {ClosedVerdict::*, Half::*};
    match (first, second) {
        (Fits(first), Fits(second)) if first == second => Keep,
        (Fits(first), Fits(second)) if first.head.database != second.head.database => Ambiguous,
        (Fits(first), Fits(second)) if recency(first) < recency(second) => KeepSecondButFirstIsStale,
        (Fits(_), Fits(_)) => KeepFirstButSecondIsStale,
        (Fits(_), _) => KeepFirstButSecondIsDamaged,
        (_, Fits(_)) => KeepSecondButFirstIsDamaged,
        (Misfits { file_len, .. }, _) => KeepFirstButLengthIsNot(*file_len),
        (Damaged(_), _) => Lost,
    }
}

/// Orders the states of one database.
fn recency(Manifest { head, version, .. }: &Manifest) -> impl Ord {
    (version.flushed, head.next_file, head.log.next_segment, head.clock.time)
}

impl Half {
    /// Reads the half that begins at `offset`. The error is a format that this release cannot read.
    pub fn at(file: &[u8], offset: usize, path: &Path) -> Result<Self> {
        let bytes = &file[offset..];
        let manifest = match FirstDocument::try_decode(bytes, path)? {
            Ok(FirstDocument::Closed(manifest)) => manifest.into_owned(),
            Ok(FirstDocument::EditLog(_)) => {
                return Ok(Self::Damaged(Damage("the records that this header is for are missing")));
            }
            Err(damage) => return Ok(Self::Damaged(damage)),
        };
        let file_len = 2 * half_len(document::stored_len(bytes).unwrap_or_default(), manifest.format_version);
        Ok(if file_len == file.len() { Self::Fits(manifest) } else { Self::Misfits { manifest, file_len } })
    }

    /// What is wrong with a half that does not fit.
    pub fn damage(&self) -> Damage {
        match self {
            Self::Damaged(damage) => *damage,
            _ => Damage::FOREIGN_DOCUMENT,
        }
    }

    pub fn into_manifest(self) -> Option<Manifest> {
        match self {
            Self::Fits(manifest) | Self::Misfits { manifest, .. } => Some(manifest),
            Self::Damaged(_) => None,
        }
    }
}
