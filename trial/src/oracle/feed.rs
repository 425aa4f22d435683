//! Comparing what the change feed gives with what was committed.

use super::{Edit, clock::Clock, model::Commit};
use crate::{
    plan::{Bounds, Bytes},
    violation::{Guarantee, Verdict, ensure},
};
use std::ops::Bound::{Excluded, Included, Unbounded};

/// A commit as far as the feed tells of it. Its deadlines are by the wall clock.
#[derive(Debug)]
pub(crate) enum Fed {
    Batch(Vec<Edit>),
    Ingestion,
}

/// A range has many spellings. This is one that includes its start and not its end, unless it is empty.
fn half_open((start, end): Bounds) -> Option<Bounds> {
    let start = match start {
        Included(key) => key,
        Excluded(key) => key.next_key(),
        Unbounded => Bytes::default(),
    };
    let end = if let Included(key) = end { Excluded(key.next_key()) } else { end };
    (!matches!(&end, Excluded(end) if *end <= start)).then_some((Included(start), end))
}

fn respelled(edits: &[Edit]) -> Vec<Edit> {
    let respell = |edit| match edit {
        Edit::DeleteRange(table, bounds) => Some(Edit::DeleteRange(table, half_open(bounds)?)),
        edit => Some(edit),
    };
    edits.iter().cloned().filter_map(respell).collect()
}

fn is_told_of(found: &Edit, expected: &Edit, seq: u64, clock: &Clock<'_>) -> bool {
    match (found, expected) {
        (Edit::Put(table, key, value, Some(told)), Edit::Put(.., Some(deadline))) => {
            *expected == Edit::Put(*table, key.clone(), value.clone(), Some(*deadline))
                && clock.tells(told.earliest, *deadline, seq)
        }
        _ => found == expected,
    }
}

impl Fed {
    /// It must be the model's commit `seq`.
    pub(super) fn check(&self, commit: &Commit, seq: u64, clock: &Clock<'_>) -> Verdict {
        let expected = respelled(&commit.edits);
        let is_right = match self {
            Self::Ingestion => commit.is_ingestion,
            Self::Batch(found) => {
                let found = respelled(found);
                !commit.is_ingestion
                    && found.len() == expected.len()
                    && found
                        .iter()
                        .zip(&expected)
                        .all(|(found, expected)| is_told_of(found, expected, seq, clock))
            }
        };
        ensure!(is_right, Guarantee::Feed, "commit {seq} came as {self:?}, and was {expected:?}");
        Ok(())
    }
}
