//! Which errors a call may give. Each needs a cause, and some causes must give one.

use super::Edit;
use crate::{
    counts::Counts,
    violation::{Guarantee, Verdict, ensure},
};
use ringwood::{
    Error, ErrorKind,
    sim::{
        Fault, RequestKind, Simulation,
        hooks::{Hooks, Strike},
    },
};
use std::{
    ops::Bound::{Excluded, Included},
    time::SystemTime,
};

/// On a disk that fills while the reserve is whole, so many small deletes must succeed.
/// Each opening takes a new segment, and counts as several.
const DELETES_IN_RESERVE: u32 = 16;
const DELETES_PER_OPENING: u32 = 4;

/// What the database is going through.
pub(crate) struct Conditions<'a> {
    sim: &'a Simulation,
    /// The process that began the opening, and how many faults had struck by then, and by its end.
    life: u64,
    strikes_before: usize,
    strikes_when_open: usize,
    is_read_only: bool,
    /// Writes have stopped, or should have.
    is_stopped: bool,
    closing_since: Option<SystemTime>,
    is_full: bool,
    /// The disk has been full during this opening.
    was_full: bool,
    deletes_owed: u32,
    /// Files have been written whose failure fails only their own call.
    has_side_work: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Open,
    Read,
    Write,
    /// A write that only deletes, and little.
    Delete,
    /// A write that reads first, or that waits for other commits.
    Update,
    /// Flushing, compacting, syncing, taking a checkpoint or closing.
    Maintenance,
}

/// A call that has begun.
#[derive(Clone, Copy)]
pub(crate) struct Attempt {
    purpose: Purpose,
    strikes_before: usize,
    was_stopped: bool,
}

impl Attempt {
    /// Whether it can be left in doubt by commits other than its own.
    pub fn waits_for_others(self) -> bool {
        self.purpose == Purpose::Update
    }
}

impl Purpose {
    pub fn of(edits: &[Edit]) -> Self {
        match edits {
            [Edit::Delete(_, key)] if key.len() < 100 => Self::Delete,
            [Edit::Delete(super::CATALOG, _), _] => Self::Delete,
            _ => Self::Write,
        }
    }
}

fn is_loud(strike: &Strike) -> bool {
    matches!(strike.fault, Fault::IoError | Fault::ShortWrite)
}

/// What the rest of the oracle knows that bears on an error.
pub(super) struct Circumstances {
    pub has_durable_commits: bool,
    /// Opening must find room in the log for what is in it.
    pub has_deferred_file: bool,
    /// The driver uses a table's handle until it has been shown the drop.
    pub has_unseen_drop: bool,
}

impl<'a> Conditions<'a> {
    pub(super) fn new(sim: &'a Simulation) -> Self {
        Self {
            sim,
            life: 0,
            strikes_before: 0,
            strikes_when_open: 0,
            is_read_only: false,
            is_stopped: false,
            closing_since: None,
            is_full: false,
            was_full: false,
            deletes_owed: 0,
            has_side_work: false,
        }
    }

    pub(super) fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    pub(super) fn closing_since(&self) -> Option<SystemTime> {
        self.closing_since
    }

    fn has_struck(&self, since: usize, is_it: impl Fn(&Strike) -> bool) -> bool {
        Hooks::of(self.sim).strikes_after(since).iter().any(is_it)
    }

    fn strikes(&self) -> usize {
        Hooks::of(self.sim).counts().strikes
    }

    pub fn is_dead(&self) -> bool {
        Hooks::of(self.sim).counts().crashes != self.life
    }

    /// Whether nothing has kept this opening from doing its work.
    pub fn is_untroubled(&self) -> bool {
        !self.is_dead() && !self.was_full && !self.has_struck(self.strikes_before, is_loud)
    }

