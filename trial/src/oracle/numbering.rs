//! Commit numbers. The model's have no gaps, but a restored database's jump at its first write.

use super::{Oracle, Proposal, ProposalKind};
use crate::{
    plan::Backup,
    violation::{Guarantee, Verdict, ensure},
};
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
    pub restored_at: Option<u64>,
    /// Numbers that a follower may hold, of commits that a restoration has taken back.
    pub lost: Vec<Seq>,
}

impl Oracle<'_> {
    /// A commit's place in the model.
    pub fn place(&self, seq: Seq) -> Verdict<u64> {
        let number = u64::from(seq);
        let jump =
            self.numbering.jumps.iter().rfind(|jump| jump.number <= number).copied().unwrap_or_default();
        let place = jump.place + (number - jump.number);
        ensure!(self.number(place) == seq, Guarantee::Restoring, "there never was a commit {seq}");
        Ok(place)
    }

    pub fn number(&self, place: u64) -> Seq {
        let jump = self.numbering.jumps.iter().rfind(|jump| jump.place <= place).copied().unwrap_or_default();
        (jump.number + (place - jump.place)).into()
    }

    /// The database has given a commit this number. Says whether that is a jump, which no call has made.
    pub fn numbered(&mut self, seq: Seq) -> Verdict<bool> {
        let Some(restored_at) = self.numbering.restored_at.take() else { return Ok(false) };
        let is_jump = u64::from(seq) >= u64::from(self.number(restored_at)) + SHORTEST_JUMP;
        ensure!(is_jump, Guarantee::Restoring, "the first commit after restoring has the number {seq}");
        self.model.cut(restored_at);
        let place =
            self.admitted(&Proposal { edits: Vec::new(), kind: ProposalKind::Batch, start: self.now() });
        self.numbering.jumps.push(Jump { place, number: seq.into() });
        self.count("jumps after restoring");
        Ok(true)
    }

    /// A jump is in the manifest before it shows, so a recovery may be the first to show it.
    pub(super) fn note_recovered_jump(&mut self, seq: Seq) -> Verdict {
        if self.numbering.restored_at.is_some_and(|restored_at| seq > self.number(restored_at)) {
            self.numbered(seq)?;
        }
        Ok(())
    }

    /// The last commit of a checkpoint that is known to be whole.
    pub fn backup(&self, backup: Backup) -> Option<u64> {
        self.backups[backup as usize]
    }

    /// The database has been replaced by a checkpoint of this commit, and the other checkpoints deleted.
    pub fn restored(&mut self, place: u64) {
        if place < self.last() {
            let lost = [place + 1, self.followed.max(place + 1), self.last()].map(|lost| self.number(lost));
            self.numbering.lost.extend(lost);
        }
        self.numbering.jumps.retain(|jump| jump.place <= place);
        self.numbering.restored_at = Some(place);
        self.model.cut(place);
        self.clock.forget_records();
        (self.shown, self.durable, self.followed, self.vouched) = (place, place, place, 0);
        self.backups = Default::default();
    }
}
