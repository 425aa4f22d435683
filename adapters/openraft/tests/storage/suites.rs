//! openraft's own suites, on real files.

use crate::support::{Command, Entry, Log, Machine, Rows, Types, entry, group, id, rows};
use openraft::{
    StorageError,
    entry::RaftEntry,
    testing::{
        blank_ent,
        log::{ApplicationStoreBuilder, ApplicationSuite, StoreBuilder, Suite},
        membership_ent,
    },
};
use ringwood::{Db, Options};
use std::{
    io,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};
use tempfile::TempDir;

/// Every case gets a group of the same database, so groups that leak into each other fail the suite.
struct Groups {
    db: Db,
    count: AtomicUsize,
    _dir: TempDir,
}

impl Groups {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let db = Options::new().memory(64 << 20).open(dir.path()).unwrap();
        Self { db, count: AtomicUsize::new(0), _dir: dir }
    }
}

impl StoreBuilder<Types, Log, Machine> for Groups {
    async fn build(&self) -> Result<((), Log, Machine), StorageError<Types>> {
        let (log, machine) = group(&self.db, &self.count.fetch_add(1, Relaxed).to_string());
        Ok(((), log, machine))
    }
}

impl ApplicationStoreBuilder<Types, Log, Machine> for Groups {
    type State = Rows;

    fn entries(&self) -> Vec<Entry> {
        vec![
            membership_ent::<Types>(1, 0, 0, vec![[0].into()]),
            entry(id(1, 1), "a", "x"),
            entry(id(1, 2), "a", "yz"),
            entry(id(1, 3), "b", "x"),
            entry(id(1, 4), "c", "x"),
            blank_ent::<Types>(2, 0, 5),
            Entry::new_normal(id(2, 6), Command::Clear { from: "a".into(), to: "c".into() }),
            entry(id(2, 7), "a", "w"),
        ]
    }

    fn expected_responses(&self) -> Vec<usize> {
        vec![0, 1, 3, 1, 1, 0, 2, 1]
    }

    fn expected_state(&self) -> Rows {
        [("a".into(), "w".into()), ("c".into(), "x".into())].into()
    }

    async fn read_state(&self, machine: &mut Machine) -> io::Result<Rows> {
        Ok(rows(machine).await)
    }
}

#[tokio::test]
async fn passes_the_storage_suite() {
    Suite::test_all(Groups::new()).await.unwrap();
}

#[tokio::test]
async fn passes_the_application_suite() {
    ApplicationSuite::test_all(&Groups::new()).await.unwrap();
}
