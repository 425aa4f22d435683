//! Room in the log is reserved before a batch takes its number, so a full disk leaves no gap.

use super::{Commits, EncodedBatch};
use crate::{base::Error, log::Segment, memory::BLOCK};

#[derive(Default)]
pub(super) struct Space {
    /// Unwritten bytes in prepared segments, and how many of them admitted groups may take.
    room: usize,
    promised: usize,
    /// The supplier wants to be told when less than this is left.
    low_water: usize,
    logged: usize,
    /// The most room that waiting writers need: for batches with puts, and for those without.
    wanted: [Option<usize>; 2],
    /// What the supplier has set out to get. Asking for that again would have it supplied twice.
    being_supplied: [Option<usize>; 2],
    /// How many times the supplier has set out. Writers heed only refusals from after they asked.
    round: u64,
    refusal: Option<(u64, Refusal)>,
    /// Puts wait for the supplier's word even though the log has room.
    is_short: bool,
}

/// The state of the log's room when the supplier sets out.
pub(crate) struct SpaceRequest {
    pub available: usize,
    pub for_puts: Option<usize>,
    pub for_deletes: Option<usize>,
    /// The log written since the database was opened.
    pub logged: usize,
}

/// The supplier's answer when it cannot make all the room that was wanted.
pub(crate) struct Refusal {
    /// Batches that need this much or more are refused: those with puts, and those without.
    pub from: [usize; 2],
    pub error: Error,
}

impl Space {
    fn available(&self) -> usize {
        // One block is always left, so that a segment is filled only once its successor exists.
        // Recovery can then tell a missing segment from the end of the log.
        self.room.saturating_sub(self.promised + BLOCK)
    }

    pub fn round(&self) -> u64 {
        self.round
    }

    pub fn is_low(&self) -> bool {
        self.available() < self.low_water
    }

    pub fn has_room(&self, encoded: &EncodedBatch, needed: usize) -> bool {
        needed <= self.available() && !(self.is_short && encoded.puts > 0)
    }

    /// Asks the supplier for room, unless it has refused since `asked`.
    pub fn ask(
        &mut self,
        encoded: &EncodedBatch,
        needed: usize,
        asked: &mut Option<u64>,
    ) -> Result<(), Error> {
        let (class, asked) = (usize::from(encoded.puts == 0), *asked.get_or_insert(self.round));
        match &self.refusal {
            Some((round, refusal)) if *round > asked && needed >= refusal.from[class] => {
                Err(refusal.error.clone())
            }
            _ if Some(needed) <= self.being_supplied[class] => Ok(()),
            _ => {
                self.wanted[class] = self.wanted[class].max(Some(needed));
                Ok(())
            }
        }
    }

    pub fn promise(&mut self, bytes: usize) {
        self.promised += bytes;
    }

    pub fn spend(&mut self, promised: usize, taken: usize) {
        self.promised -= promised;
        self.room -= taken;
        self.logged += taken;
    }

    /// The log has given up its segments. New ones begin small again.
    pub fn clear(&mut self) {
        assert_eq!(self.promised, 0, "nothing is waiting to be written");
        (self.room, self.logged, self.low_water) = (0, 0, 0);
    }

    pub fn fall_short(&mut self) {
        self.is_short = true;
    }
}

impl Commits {
    pub fn begin_supply(&self) -> SpaceRequest {
        let space = &mut self.state.lock().space;
        space.round += 1;
        space.being_supplied = std::mem::take(&mut space.wanted);
        let [for_puts, for_deletes] = space.being_supplied;
        SpaceRequest { available: space.available(), for_puts, for_deletes, logged: space.logged }
    }

    /// Hands the log its next segment, and returns the room now available.
    pub fn supply(&self, segment: Segment) -> usize {
        let bytes = segment.size as usize - BLOCK;
        let _ = self.segments.send(segment);
        self.announce(|state| {
            state.space.room += bytes;
            state.space.available()
        })
    }

    pub fn end_supply(&self, low_water: usize, refusal: Option<Refusal>) {
        self.announce(|state| {
            let space = &mut state.space;
            space.is_short = refusal.as_ref().is_some_and(|refusal| refusal.from[0] == 0);
            space.being_supplied = [None; 2];
            space.low_water = if refusal.is_some() { 0 } else { low_water };
            space.refusal = refusal.map(|refusal| (space.round, refusal));
        });
    }
}
