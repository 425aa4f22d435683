//! Creating, changing and dropping tables.

use super::{
    Session,
    commits::Progress,
    held::{Handle, Tables},
};
use crate::{
    oracle::{Edit, Proposal, ProposalKind, Purpose},
    plan::{AUDITED, HASHED, TABLES, Wait},
    violation::{Guarantee, Verdict, ensure},
};
use ringwood::{Partitioner, Result, Table, TableOptions};
use std::time::Duration;

/// All that must be given each time that a table is opened.
fn placement(table: usize) -> TableOptions {
    match table {
        HASHED => TableOptions::new().partitioner(Partitioner::Murmur3).ordered_index(true),
        _ => TableOptions::new(),
    }
}

impl Session<'_> {
    /// `None` if it has not been opened, or has been shown to be dropped.
    pub fn table(&self, table: usize) -> Option<Table> {
        let (birth, handles) = (self.oracle().shown_birth(table), self.handles.borrow());
        handles[table].as_ref().filter(|handle| Some(handle.birth) == birth).map(|it| it.table.clone())
    }

    pub fn tables(&self) -> Tables {
        std::array::from_fn(|table| self.table(table))
    }

    /// Takes a handle of a table that exists, with no commit.
    pub fn find_table(&self, table: usize) {
        let found =
            self.db.existing_table(TABLES[table]).ok().flatten().zip(self.oracle().shown_birth(table));
        self.handles.borrow_mut()[table] = found.map(|(table, birth)| Handle { table, birth });
    }

    /// Makes one of two calls, as `wait` says.
    async fn change_catalog<T>(
        &self,
        wait: Wait,
        edits: Vec<Edit>,
        blocking: impl FnOnce() -> Result<T>,
        awaiting: impl Future<Output = Result<T>>,
    ) -> Verdict {
        let purpose = Purpose::of(&edits);
        if wait == Wait::Blocking {
            let call = async { blocking().map(|_| Progress::Done) };
            return self.commit(purpose, self.propose(edits), call).await.map(drop);
        }
        let proposal = Proposal { edits, kind: ProposalKind::Batch, start: self.oracle().now() };
        self.commit_in_job(purpose, proposal, async { awaiting.await.map(|_| Progress::Done) }).await
    }

    /// Creates a table, or changes the length of its history.
    async fn define_table(&self, wait: Wait, table: usize, history: Option<Duration>) -> Verdict {
        let (name, options) =
            (TABLES[table], history.into_iter().fold(placement(table), TableOptions::history));
        if let Some(length) = history {
            self.oracle().history.propose(length);
        }
        let blocking = || self.db.table_with(name, options.clone());
        let awaiting = async { self.db.table_with_async(name, options.clone()).await };
        self.change_catalog(wait, vec![Edit::define(table, history)], blocking, awaiting).await?;
        self.visible()?;
        self.find_table(table);
        Ok(())
    }

    pub async fn open_table(&self, wait: Wait, table: usize) -> Verdict {
        if self.table(table).is_none() {
            return self.define_table(wait, table, self.machine.history.filter(|_| table == AUDITED)).await;
        }
        let last = self.oracle().last();
        if self.visible()? == last && self.proposals.witness.job().is_none() && self.table(table).is_some() {
            let opened = self.db.table_with(TABLES[table], placement(table));
            let is_left_alone =
                (opened.is_ok() || self.oracle().conditions.is_closing()) && !self.has_admitted_after(last);
            ensure!(is_left_alone, Guarantee::Settings, "opening a table again gave {opened:?}");
        }
        Ok(())
    }

    pub fn create_tables(&self) -> Verdict {
        let mut missing = (0..TABLES.len()).filter(|&table| self.table(table).is_none());
        missing.try_for_each(|table| self.sim.block_on(self.open_table(Wait::Blocking, table)))
    }

    pub async fn keep_history(&self, wait: Wait, length: Duration) -> Verdict {
        self.define_table(wait, AUDITED, self.machine.history.and(Some(length))).await
    }

    pub async fn drop_table(&self, wait: Wait, table: usize) -> Verdict {
        if self.table(table).is_none() {
            return Ok(());
        }
        let name = TABLES[table];
        let awaiting = async { self.db.drop_table_async(name).await };
        self.change_catalog(wait, Edit::drop(table).into(), || self.db.drop_table(name), awaiting).await
    }
}
