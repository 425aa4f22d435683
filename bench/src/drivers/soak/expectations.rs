//! What the database must hold, given the commits that were acknowledged.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ringwood::{Access, Db, Table};

use super::database::{TOTALS, TRANSACTIONS, count_in, options};
use super::script::{Edit, Role, Script, key};
use super::writer::Writer;
use crate::dataset::{self, Key};

/// For each key, the commit that put it.
type Contents = BTreeMap<Key, u64>;

pub struct Expectations {
    memory: usize,
    accounts: Vec<Account>,
}

/// One writer's part.
struct Account {
    script: Script,
    commits: u64,
    contents: Contents,
}

impl Expectations {
    /// Creates the database with its tables full, so that it has no reason to grow.
    pub fn create(dir: &Path, rows: u64, memory: usize) -> Result<Self> {
        let db = options(memory).open(dir)?;
        let open = |script: Script| {
            Writer::new(&db, script)?.fill()?;
            Ok(Account { script, commits: 0, contents: (0..script.rows).map(|row| (key(row), 0)).collect() })
        };
        let accounts = Script::all(rows).map(open).collect::<Result<_>>()?;
        db.close()?;
        Ok(Self { memory, accounts })
    }

    /// How many commits each writer has made.
    pub fn commits(&self) -> Vec<u64> {
        self.accounts.iter().map(|account| account.commits).collect()
    }

    pub fn acknowledge(&mut self, writer: usize) {
        self.accounts[writer].advance();
    }

    /// Compares every row of every writer, and takes in the commits that were made but not acknowledged.
    /// It changes no file, so that recovery is left to the next life.
    pub fn check(&mut self, dir: &Path) -> Result<()> {
        let db = options(self.memory).access(Access::Read).open(dir)?;
        for account in &mut self.accounts {
            let (name, commits) = (account.script.table_name(), account.commits);
            account
                .check(&db)
                .with_context(|| format!("table {name}, after {commits} acknowledged commits"))?;
        }
        let transacting = self.accounts.iter().filter(|account| account.script.role == Role::Transactions);
        let made: u64 = transacting.map(|account| account.commits).sum();
        let counted = count_in(table(&db, TOTALS)?.get(TRANSACTIONS)?)?;
        ensure!(counted == made, "{made} transactions have a total of {counted}");
        Ok(db.close()?)
    }
}

fn table(db: &Db, name: &str) -> Result<Table> {
    db.existing_table(name)?.with_context(|| format!("table {name} is missing"))
}

impl Account {
    fn advance(&mut self) {
        self.commits += 1;
        for edit in self.script.edits(self.commits) {
            match edit {
                Edit::Put(row) => _ = self.contents.insert(key(row), self.commits),
                Edit::Delete(row) => _ = self.contents.remove(&key(row)),
                Edit::DeleteRange(rows) => rows.for_each(|row| _ = self.contents.remove(&key(row))),
            }
        }
    }

    fn check(&mut self, db: &Db) -> Result<()> {
        let name = self.script.table_name();
        if self.script.role == Role::Counter {
            let count = count_in(table(db, TOTALS)?.get(name)?)?;
            ensure!(count == self.commits || count == self.commits + 1, "its counter is at {count}");
            self.commits = count;
            return Ok(());
        }
        let read = |row: ringwood::Result<(ringwood::Value, ringwood::Value)>| {
            let (key, value) = row?;
            let key: Key = key[..].try_into()?;
            Ok((key, dataset::version_of(&key, &value, self.script.value_len())?))
        };
        let found: Contents = table(db, &name)?.range(key(0)..).map(read).collect::<Result<_>>()?;
        let Some(difference) = self.difference(&found) else { return Ok(()) };
        self.advance();
        match self.difference(&found) {
            Some(later) => bail!("{difference}; and if one more was made, {later}"),
            None => Ok(()),
        }
    }

    fn difference(&self, found: &Contents) -> Option<String> {
        if *found == self.contents {
            return None;
        }
        let key = self
            .contents
            .keys()
            .chain(found.keys())
            .find(|key| found.get(*key) != self.contents.get(*key))?;
        let [found, expected] = [found, &self.contents].map(|contents| {
            contents.get(key).map_or("absent".to_owned(), |commit| format!("from commit {commit}"))
        });
        Some(format!("key {} is {found} and should be {expected}", hex::encode(key)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_commit_of_each_writer_may_be_unaccounted_for() {
        const MEMORY: usize = 16 << 20;
        // The writer, the commits that it makes, those acknowledged, and whether that is sound.
        let cases =
            [(0, 40, 40, true), (8, 3, 2, true), (0, 32, 33, false), (5, 4, 2, false), (10, 1, 2, false)];
        for (writer, made, acknowledged, is_sound) in cases {
            let dir = tempfile::tempdir().unwrap();
            let mut expected = Expectations::create(dir.path(), 200, MEMORY).unwrap();
            let db = options(MEMORY).open(dir.path()).unwrap();
            let maker = Writer::new(&db, expected.accounts[writer].script).unwrap();
            (1..=made).for_each(|commit| maker.commit(commit).unwrap());
            db.close().unwrap();
            (0..acknowledged).for_each(|_| expected.acknowledge(writer));
            assert_eq!(expected.check(dir.path()).is_ok(), is_sound, "writer {writer}");
            assert!(!is_sound || expected.commits()[writer] == made);
        }
    }
}