    pub(super) fn begin_opening(&mut self, is_read_only: bool) -> Attempt {
        let Self { is_full, deletes_owed, .. } = *self;
        let life = Hooks::of(self.sim).counts().crashes;
        *self = Self {
            sim: self.sim,
            life,
            strikes_before: self.strikes(),
            strikes_when_open: self.strikes(),
            is_read_only,
            is_stopped: is_read_only,
            closing_since: None,
            is_full,
            was_full: is_full,
            deletes_owed: deletes_owed.saturating_sub(DELETES_PER_OPENING),
            has_side_work: false,
        };
        self.begin(Purpose::Open)
    }

    pub(super) fn begin_closing(&mut self, now: SystemTime) {
        self.closing_since.get_or_insert(now);
    }

    pub fn is_full(&self) -> bool {
        self.is_full
    }

    pub fn is_closing(&self) -> bool {
        self.closing_since.is_some()
    }

    pub fn begin(&self, purpose: Purpose) -> Attempt {
        Attempt { purpose, strikes_before: self.strikes(), was_stopped: self.is_stopped }
    }

    pub fn disk_filled(&mut self, has_reserve: bool) {
        self.deletes_owed = if has_reserve && !self.is_full { DELETES_IN_RESERVE } else { 0 };
        self.is_full = true;
        self.was_full = true;
    }

    /// An ingestion or a checkpoint begins, which may take the room that a reserve has left.
    pub fn begin_side_work(&mut self) {
        self.has_side_work = true;
        self.deletes_owed = 0;
    }

    /// A delete with a huge key can take all of the reserve, or of the memory that deletes may overdraw.
    pub fn note_size(&mut self, edits: &[Edit]) {
        let is_huge = |key: &[u8]| key.len() > crate::layout::BLOCK;
        let has_huge_key = |edit: &Edit| match edit {
            Edit::Delete(_, key) => is_huge(key),
            Edit::DeleteRange(_, (start, end)) => [start, end]
                .iter()
                .any(|bound| matches!(bound, Included(key) | Excluded(key) if is_huge(key))),
            _ => false,
        };
        if self.is_full && edits.iter().any(has_huge_key) {
            self.deletes_owed = 0;
        }
    }

    pub fn disk_freed(&mut self) {
        self.is_full = false;
    }

    /// A failed write or sync has stopped writes by now, unless its job had failed already.
    pub(super) fn note_stop(&mut self) {
        let is_fatal = |strike: &Strike| {
            let is_of_database = strike.path.as_deref().is_some_and(crate::layout::is_in_database);
            strike.fault == Fault::IoError && strike.kind != Some(RequestKind::Read) && is_of_database
        };
        let is_only_trouble =
            !self.was_full && !self.has_side_work && Hooks::of(self.sim).damaged_names().is_empty();
        self.is_stopped |= is_only_trouble && self.has_struck(self.strikes_when_open, is_fatal);
    }

    pub fn succeeded(&mut self, attempt: Attempt) {
        if attempt.purpose == Purpose::Open {
            self.strikes_when_open = self.strikes();
        }
    }

    /// A write has been given a place in the commit order.
    pub(super) fn accepted(&mut self, attempt: Attempt, counts: &mut Counts) -> Verdict {
        ensure!(!attempt.was_stopped, Guarantee::Failure, "a write was admitted after writes had to stop");
        if self.is_full {
            let cost = if attempt.purpose == Purpose::Delete { 1 } else { DELETES_PER_OPENING };
            self.deletes_owed = self.deletes_owed.saturating_sub(cost);
            counts.add("writes admitted on a full disk");
        }
        Ok(())
    }

