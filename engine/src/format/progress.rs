//! How far a database that is being written has got, kept outside its log.
//!
//! The file is two blocks, each with a copy of the document. They are overwritten alternately, so a crash can tear only one.

use super::{Damage, DatabaseId, clock::ClockRecord, document::Document};
use crate::{
    base::{Result, Seq},
    memory::BLOCK,
};
use serde::{Deserialize, Serialize};
use std::path::Path;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub database: DatabaseId,
    /// A log that ends before this commit is damaged, not torn.
    pub durable: Seq,
    pub clock: ClockRecord,
}

impl Document for Progress {
    const MAGIC: &[u8; 8] = b"RINGWDUR";
    const WRITTEN_AS: u32 = 2;
}

impl Progress {
    pub const SLOTS: usize = 2;

    /// The later of the intact copies in a file. The outer error is a format that this release cannot read.
    pub fn latest(file: &[u8], path: &Path) -> Result<Result<Self, Damage>> {
        let mut intact = Vec::new();
        for slot in file.chunks(BLOCK).take(Self::SLOTS) {
            intact.extend(Self::try_decode(slot, path)?);
        }
        Ok(intact.into_iter().max_by_key(|copy| (copy.durable, copy.clock.time)).ok_or(Damage::CHECKSUM))
    }
}
