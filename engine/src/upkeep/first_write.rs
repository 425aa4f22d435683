//! What must be in the manifest before a database takes its first write of this release, or its first as a copy.

use super::{Ledger, Need, Upkeep};
use crate::{
    base::{Result, Seq},
    commit::Bypass,
    format::{clock::EarlyExpiry, log_record::Numbering},
    version::Version,
};
use std::sync::Arc;

/// Two years of a million commits a second. A hundred jumps still fit in the 53 bits that JSON readers keep.
const SHORTEST_JUMP: u64 = 1 << 46;
/// A random part keeps two restorations of one checkpoint apart.
const JUMP_SPREAD: u64 = 1 << 44;
/// Numbers last for ever if no jump takes more than this share of those that are left.
const JUMPS_LEFT: u64 = 1 << 10;

impl Upkeep {
    /// No batch may be admitted meanwhile, and the caller then writes a manifest before any is.
    pub(super) async fn prepare_first_write(&self, ledger: &mut Ledger, need: Need) -> Result<()> {
        let (lane, last) = (self.lane(), self.commits.last());
        ledger.keeps_version_1 = false;
        ledger.early_expiry =
            ledger.early_expiry.map(|early| EarlyExpiry { last: early.last.min(last), ..early });
        if ledger.log.numbering != Numbering::Inherited {
            return Ok(());
        }
        // A follower of the source may be at any later number, and must not find that here with another meaning.
        let to = jump(last, u128::from_le_bytes(lane.platform().random()?) as u64);
        let mut log = ledger.log.clone();
        log.numbering = Numbering::Jumped { from: last, to };
        let version = Arc::new(Version::new(to, ledger.version.vnodes.clone(), self.shards.len()));
        self.persist(lane, ledger, version, log, need).await?;
        self.commits.bypass(&ledger.version, Bypass::Jump)
    }
}

fn jump(from: Seq, random: u64) -> Seq {
    let longest = (u64::MAX - u64::from(from)) / JUMPS_LEFT;
    from.plus((SHORTEST_JUMP + random % JUMP_SPREAD).min(longest))
}
