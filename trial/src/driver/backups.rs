//! Checkpoints. Each goes into one of two directories, again and again, and a crash may cut it short.

use super::{names::RESTORED, state::Driver};
use crate::{
    layout::{DATA_DIR, backup_dir},
    plan::{Backup, Ending},
    session::Session,
    violation::{Guarantee, Verdict},
};
use ringwood::{
    Access, ErrorKind, Options,
    sim::{Fault, hooks::Hooks},
};

impl Driver<'_> {
    /// Each directory holds the last checkpoint that was finished there, or a later one, whole.
    pub(super) fn check_backups(&mut self) -> Verdict {
        if self.session.is_some() || self.oracle.borrow_mut().note_damage() {
            return Ok(());
        }
        let trap = Hooks::of(self.sim).replace_trap(None);
        for backup in [Backup::SameDisk, Backup::OtherDisk] {
            self.check_backup(backup).map_err(|violation| violation.of(Guarantee::Checkpoints))?;
        }
        Hooks::of(self.sim).replace_trap(trap);
        Ok(())
    }

    /// The power fails, and the database is replaced by its checkpoint on the same disk, if there is one.
    pub(super) fn restore(&mut self) -> Verdict {
        self.end(Ending::Crash(Fault::PowerCut))?;
        self.free();
        self.check_backups()?;
        let oracle = &mut *self.oracle.borrow_mut();
        // A checkpoint has its log inside it.
        let can_restore = self.log_disk.is_none() && !oracle.note_damage();
        let Some(place) = oracle.backup(Backup::SameDisk).filter(|&place| can_restore && place > 0) else {
            return Ok(());
        };
        self.sim.remove(DATA_DIR);
        self.sim.remove(backup_dir(Backup::OtherDisk));
        assert!(self.sim.rename(backup_dir(Backup::SameDisk), DATA_DIR), "a checkpoint can be renamed");
        oracle.restored(place);
        self.count(RESTORED);
        Ok(())
    }

    fn check_backup(&self, backup: Backup) -> Verdict {
        let is_begun = self.sim.files().iter().any(|(path, _)| path.starts_with(backup_dir(backup)));
        let opened = is_begun
            .then(|| self.sim.open(Options::new().shards(1).access(Access::Read), backup_dir(backup)));
        match opened {
            Some(Ok(db)) => {
                self.oracle.borrow_mut().found_backup(backup, Some(db.snapshot().seq()))?;
                let times = self.oracle.borrow_mut().times_in_copy();
                Session::new(self.sim, self.oracle, self.machine, db, None).survey_copy(&times)
            }
            Some(Err(error)) if error.kind() != ErrorKind::InvalidInput => {
                Err(Guarantee::Checkpoints.broken(format!("{error:?}")))
            }
            _ => self.oracle.borrow_mut().found_backup(backup, None),
        }
    }
}
