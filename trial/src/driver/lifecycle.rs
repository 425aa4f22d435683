//! Opening, recovering and ending.

use super::{DATA_DIR, Driver, Session, hardship::IN_RECOVERY, is_in_database};
use crate::{
    layout::BLOCK,
    plan::{Ending, Opening, Retention, TABLES, Wait},
    violation::{Guarantee, Verdict, ensure},
};
use ringwood::{
    Access, Db, ErrorKind, Options,
    sim::{Fault, hooks::Hooks},
};

impl<'a> Driver<'a> {
    /// Does nothing if the database cannot be created yet.
    pub(super) fn with_session(&mut self, work: impl FnOnce(&Session<'a>) -> Verdict) -> Verdict {
        if self.oracle.borrow().is_dead() || self.oracle.borrow().is_closing() {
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
        let Opening { shards, memory, sync_window, .. } = self.opening;
        let access = if is_read_only { Access::Read } else { Access::Create };
        let options = Options::new().log_dir(self.log_dir()).access(access);
        let retention = self.machine.feed.filter(|_| !is_read_only).map(|feed| match feed {
            Retention::Little => 16 << 10,
            Retention::All => 1 << 40,
        });
        let options = retention.into_iter().fold(options, Options::change_retention);
        let options = shards.into_iter().fold(options, Options::shards);
        let options = memory.into_iter().fold(options, Options::memory);
        sync_window.into_iter().fold(options, Options::sync_window)
    }

    /// Tries again after each fault. If damage refuses the opening, undoing that must be enough.
    fn open(&mut self) -> Verdict<Option<Session<'a>>> {
        // Damage during a recovery would come too late for the oracle to see what it does to the log.
        self.cancel_silent_fault();
        loop {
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
                    self.oracle.borrow_mut().succeeded(attempt);
                    self.oracle.borrow_mut().recovered(db.snapshot().seq(), has_damaged_tail)?;
                    let session = Session::new(
                        (self.sim, self.oracle),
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
        oracle.count(if oracle.is_dead() { "verified after a crash" } else { "verified after closing" });
        Ok(())
    }

    fn relent(&mut self) -> Verdict {
        self.sim.cancel();
        self.recovery_traps.clear();
        self.free();
        self.end(Ending::Crash(Fault::PowerCut))?;
        self.opening = Opening::default();
        self.repair();
        self.oracle.borrow_mut().note_damage();
        Hooks::of(self.sim).forget_damaged_names();
        Ok(())
    }

    pub(super) fn drain(&mut self) -> Verdict {
        self.relent()?;
        self.with_session(|session| {
            (0..TABLES.len())
                .try_for_each(|table| session.sim.block_on(session.drop_table(Wait::Blocking, table)))?;
            session.upkeep_blocking(Db::compact).map(drop)
        })?;
        let mut files = self.sim.files();
        files.retain(|(path, _)| {
            is_in_database(path) && path.extension().is_some_and(|kind| kind == "run" || kind == "blob")
        });
        // One run has the next table's number.
        let is_drained = files.iter().map(|(_, len)| len).eq(&[BLOCK as u64]);
        ensure!(is_drained, Guarantee::Bounds, "a database with no tables keeps {files:?}");
        Ok(())
    }

    /// Whatever has happened, after a last power cut all is there.
    pub(super) fn finish(&mut self) -> Verdict {
        self.relent()?;
        self.with_session(|_| Ok(()))?;
        self.end(Ending::Close)?;
        self.check_backups()
    }
}
