//! The judge of a trial. It is told each call and its result, and knows which faults have struck.
//!
//! The engine's own sequence numbers are the witness: each read must match the model after a commit that
//! was visible while it ran, and the visible commit must never go back, nor lag behind an acknowledgement.

mod clock;
mod edit;
mod errors;
mod features;
mod history;
mod log_tail;
mod model;
mod numbering;

pub(super) use clock::Span;
pub(super) use edit::{Edit, Proposal, ProposalKind, catalog_row};
pub(super) use errors::{Attempt, Purpose};
pub(super) use features::Fed;
pub(super) use model::{CATALOG, Claim, Times};

use super::violation::{Guarantee, Verdict, ensure};
use clock::Clock;
use errors::Conditions;
use history::History;
use model::Model;
use numbering::Numbering;
use ringwood::{Seq, sim::Simulation};
use std::{collections::BTreeMap, ops::RangeInclusive, path::Path, time::SystemTime};

/// How often each named thing has happened.
pub(super) type Counts = BTreeMap<&'static str, u64>;

pub(super) struct Oracle<'a> {
    sim: &'a Simulation,
    model: Model,
    pub numbering: Numbering,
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
    pub clock: Clock<'a>,
    pub history: History,
    /// Whether reads are of a writer, which must remember what it has shown to have expired.
    records_expiry: bool,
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
        Self {
            sim,
            model,
            numbering: Numbering::default(),
            shown,
            durable,
            acknowledged,
            vouched,
            deferred,
            clock: Clock::new(sim),
            history: History::NONE,
            records_expiry: false,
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

    /// The true time.
    pub fn now(&self) -> SystemTime {
        self.clock.now()
    }

    pub fn clock_stepped(&mut self) {
        if let Some(skew) = self.clock.note_step(self.last()) {
            self.model.widen(skew);
        }
    }

    /// A checkpoint has opened. Returns the bounds on what it takes the true time to be.
    pub fn times_in_copy(&mut self) -> Times {
        self.records_expiry = false;
        self.model.forget_expiries();
        let skew = self.clock.skew_of_copy();
        let Span { earliest, latest } = Span::between(self.now() - skew.behind, self.now() + skew.ahead);
        earliest..=latest
    }

    pub fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    pub fn has_durable_commits(&self) -> bool {
        self.durable > 0
    }

    /// A commit has taken the next place in the order, which is returned.
    pub fn admitted(&mut self, proposal: &Proposal) -> u64 {
        let place = self.model.add(proposal, self.now().max(self.clock.catches_up_by));
        if proposal.kind == ProposalKind::Deferred {
            self.deferred = place;
        }
        place
    }

    fn check_number(&self, place: u64, seq: Seq) -> Verdict {
        ensure!(seq == self.number(place), Guarantee::Order, "commit {place} was given the number {seq}");
        Ok(())
    }

    /// Not every call tells its commit's number.
    pub fn acknowledged(&mut self, expected: u64, seq: Option<Seq>) -> Verdict {
        seq.map_or(Ok(()), |seq| self.check_number(expected, seq))?;
        self.count("commits acknowledged");
        if self
            .model
            .commit(expected)
            .is_some_and(|commit| commit.sets_deadline || self.makes_history(commit))
        {
            self.clock.note_acknowledged(expected);
        }
        for mark in [&mut self.shown, &mut self.durable, &mut self.acknowledged] {
            *mark = expected.max(*mark);
        }
        Ok(())
    }

    /// A deferred write has returned.
    pub fn deferred(&mut self, expected: u64, seq: Seq) -> Verdict {
        self.check_number(expected, seq)?;
        self.count("deferred writes");
        self.shown = expected.max(self.shown);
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
        let (seq, shown, last) = (self.place(seq)?, self.shown, self.last());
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
        if let Some(all) = seqs.clone().map(refutation).collect::<Option<Vec<String>>>() {
            return Err(Guarantee::Reads.broken(all.join("; ")));
        }
        if self.records_expiry && self.model.has_deadlines && seqs.start() == seqs.end() {
            claims.iter().for_each(|claim| self.model.note_expiries(claim, *seqs.start(), *times.end()));
        }
        Ok(())
    }

    /// Allows the next recovery to lose what damage has made a torn tail of, and says whether it has.
    pub fn excuse_log_tail(&mut self, log_dir: &Path) -> bool {
        let Some(intact) = log_tail::intact_through(self.sim, log_dir) else {
            return false;
        };
        let intact = self.place(intact).unwrap_or(self.durable);
        // One misdirected write can ruin both a group and the seal that vouches for it.
        let vouched =
            if self.sim.strikes(ringwood::sim::Fault::MisdirectedWrite) > 0 { 0 } else { self.vouched };
        if intact.max(vouched) < self.durable {
            self.durable = intact.max(vouched);
            self.count("damaged last groups excused");
        }
        true
    }

    /// The database has opened, with the commits up to `seq`.
    pub fn recovered(&mut self, seq: Seq, had_damaged_tail: bool) -> Verdict {
        self.note_recovered_jump(seq)?;
        let (seq, durable, last) = (self.place(seq)?, self.durable, self.last());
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
        self.recover_time();
        if had_damaged_tail {
            self.vouched = 0;
        }
        Ok(())
    }

    fn recover_time(&mut self) {
        if self.note_damage() {
            self.clock.forget_records();
        }
        if !self.clock.was_closed() {
            self.model.forget_expiries();
        }
        self.records_expiry = !self.conditions.is_read_only;
        self.model.widen(self.clock.note_opening(self.last(), self.conditions.is_read_only));
        self.settle_history();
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
            self.clock.note_closed(self.conditions.closing_since);
        }
    }
}