    pub(super) fn failed(
        &mut self,
        attempt: Attempt,
        error: &Error,
        known: Circumstances,
        counts: &mut Counts,
    ) -> Verdict {
        let (guarantee, name, is_allowed) = match error.kind() {
            ErrorKind::Corrupt => {
                (Guarantee::Damage, "errors: Corrupt", self.explains_damage(attempt, error))
            }
            ErrorKind::NoSpace => {
                (Guarantee::FullDisk, "errors: NoSpace", self.explains_no_space(attempt, &known))
            }
            ErrorKind::Io => (Guarantee::Failure, "errors: Io", self.explains_io(attempt)),
            ErrorKind::OutcomeUnknown => {
                (Guarantee::Failure, "errors: OutcomeUnknown", self.explains_stop(attempt))
            }
            ErrorKind::ReadOnly => {
                let is_allowed = self.is_read_only || self.explains_stop(attempt);
                (Guarantee::Failure, "errors: ReadOnly", is_allowed)
            }
            ErrorKind::TableDropped => (Guarantee::Reads, "errors: TableDropped", known.has_unseen_drop),
            ErrorKind::Closed => (Guarantee::Failure, "errors: Closed", self.is_closing()),
            ErrorKind::InvalidInput => {
                (Guarantee::Damage, "errors: InvalidInput", self.explains_stranger(attempt))
            }
            _ => (Guarantee::Failure, "errors: other", false),
        };
        ensure!(is_allowed, guarantee, "{:?} failed without cause: {error:?}", attempt.purpose);
        if attempt.was_stopped && matches!(attempt.purpose, Purpose::Write | Purpose::Delete) {
            let is_refusal = matches!(error.kind(), ErrorKind::ReadOnly | ErrorKind::Closed);
            ensure!(is_refusal, Guarantee::Failure, "after writes had stopped, one gave {error:?}");
        }
        self.is_stopped |= matches!(error.kind(), ErrorKind::OutcomeUnknown | ErrorKind::ReadOnly);
        counts.add(name);
        Ok(())
    }

    /// Damage never fails a write, and the error names a file that was damaged.
    fn explains_damage(&self, attempt: Attempt, error: &Error) -> bool {
        let message = error.to_string();
        let is_named = |path: &std::path::PathBuf| {
            // Without the file that says whose it is, the whole log counts as missing.
            let is_log = path.ends_with(crate::layout::LOG_OWNER) && message.contains("log is missing");
            is_log || message.contains(&*path.to_string_lossy())
        };
        !matches!(attempt.purpose, Purpose::Write | Purpose::Delete)
            && Hooks::of(self.sim).damaged_names().iter().any(is_named)
    }

    /// A manifest that is misdirected onto another is intact, and makes that directory another database's.
    fn explains_stranger(&self, attempt: Attempt) -> bool {
        let is_manifest = |path: &std::path::PathBuf| path.ends_with(crate::layout::MANIFEST);
        matches!(attempt.purpose, Purpose::Open | Purpose::Maintenance)
            && self.has_struck(0, |strike| strike.fault == Fault::MisdirectedWrite)
            && Hooks::of(self.sim).damaged_names().iter().any(is_manifest)
    }

    fn explains_no_space(&self, attempt: Attempt, known: &Circumstances) -> bool {
        let Self { is_full, was_full, deletes_owed, strikes_before, .. } = *self;
        let was_refused_room = self.has_struck(strikes_before, |strike| strike.fault == Fault::ShortWrite);
        was_refused_room
            || match attempt.purpose {
                Purpose::Read => false,
                Purpose::Open => {
                    is_full && (!known.has_durable_commits || (known.has_deferred_file && deletes_owed == 0))
                }
                Purpose::Write | Purpose::Update => is_full,
                Purpose::Delete => is_full && deletes_owed == 0,
                Purpose::Maintenance => was_full,
            }
    }

    /// A read fails only if a request fails while it runs.
    fn explains_io(&self, attempt: Attempt) -> bool {
        self.is_dead()
            || match attempt.purpose {
                Purpose::Read => self.has_struck(attempt.strikes_before, |strike| {
                    matches!(strike.kind, Some(RequestKind::Read | RequestKind::Opening))
                }),
                _ => self.has_struck(self.strikes_before, is_loud),
            }
    }

    /// Neither a failed read nor a full disk stops writes, unless the log itself is refused room.
    fn explains_stop(&self, attempt: Attempt) -> bool {
        let can_stop = |strike: &Strike| match strike.fault {
            Fault::IoError => strike.kind != Some(RequestKind::Read),
            Fault::ShortWrite => strike.kind == Some(RequestKind::SyncedWrite),
            _ => false,
        };
        attempt.purpose != Purpose::Read && (self.is_dead() || self.has_struck(self.strikes_before, can_stop))
    }
}
