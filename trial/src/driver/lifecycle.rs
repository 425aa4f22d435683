//! Opening, recovering and ending.

use super::{names::IN_RECOVERY, state::Driver};
use crate::{
    layout::DATA_DIR,
    plan::{Ending, Opening, Retention, TABLES},
    session::Session,
    violation::{Guarantee, Verdict, ensure},
};
use ringwood::{Access, ErrorKind, Options, sim::hooks::Hooks};

impl<'a> Driver<'a> {
    /// Does nothing if the database cannot be created yet.
    pub(super) fn with_session(&mut self, work: impl FnOnce(&Session<'a>) -> Verdict) -> Verdict {
        if self.oracle.borrow().conditions.is_dead() || self.oracle.borrow().conditions.is_closing() {
            self.end(Ending::Drop)?;
        }
        if self.session.is_none() {
            self.session = self.open()?;
        }
        let Some(session) = &self.session else { return Ok(()) };
        session.create_tables()?;
        session.begin_step()?;
        work(session)
    }

    pub(super) fn options(&self, is_read_only: bool) -> Options {
        let Opening { shards, memory, sync_window, log_writes, .. } = self.opening;
        let access = if is_read_only { Access::Read } else { Access::Create };
        let mut options = Options::new().log_dir(self.log_dir()).access(access);
        if let Some(feed) = self.machine.feed.filter(|_| !is_read_only) {
            options = options.change_retention(match feed {
                Retention::Little => 16 << 10,
                Retention::All => 1 << 40,
            });
        }
        if let Some(neighbours) = &self.neighbours {
            options = options.runtime(neighbours.runtime());
        } else if let Some(shards) = shards {
            options = options.shards(shards);
        }
        if let Some(bytes) = memory {
            options = options.memory(bytes);
        }
        if let Some(in_flight) = log_writes {
            options = options.log_writes(in_flight);
        }
        if let Some(window) = sync_window {
            options = options.sync_window(window);
        }
        options
    }

    /// Tries again after each fault. If damage refuses the opening, undoing that must be enough.
    fn open(&mut self) -> Verdict<Option<Session<'a>>> {
        // Damage during a recovery would come too late for the oracle to see what it does to the log.
        self.cancel_silent_fault();
        loop {
            self.with_neighbours(|_| Ok(()))?;
            let is_read_only = self.opening.is_read_only && self.oracle.borrow().has_durable_commits();
            let has_damaged_tail = self.oracle.borrow_mut().excuse_log_tail(self.log_dir());
            let attempt = self.oracle.borrow_mut().begin_opening(is_read_only);
            let hooks = Hooks::of(self.sim);
            let trap = hooks.trap().or_else(|| self.recovery_traps.pop_front());
            hooks.replace_trap(trap);
            hooks.replace_most_open_files(0);
            let changes = hooks.counts().changes;
            let opened = self.sim.open(self.options(is_read_only), DATA_DIR);
            if trap.is_some() && Hooks::of(self.sim).trap().is_none() {
                self.count(IN_RECOVERY);
            }
            let error = match opened {
                Ok(db) => {
                    if has_damaged_tail {
                        Hooks::of(self.sim).accept_damage(self.log_dir());
                    }
                    self.oracle.borrow_mut().conditions.succeeded(attempt);
                    self.oracle.borrow_mut().recovered(db.snapshot().seq(), has_damaged_tail)?;
                    let session = Session::new(
                        self.sim,
                        self.oracle,
                        self.machine,
                        db,
                        is_read_only.then_some(changes),
                    );
                    (0..TABLES.len()).for_each(|table| session.find_table(table));
                    return session.survey(self.opening.stays_cold).map(|()| Some(session));
                }
                Err(error) => error,
            };
            self.oracle.borrow_mut().failed(attempt, &error)?;
            match error.kind() {
                ErrorKind::NoSpace if !self.oracle.borrow().has_durable_commits() => return Ok(None),
                ErrorKind::NoSpace if self.oracle.borrow().conditions.is_full() => self.free(),
                ErrorKind::Corrupt | ErrorKind::InvalidInput => {
                    let is_damaged = Hooks::of(self.sim).is_damaged();
                    ensure!(is_damaged, Guarantee::Damage, "with no damage left, opening gave {error:?}");
                    self.repair();
                }
                _ => {}
            }
        }
    }

    pub(super) fn end(&mut self, ending: Ending) -> Verdict {
        if let Ending::Crash(fault) = ending {
            self.sim.inject(fault);
        }
        self.session.take().map_or(Ok(()), |session| session.end(ending))
    }

    /// No crash, failed request or full disk may leave anything that looks like damage.
    pub(super) fn verify(&self) -> Verdict {
        let oracle = &mut *self.oracle.borrow_mut();
        if self.session.is_some() || !oracle.has_durable_commits() || oracle.note_damage() {
            return Ok(());
        }
        let trap = Hooks::of(self.sim).replace_trap(None);
        let findings = self.sim.examiner().verify(DATA_DIR).map(|verification| verification.findings);
        Hooks::of(self.sim).replace_trap(trap);
        ensure!(findings.as_ref().is_ok_and(Vec::is_empty), Guarantee::Soundness, "it gave {findings:?}");
        oracle.count(if oracle.conditions.is_dead() {
            "verified after a crash"
        } else {
            "verified after closing"
        });
        Ok(())
    }
}
