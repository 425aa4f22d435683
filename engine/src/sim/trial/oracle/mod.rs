//! The judge of a trial. It is told each call and its result, and knows which faults have struck.
//!
//! The engine's own sequence numbers are the witness: each read must match the model after a commit that
//! was visible while it ran, and the visible commit must never go back, nor lag behind an acknowledgement.

mod errors;
mod features;
mod log_tail;
mod model;

pub(super) use errors::{Attempt, Purpose};
pub(super) use model::{CATALOG, Claim, Commit, Times};

use super::{
    Counts, Verdict,
    violation::{Guarantee, ensure},
};
use crate::{Seq, sim::Simulation};
use errors::Conditions;
use model::Model;
use std::{ops::RangeInclusive, path::Path, time::SystemTime};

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
    /// The last deferred write. Reads may see up to it without that being durable.
    deferred: u64,
    /// The latest that the wall clock showed before it was set.
    latest_time: SystemTime,
    /// The last commit that the change feed has given.
    pub followed: u64,
    /// The commit of the last checkpoint that was finished in each place.
    backups: [Option<u64>; 2],
    has_had_damage: bool,
    conditions: Conditions,
    pub counts: Counts,
}

impl<'a> Oracle<'a> {
    pub fn new(sim: &'a Simulation) -> Self {
        let (model, backups, has_had_damage, conditions, counts) = Default::default();
        let [shown, durable, acknowledged, vouched, deferred, followed] = [0; 6];
        let latest_time = sim.wall_clock();
        Self {
            sim,
            model,
            shown,
            durable,
            acknowledged,
            vouched,
            deferred,
            latest_time,
            followed,
            backups,
            has_had_damage,
            conditions,
            counts,
        }
    }

    pub fn last(&self) -> u64 {
        self.model.last()
    }

    /// The wall clock is about to be set.
    pub fn note_time(&mut self) {
        self.latest_time = self.latest_time.max(self.sim.wall_clock());
    }

    /// The times of a read that began at `start`, and ends now.
    pub fn times_since(&self, start: SystemTime) -> Times {
        start..=self.latest_time.max(self.sim.wall_clock())
    }

    pub fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    pub fn has_durable_commits(&self) -> bool {
        self.durable > 0
    }

    /// A batch has taken the next place in the commit order, which is returned. Its call began at `start`.
    pub fn admitted(&mut self, commit: Commit, start: SystemTime) -> u64 {
        self.model.commit(commit, start)
    }

    pub fn acknowledged(&mut self, expected: u64, seq: Seq) -> Verdict {
        ensure!(u64::from(seq) == expected, Guarantee::Order, "commit {expected} was given the number {seq}");
        self.count("commits acknowledged");
        for mark in [&mut self.shown, &mut self.durable, &mut self.acknowledged] {
            *mark = expected.max(*mark);
        }
        Ok(())
    }

    /// A deferred write has returned.
    pub fn deferred(&mut self, expected: u64, seq: Seq) -> Verdict {
        ensure!(u64::from(seq) == expected, Guarantee::Order, "commit {expected} was given the number {seq}");
        self.count("deferred writes");
        (self.shown, self.deferred) = (expected.max(self.shown), expected);
        Ok(())
    }

    /// The database says that the commits up to this one are durable.
    pub fn synced(&mut self, seq: u64) -> Verdict {
        ensure!(
            seq <= self.last(),
            Guarantee::Order,
            "commit {seq} is said to be durable, but does not exist"
        );
        self.durable = self.durable.max(seq);
        Ok(())
    }

    /// The database says that reads now see the commits up to this one.
    pub fn visible(&mut self, seq: Seq) -> Verdict<u64> {
        let (seq, shown, last) = (u64::from(seq), self.shown, self.last());
        ensure!(seq >= shown, Guarantee::Reads, "reads see commit {seq}, after {shown} was shown");
        ensure!(seq <= last, Guarantee::Order, "reads see commit {seq}, but only {last} were admitted");
        self.shown = seq;
        if seq > self.deferred {
            self.durable = self.durable.max(seq);
        }
        Ok(seq)
    }

    /// All the claims must be true after one and the same commit.
    pub fn read(&mut self, claims: &[Claim], seqs: RangeInclusive<u64>, times: &Times) -> Verdict {
        self.count("reads checked");
        let refutation = |seq| claims.iter().find_map(|claim| self.model.refute(claim, seq, times));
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
        let (seq, durable, last) = (u64::from(seq), self.durable, self.last());
        ensure!(
            seq >= durable,
            Guarantee::Durability,
            "commit {durable} was shown, but recovery ends at {seq}"
        );
        ensure!(seq <= last, Guarantee::Order, "recovery ends at commit {seq}, but only {last} can exist");
        self.count("recoveries checked");
        self.model.cut(seq);
        (self.shown, self.durable, self.acknowledged, self.deferred) = (seq, seq, 0, 0);
        self.followed = self.followed.min(seq);
        if had_damaged_tail {
            self.vouched = 0;
        }
        Ok(())
    }

    /// Some seconds have passed without a call, so the log has been sealed and any failure noticed.
    pub fn rested(&mut self) {
        if self.is_untroubled() {
            self.durable = self.last();
            self.vouched = self.vouched.max(self.acknowledged);
        }
        self.settle_conditions();
    }

    /// A writer has closed the database, which records where the log ends.
    pub fn closed(&mut self) {
        self.durable = self.last();
        if self.is_untroubled() {
            self.vouched = self.durable;
        }
    }
}
