//! Which commits exist, which have been shown, and which must survive.

use super::{
    Attempt, Claim, Fed, Proposal, ProposalKind, Purpose, Span, Times,
    clock::Clock,
    conditions::{Circumstances, Conditions},
    history::{History, Past},
    log_tail,
    model::Model,
    numbering::Numbering,
};
use crate::{
    counts::Counts,
    layout::DEFERRED,
    plan::{Backup, Retention},
    violation::{Guarantee, Verdict, ensure},
};
use ringwood::{
    Error, Seq,
    sim::{
        Fault, RequestKind, Simulation,
        hooks::{Hooks, Strike},
    },
};
use std::{
    ops::{Bound::Included, RangeInclusive},
    path::Path,
    time::SystemTime,
};

pub(crate) struct Oracle<'a> {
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
    /// How many faults had struck by the last recovery.
    strikes_at_recovery: usize,
    pub clock: Clock<'a>,
    pub history: History,
    /// Whether reads are of a writer, which must remember what it has shown to have expired.
    records_expiry: bool,
    /// The last commit that the change feed has given.
    pub followed: u64,
    /// The commit of the last checkpoint that was finished in each place.
    backups: [Option<u64>; 2],
    has_had_damage: bool,
    /// What had been shown when this step of the plan began.
    shown_before_step: u64,
    pub conditions: Conditions<'a>,
    pub counts: Counts,
}

impl<'a> Oracle<'a> {
    pub fn new(sim: &'a Simulation) -> Self {
        Self {
            sim,
            model: Model::default(),
            numbering: Numbering::default(),
            shown: 0,
            durable: 0,
            acknowledged: 0,
            vouched: 0,
            deferred: 0,
            strikes_at_recovery: 0,
            clock: Clock::new(sim),
            history: History::NONE,
            records_expiry: false,
            followed: 0,
            backups: [None; 2],
            has_had_damage: false,
            shown_before_step: 0,
            conditions: Conditions::new(sim),
            counts: Counts::default(),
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
        self.counts.add(what);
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
            .is_some_and(|commit| commit.sets_deadline || self.past().makes_history(commit))
        {
            self.clock.note_acknowledged(expected);
        }
        for known in [&mut self.shown, &mut self.durable, &mut self.acknowledged] {
            *known = expected.max(*known);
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
        let vouched = if self.sim.strikes(Fault::MisdirectedWrite) > 0 { 0 } else { self.vouched };
        if intact.max(vouched) < self.durable {
            self.durable = intact.max(vouched);
            self.count("damaged last groups excused");
        }
        true
    }

    /// The database has opened, with the commits up to `seq`.
    pub fn recovered(&mut self, seq: Seq, had_damaged_tail: bool) -> Verdict {
        // A jump is in the manifest before it shows, so a recovery may be the first to show it.
        if self.numbering.shows_jump(seq) {
            self.numbered(seq)?;
        }
        let (seq, durable, last) = (self.place(seq)?, self.durable, self.last());
        ensure!(
            seq >= durable,
            Guarantee::Durability,
            "commit {durable} was shown, but recovery ends at {seq}"
        );
        ensure!(seq <= last, Guarantee::Order, "recovery ends at commit {seq}, but only {last} can exist");
        if self.shown > durable && self.has_page_cache_survived() {
            let shown = self.shown;
            ensure!(
                seq >= shown,
                Guarantee::Durability,
                "deferred commit {shown} was lost: recovery ends at {seq}"
            );
            self.count("kills of deferred writes checked");
        }
        self.strikes_at_recovery = Hooks::of(self.sim).counts().strikes;
        self.count("recoveries checked");
        self.model.cut(seq);
        self.shown = seq;
        self.durable = seq;
        self.acknowledged = 0;
        self.deferred = 0;
        self.followed = self.followed.min(seq);
        self.recover_time();
        if had_damaged_tail {
            self.vouched = 0;
        }
        Ok(())
    }

    /// Whether the files have kept, since the last recovery, even what was never synced.
    fn has_page_cache_survived(&mut self) -> bool {
        let drops_pages = |strike: &Strike| {
            strike.fault == Fault::PowerCut
                || (strike.fault == Fault::IoError && strike.kind == Some(RequestKind::Sync))
        };
        !self.note_damage()
            && !Hooks::of(self.sim).strikes_after(self.strikes_at_recovery).iter().any(drops_pages)
    }

    fn recover_time(&mut self) {
        if self.note_damage() {
            self.clock.forget_records();
        }
        if !self.clock.was_closed() {
            self.model.forget_expiries();
        }
        self.records_expiry = !self.conditions.is_read_only();
        self.model.widen(self.clock.note_opening(self.last(), self.conditions.is_read_only()));
        self.note_history_length();
    }

    /// Some seconds have passed without a call, so the log has been sealed and any failure noticed.
    pub fn rested(&mut self) {
        if self.conditions.is_untroubled() {
            self.durable = self.last();
            self.vouched = self.vouched.max(self.acknowledged);
        }
        self.conditions.note_stop();
    }

    /// A writer has closed the database, which records where the log ends.
    pub fn closed(&mut self) {
        self.durable = self.last();
        if self.conditions.is_untroubled() {
            self.vouched = self.durable;
            self.clock.note_closed(self.conditions.closing_since());
        }
    }
}

/// Calls that begin and fail.
impl Oracle<'_> {
    pub fn begin_opening(&mut self, is_read_only: bool) -> Attempt {
        self.begin_step();
        self.conditions.begin_opening(is_read_only)
    }

    pub fn begin_step(&mut self) {
        self.shown_before_step = self.shown;
    }

    pub fn begin_closing(&mut self) {
        self.conditions.begin_closing(self.now());
    }

    pub fn begin(&self, purpose: Purpose) -> Attempt {
        self.conditions.begin(purpose)
    }

    /// A write has been given a place in the commit order.
    pub fn accepted(&mut self, attempt: Attempt) -> Verdict {
        self.conditions.accepted(attempt, &mut self.counts)
    }

    pub fn failed(&mut self, attempt: Attempt, error: &Error) -> Verdict {
        let known = Circumstances {
            has_durable_commits: self.has_durable_commits(),
            has_deferred_file: self.sim.files().iter().any(|(path, _)| path.ends_with(DEFERRED)),
            has_unseen_drop: self.model.has_drop_after(self.shown_before_step),
        };
        self.conditions.failed(attempt, error, known, &mut self.counts)
    }
}

/// Commit numbers, and restoring.
impl Oracle<'_> {
    /// A commit's place in the model.
    pub fn place(&self, seq: Seq) -> Verdict<u64> {
        self.numbering.place(seq)
    }

