//! A table's history.

use super::{
    Session,
    findings::{Findings, Lens},
};
use crate::{
    oracle::Purpose,
    plan::{AUDITED, Bytes, Past, Read, Wait},
    violation::{Guarantee, Verdict, ensure},
};
use futures_util::TryStreamExt;
use ringwood::{ErrorKind, Result, Table};
use std::time::SystemTime;

impl Session<'_> {
    /// The last commit that reads see, and the table if it has a history.
    fn audited(&self) -> Verdict<Option<(u64, Table)>> {
        let present = self.visible()?;
        Ok(self.table(AUDITED).filter(|_| self.machine.history.is_some()).map(|table| (present, table)))
    }

    pub async fn read_past(&self, wait: Wait, past: Past, read: &Read) -> Verdict {
        let Some((present, table)) = self.audited()? else { return Ok(()) };
        let (attempt, birth) =
            (self.oracle.borrow().begin(Purpose::Read), self.oracle.borrow().shown_birth(AUDITED));
        let (now, ceiling) = (self.oracle.borrow().now(), self.oracle.borrow().past().ceiling(present));
        let seq_back = |commits| present.saturating_sub(commits).max(birth.unwrap_or(0));
        let opened = match past {
            Past::Commits(back) => {
                let number = self.oracle().number(seq_back(back));
                if wait == Wait::Blocking { table.as_of(number) } else { table.as_of_async(number).await }
            }
            Past::Time(ago) if self.sim.wall_clock() - ago < SystemTime::UNIX_EPOCH => return Ok(()),
            Past::Time(ago) => {
                let time = self.sim.wall_clock() - ago;
                if wait == Wait::Blocking {
                    table.as_of_time(time)
                } else {
                    table.as_of_time_async(time).await
                }
            }
        };
        let opened = match opened {
            Ok(opened) => opened,
            Err(error) if error.kind() == ErrorKind::NotRetained => {
                let oracle = &mut *self.oracle();
                let has_cause = match past {
                    Past::Commits(back) => seq_back(back) < oracle.past().floor(),
                    Past::Time(ago) => oracle.past().may_have_lost(now - ago),
                };
                ensure!(has_cause, Guarantee::History, "{past:?} before commit {present} gave {error:?}");
                oracle.count("errors: NotRetained");
                return Ok(());
            }
            Err(error) => return self.oracle().failed(attempt, &error),
        };
        let found = self.oracle().place(opened.seq())?;
        // Before its birth, a table is as it was at its birth.
        let seq = match past {
            Past::Commits(back) => seq_back(back),
            Past::Time(ago) => {
                self.oracle().stood_at(now - ago, found, present).map(|()| found.max(seq_back(present)))?
            }
        };
        ensure!(seq >= ceiling, Guarantee::History, "commit {seq} is kept, though {ceiling} is too old");
        self.oracle().count("reads of the past");
        let read = async |findings: &mut Findings| findings.gather(&table, Lens::Past(&opened), read).await;
        self.check(AUDITED, Some((seq, now..=now)), read)
            .await
            .map_err(|violation| violation.of(Guarantee::History))
    }

    pub async fn revisions(&self, wait: Wait, key: &Bytes) -> Verdict {
        let Some((seq, table)) = self.audited()? else { return Ok(()) };
        let attempt = self.oracle().begin(Purpose::Read);
        let found: Result<Vec<_>> = match wait {
            Wait::Blocking => table.revisions(key).and_then(Iterator::collect),
            Wait::Async => table.revisions_async(key).try_collect().await,
        };
        let oracle = &mut *self.oracle();
        match found {
            Ok(found) => {
                oracle.past().revisions(key, &found, oracle.past().floor(), seq)?;
                oracle.count("revisions checked");
                Ok(())
            }
            Err(error) => oracle.failed(attempt, &error),
        }
    }
}
