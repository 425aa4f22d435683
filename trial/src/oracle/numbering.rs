//! Commit numbers. The model's have no gaps, but a restored database's jump at its first write.

use crate::violation::{Guarantee, Verdict, ensure};
use ringwood::Seq;

const SHORTEST_JUMP: u64 = 1 << 46;

/// A commit with no changes.
#[derive(Clone, Copy, Default)]
struct Jump {
    place: u64,
    number: u64,
}

#[derive(Default)]
pub(crate) struct Numbering {
    jumps: Vec<Jump>,
    /// The last commit of a restored database that has not jumped yet.
    restored_at: Option<u64>,
    /// Numbers that a follower may hold, of commits that a restoration has taken back.
    lost: Vec<Seq>,
}

impl Numbering {
    /// A commit's place in the model.
    pub fn place(&self, seq: Seq) -> Verdict<u64> {
        let number = u64::from(seq);
        let jump = self.jumps.iter().rfind(|jump| jump.number <= number).copied().unwrap_or_default();
        let place = jump.place + (number - jump.number);
        ensure!(self.number(place) == seq, Guarantee::Restoring, "there never was a commit {seq}");
        Ok(place)
    }

    pub fn number(&self, place: u64) -> Seq {
        let jump = self.jumps.iter().rfind(|jump| jump.place <= place).copied().unwrap_or_default();
        (jump.number + (place - jump.place)).into()
    }

    /// Whether the database has been restored, and has not jumped yet.
    pub fn awaits_jump(&self) -> bool {
        self.restored_at.is_some()
    }

    pub fn lost(&self) -> &[Seq] {
        &self.lost
    }

    /// Whether a restored database that recovers up to `seq` has jumped.
    pub(super) fn shows_jump(&self, seq: Seq) -> bool {
        self.restored_at.is_some_and(|restored_at| seq > self.number(restored_at))
    }

    /// Takes the number of a new commit. If that has to be a jump, returns the commit that it follows.
    pub(super) fn take(&mut self, seq: Seq) -> Verdict<Option<u64>> {
        let Some(restored_at) = self.restored_at.take() else { return Ok(None) };
        let is_jump = u64::from(seq) >= u64::from(self.number(restored_at)) + SHORTEST_JUMP;
        ensure!(is_jump, Guarantee::Restoring, "the first commit after restoring has the number {seq}");
        self.jumps.push(Jump { place: restored_at + 1, number: seq.into() });
        Ok(Some(restored_at))
    }

    /// The commits after `place` have been taken back. A follower may hold the numbers of those in `lost`.
    pub(super) fn restore(&mut self, place: u64, lost: &[u64]) {
        for &lost in lost {
            self.lost.push(self.number(lost));
        }
        self.jumps.retain(|jump| jump.place <= place);
        self.restored_at = Some(place);
    }
}
