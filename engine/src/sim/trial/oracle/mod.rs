//! The judge of a trial. It is told each call and its result, and knows which faults have struck.
//!
//! The engine's own sequence numbers are the witness: each read must match the model after a commit that
//! was visible while it ran, and the visible commit must never go back, nor lag behind an acknowledgement.

mod errors;
mod log_tail;
mod model;

pub(super) use errors::{Attempt, Purpose};
pub(super) use model::{CATALOG, Claim};

use super::{
    Counts, Verdict,
    plan::Change,
    violation::{Guarantee, ensure},
};
use crate::{Seq, sim::Simulation};
use errors::Conditions;
use model::Model;
use std::{ops::RangeInclusive, path::Path};

pub(super) struct Oracle<'a> {
    sim: &'a Simulation,
    model: Model,
    /// The last commit that has been acknowledged or read. No later read may be of an earlier one.
    shown: u64,
    /// The last commit that no crash may take back.
    durable: u64,
    /// The last commit that this opening has acknowledged.
    acknowledged: u64,
    /// Up to this commit, damage to the log cannot pass for a torn tail.
    vouched: u64,
    conditions: Conditions,
    pub counts: Counts,
}

impl<'a> Oracle<'a> {
    pub fn new(sim: &'a Simulation) -> Self {
        let (model, shown, durable, acknowledged, vouched, conditions, counts) = Default::default();
        Self { sim, model, shown, durable, acknowledged, vouched, conditions, counts }
    }

    pub fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    pub fn has_durable_commits(&self) -> bool {
        self.durable > 0
    }

    /// A batch has taken the next place in the commit order, which is returned.
    pub fn admitted(&mut self, changes: &[Change]) -> u64 {
        self.model.commit(changes)
    }

    pub fn acknowledged(&mut self, expected: u64, seq: Seq) -> Verdict {
        ensure!(u64::from(seq) == expected, Guarantee::Order, "commit {expected} was given the number {seq}");
        self.count("commits acknowledged");
        for mark in [&mut self.shown, &mut self.durable, &mut self.acknowledged] {
            *mark = expected.max(*mark);
        }
        Ok(())
    }

    /// The database says that reads now see the commits up to this one.
    pub fn visible(&mut self, seq: Seq) -> Verdict<u64> {
        let (seq, shown, last) = (u64::from(seq), self.shown, self.model.last);
        ensure!(seq >= shown, Guarantee::Reads, "reads see commit {seq}, after {shown} was shown");
        ensure!(seq <= last, Guarantee::Order, "reads see commit {seq}, but only {last} were admitted");
        self.shown = seq;
        self.durable = self.durable.max(seq);
        Ok(seq)
    }

    /// All the claims must be true after one and the same commit.
    pub fn read(&mut self, claims: &[Claim], seqs: RangeInclusive<u64>) -> Verdict {
        self.count("reads checked");
        let refutation = |seq| claims.iter().find_map(|claim| self.model.refute(claim, seq));
        let refutations: Option<Vec<String>> = seqs.map(refutation).collect();
        refutations.map_or(Ok(()), |all| Err(Guarantee::Reads.broken(all.join("; "))))
    }

    /// Allows the next recovery to lose what damage has made a torn tail of, and says whether it has.
    pub fn excuse_log_tail(&mut self, log_dir: &Path) -> bool {
        let Some(intact) = log_tail::intact_through(&self.sim.world.state().storage, log_dir) else {
            return false;
        };
        // One misdirected write can ruin both a group and the seal that vouches for it.
        let vouched =
            if self.sim.strikes(crate::sim::Fault::MisdirectedWrite) > 0 { 0 } else { self.vouched };
        if intact.max(vouched) < self.durable {
            self.durable = intact.max(vouched);
            self.count("damaged last groups excused");
        }
        true
    }

    /// The database has opened, with the commits up to `seq`.
    pub fn recovered(&mut self, seq: Seq, had_damaged_tail: bool) -> Verdict {
        let (seq, durable, last) = (u64::from(seq), self.durable, self.model.last);
        ensure!(
            seq >= durable,
            Guarantee::Durability,
            "commit {durable} was shown, but recovery ends at {seq}"
        );
        ensure!(seq <= last, Guarantee::Order, "recovery ends at commit {seq}, but only {last} can exist");
        self.count("recoveries checked");
        self.model.cut(seq);
        (self.shown, self.durable, self.acknowledged) = (seq, seq, 0);
        if had_damaged_tail {
            self.vouched = 0;
        }
        Ok(())
    }

    /// Some seconds have passed without a call, so the log has been sealed and any failure noticed.
    pub fn rested(&mut self) {
        if self.is_untroubled() {
            self.vouched = self.vouched.max(self.acknowledged);
        }
        self.settle_conditions();
    }

    /// A writer has closed the database, which records where the log ends.
    pub fn closed(&mut self) {
        if self.is_untroubled() {
            self.vouched = self.durable;
        }
    }
}