    pub fn number(&self, place: u64) -> Seq {
        self.numbering.number(place)
    }

    /// The database has given a commit this number. Says whether that is a jump, which no call has made.
    pub fn numbered(&mut self, seq: Seq) -> Verdict<bool> {
        let Some(restored_at) = self.numbering.take(seq)? else { return Ok(false) };
        self.model.cut(restored_at);
        self.admitted(&Proposal { edits: Vec::new(), kind: ProposalKind::Batch, start: self.now() });
        self.count("jumps after restoring");
        Ok(true)
    }

    /// The last commit of a checkpoint that is known to be whole.
    pub fn backup(&self, backup: Backup) -> Option<u64> {
        self.backups[backup as usize]
    }

    /// The database has been replaced by a checkpoint of this commit, and the other checkpoints deleted.
    pub fn restored(&mut self, place: u64) {
        let lost = [place + 1, self.followed.max(place + 1), self.last()];
        self.numbering.restore(place, if place < self.last() { &lost } else { &[] });
        self.model.cut(place);
        self.clock.forget_records();
        self.shown = place;
        self.durable = place;
        self.followed = place;
        self.vouched = 0;
        self.backups = [None; 2];
    }
}

/// History, atomic updates, the change feed and checkpoints.
impl Oracle<'_> {
    pub fn past(&self) -> Past<'_> {
        Past { model: &self.model, clock: &self.clock, numbering: &self.numbering, history: &self.history }
    }

    /// The length of the history is not being changed.
    pub fn note_history_length(&mut self) {
        self.history = self.past().known_history();
    }

    /// The table with history is said to have stood at commit `found` at a true time.
    pub fn stood_at(&mut self, time: SystemTime, found: u64, present: u64) -> Verdict {
        if self.clock.is_unambiguous(time) {
            self.past().stood_at(time, found, present)?;
            self.count("times of the past checked");
        }
        Ok(())
    }

    pub fn has_deadlines(&self) -> bool {
        self.model.has_deadlines
    }

    /// Whether a row that was read after commit `seq` has a deadline that passed within `times`.
    pub fn has_expired(&self, claim: &Claim, seq: u64, times: &Times) -> bool {
        let mut deadlines =
            claim.rows.iter().filter_map(|(key, _)| self.model.deadline(claim.table, key, seq));
        deadlines.any(|deadline| deadline.earliest <= *times.end())
    }

    /// Whether the feed may have let go of the commit that follows `after`. It does so only once later
    /// commits fill its retention, so the last one is always there.
    pub fn may_have_outrun(&self, after: u64, retention: Option<Retention>) -> bool {
        retention == Some(Retention::Little) && after + 1 < self.last()
    }

    /// The commit that created a table, unless that has been shown to be dropped.
    pub fn shown_birth(&self, table: usize) -> Option<u64> {
        self.model.birth(table, self.shown)
    }

    pub fn is_created_after(&self, table: usize, seq: u64) -> bool {
        (seq..=self.last()).any(|later| self.model.birth(table, later) > Some(seq))
    }

    /// A counter's total after a commit.
    pub fn counter(&self, table: usize, key: &[u8], seq: u64) -> i64 {
        self.model.counter(table, key, seq)
    }

    /// A comparison has failed. It must have been false after one of these commits, which is durable.
    pub fn mismatched(&mut self, expected: &Claim, mut seqs: RangeInclusive<u64>, times: &Times) -> Verdict {
        let is_false = |&seq: &u64| {
            let Included(key) = &expected.bounds.0 else { unreachable!("a swap compares one key") };
            let deadline = self.model.deadline(expected.table, key, seq);
            // A row that may expire meanwhile has been unlike any value, or none, at some time.
            let is_uncertain =
                deadline.is_some_and(|it| it.earliest <= *times.end() && *times.start() < it.latest);
            is_uncertain || self.model.refute(expected, seq, times).is_some()
        };
        let Some(seq) = seqs.find(is_false) else {
            return Err(
                Guarantee::Isolation.broken(format!("a swap failed, though {expected:?} held throughout"))
            );
        };
        self.count("failed swaps checked");
        self.synced(seq)
    }

    /// The feed has given `found` as the commit after `after`.
    pub fn fed(&mut self, after: u64, seq: Seq, found: Fed) -> Verdict {
        let seq = self.place(seq)?;
        let commit = self.model.commit(seq).filter(|_| seq == after + 1);
        let commit =
            commit.ok_or_else(|| Guarantee::Feed.broken(format!("commit {seq} came after {after}")))?;
        found.check(commit, seq, &self.clock)?;
        self.count("feed commits checked");
        self.followed = seq;
        self.synced(seq)
    }

    /// A checkpoint that began after commit `least` has ended.
    pub fn checkpointed(&mut self, backup: Backup, least: u64, seq: Seq) -> Verdict {
        let seq = self.place(seq)?;
        ensure!(seq >= least, Guarantee::Checkpoints, "one of commit {seq} began after commit {least}");
        self.backups[backup as usize] = self.backups[backup as usize].max(Some(seq));
        self.synced(seq)
    }

    /// Says whether there has ever been damage, which checkpoints share or copy unseen.
    pub fn note_damage(&mut self) -> bool {
        self.has_had_damage |= !Hooks::of(self.sim).damaged_names().is_empty();
        self.has_had_damage
    }

    /// A checkpoint holds the commits up to `seq`, or with `None` there is none.
    pub fn found_backup(&mut self, backup: Backup, seq: Option<Seq>) -> Verdict {
        let seq = seq.map(|seq| self.place(seq)).transpose()?;
        let finished = self.backups[backup as usize];
        ensure!(seq >= finished, Guarantee::Checkpoints, "that of commit {finished:?} now has {seq:?}");
        if seq.is_some() {
            self.count("checkpoints checked");
        }
        self.backups[backup as usize] = seq;
        self.synced(seq.unwrap_or(0))
    }
}
