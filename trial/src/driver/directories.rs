//! What other programs do to the directories of an open database, and what they can find there.

use super::{
    names::{DELETED, RENAMED, REPLACED},
    state::Driver,
};
use crate::{
    layout::{DATA_DIR, SEPARATE_LOG_DIR, is_in_database},
    plan::{Bytes, Call, Change, Deletion, Ending, PLAIN, Style},
    session::Session,
    violation::{Guarantee, Verdict, ensure},
};
use ringwood::{
    Db, Result,
    sim::{Fault, hooks::Hooks},
};
use std::{
    path::{Path, PathBuf},
    time::Duration,
};

/// No write that begins so long after its directory was deleted may succeed.
const NOTICE: Duration = Duration::from_secs(1);
const SECRET_KEY: &str = "secret";

fn moved(dir: &str) -> PathBuf {
    Path::new(dir).with_file_name("moved")
}

impl Driver<'_> {
    fn dirs(&self) -> &'static [&'static str] {
        if self.log_disk.is_some() { &[DATA_DIR, SEPARATE_LOG_DIR] } else { &[DATA_DIR] }
    }

    /// Looks at each file that is where the database belongs.
    fn scan_files<T>(&self, look: impl Fn(&[u8]) -> T) -> Vec<(PathBuf, T)> {
        let paths = self.sim.files().into_iter().map(|(path, _)| path).filter(|path| is_in_database(path));
        paths
            .filter_map(|path| {
                Hooks::of(self.sim).read_file(&path, |stored, _| look(stored)).map(|seen| (path, seen))
            })
            .collect()
    }

    /// Makes another database where this one was, out of sight of the faults and of the counts.
    fn make_neighbour(&self, session: &Session<'_>) -> Verdict {
        let hooks = Hooks::of(self.sim);
        let trap = hooks.replace_trap(None);
        let most_open_files = hooks.replace_most_open_files(0);
        let changes_before = hooks.counts().changes;
        let make = || -> Result<()> {
            let db = self.sim.open(self.options(false), DATA_DIR)?;
            db.table("neighbours")?.put("ada", "1815")?;
            db.flush()?;
            db.close()
        };
        let made = make();
        hooks.replace_trap(trap);
        hooks.replace_most_open_files(most_open_files);
        session.changes_elsewhere.update(|counted| counted + hooks.counts().changes - changes_before);
        made.map_err(|error| {
            Guarantee::Directory.broken(format!("a new database in its place gave {error:?}"))
        })
    }

    /// Renames the directories for the rest of this opening, and then back.
    pub(super) fn displace(&mut self, is_replaced: bool, callers: &[Vec<Call>], ending: Ending) -> Verdict {
        self.with_session(|_| Ok(()))?;
        let Some(session) =
            self.session.as_ref().filter(|session| session.oracle().conditions.is_untroubled())
        else {
            return Ok(());
        };
        // Damage is known by the name that its file had.
        self.cancel_silent_fault();
        self.count(if is_replaced { REPLACED } else { RENAMED });
        for dir in self.dirs() {
            assert!(self.sim.rename(dir, moved(dir)), "{dir} can be renamed");
        }
        if is_replaced {
            self.make_neighbour(session)?;
        }
        let (before, cuts) = (self.scan_files(crc32fast::hash), self.sim.strikes(Fault::PowerCut));
        session.run(callers)?;
        self.end(ending)?;
        // A power cut undoes what the neighbour had no need to sync.
        if !is_replaced || self.sim.strikes(Fault::PowerCut) == cuts {
            let after = self.scan_files(crc32fast::hash);
            ensure!(
                after == before,
                Guarantee::Directory,
                "what took its place was {before:?}, and is {after:?}"
            );
        }
        for dir in self.dirs() {
            self.sim.remove(dir);
            assert!(self.sim.rename(moved(dir), dir), "{dir} can be renamed back");
        }
        Ok(())
    }

    /// The model ends here.
    pub(super) fn delete(&mut self, Deletion { is_of_log, pause }: Deletion) -> Verdict {
        self.with_session(|_| Ok(()))?;
        let session = self.session.take().expect("nothing keeps the database from opening");
        let table = session.table(PLAIN).expect("nothing keeps a table from being created");
        self.count(DELETED);
        self.sim.remove(if is_of_log { self.log_dir() } else { Path::new(DATA_DIR) });
        let deleted_at = self.sim.elapsed();
        while let Some(pause) = pause {
            session.sleep(pause);
            let waited = self.sim.elapsed() - deleted_at;
            if table.put("ada", "1815").is_err() {
                break;
            }
            ensure!(waited < NOTICE, Guarantee::Directory, "a put succeeded {waited:?} after the deletion");
        }
        ensure!(session.db.close().is_err(), Guarantee::Directory, "closing succeeded after the deletion");
        Ok(())
    }

    /// Puts a secret, lets the callers run, deletes it and compacts. No file may hold it then.
    pub(super) fn purge(&mut self, secret: &Bytes, callers: &[Vec<Call>]) -> Verdict {
        let (key, mut is_purged) = (Bytes::of(SECRET_KEY), false);
        self.with_session(|session| {
            let write = |change| session.sim.block_on(session.write(Style::Async, &[change]));
            write(Change::Put(PLAIN, key.clone(), secret.clone()))?;
            session.run(callers)?;
            session.release()?;
            session.drop_snapshots();
            let is_deleted = write(Change::Delete(PLAIN, key))?;
            is_purged = is_deleted && session.maintain_blocking(Db::compact)? && session.is_undisturbed();
            Ok(())
        })?;
        if !is_purged || self.machine.feed.is_some() || self.oracle.borrow_mut().note_damage() {
            return Ok(());
        }
        // A long value may be split among frames, so its beginning is looked for.
        let start = &secret[..16];
        let mut holders = self.scan_files(|bytes| bytes.windows(start.len()).any(|window| window == start));
        holders.retain(|(_, holds_it)| *holds_it);
        ensure!(holders.is_empty(), Guarantee::Purging, "it is in {holders:?}");
        self.oracle.borrow_mut().count("purges checked");
        Ok(())
    }
}
