//! The end of a run, which stays in memory while the run is in use.
//!
//! ```text
//! | header | blocks | section index | blocks | section index | … | auxiliary envelopes | tail | zeros |
//! ```
//!
//! What a later release adds to a run goes in the tail's optional fields, or if it is large in an auxiliary
//! envelope that such a field points to.

use super::{
    document::{DataHeader, Document},
    section::Shape,
};
use crate::base::{Key, Timestamp};
use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Tail {
    pub header: DataHeader,
    /// One for each section.
    pub fences: Vec<Key>,
    pub sections: Vec<SectionPlace>,
    /// Ascending keys, sampled by logical bytes. From them the size of a key range, and how much of it is
    /// dead, is estimated without reading it.
    pub samples: Vec<SampledKey>,
    /// The bytes of keys and values, before compression and wherever the values are kept.
    pub logical_bytes: u64,
    /// Each blob file that rows refer to, in ascending order, with the bytes referred to.
    pub blobs: Vec<(u64, u64)>,
}

impl Document for Tail {
    const MAGIC: &[u8; 8] = b"RINGWRUN";
}

impl Tail {
    /// Whether the parts agree with each other, and with a tail that begins at `offset`.
    pub fn is_sound(&self, offset: u64) -> bool {
        let bounds =
            self.sections.iter().flat_map(|section| [section.start, section.index.start, section.index.end]);
        let next_page = |page: u32, section: &SectionPlace| {
            page.checked_add(1 + u32::from(section.shape.blocks)).filter(|_| section.first_page == page)
        };
        self.fences.len() == self.sections.len()
            && self.fences.is_sorted()
            && bounds.chain([offset]).is_sorted()
            && self.samples.iter().map(|sample| sample.bytes_before).chain([self.logical_bytes]).is_sorted()
            && self.sections.iter().try_fold(0, next_page).is_some()
            && self.samples.is_sorted_by_key(|sample| &sample.key)
            && self.blobs.is_sorted()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SectionPlace {
    /// Where the first block is. The blocks end where the index begins.
    pub start: u64,
    pub index: Range<u64>,
    /// The index's number among the run's pages. The blocks take the numbers after it.
    pub first_page: u32,
    pub shape: Shape,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SampledKey {
    pub key: Key,
    pub bytes_before: u64,
    /// Its share of the run's logical bytes, as a sample.
    pub stands_for: u64,
    /// When its row expires.
    pub deadline: Option<Timestamp>,
}
