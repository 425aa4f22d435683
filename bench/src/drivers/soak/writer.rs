//! Makes a script's commits, through the calls that its role is there to try.

use std::time::Duration;

use anyhow::{Result, ensure};
use ringwood::{Batch, Db, Partitioner, Table, TableOptions, Transaction};

use super::database::{EXPIRING, TOTALS, TRANSACTIONS, count_in};
use super::script::{Edit, Role, Script, key};
use crate::dataset::{self, Rows, SEQUENTIAL_ROWS, VALUE_LEN};

const SHORT_LIFE: Duration = Duration::from_secs(5);
const LONG_LIFE: Duration = Duration::from_secs(365 * 86_400);

pub struct Writer {
    script: Script,
    db: Db,
    table: Table,
    expiring: Table,
    totals: Table,
}

impl Writer {
    pub fn new(db: &Db, script: Script) -> Result<Self> {
        let options = match script.role {
            Role::Hashed => TableOptions::new().partitioner(Partitioner::Murmur3).ordered_index(true),
            Role::Expiring => TableOptions::new().ttl(LONG_LIFE),
            _ => TableOptions::new(),
        };
        let table = db.table_with(&script.table_name(), options)?;
        Ok(Self { script, db: db.clone(), table, expiring: db.table(EXPIRING)?, totals: db.table(TOTALS)? })
    }

    /// Writes the rows that the table starts with.
    pub fn fill(&self) -> Result<()> {
        let edits: Vec<Edit> = (0..self.script.rows).map(Edit::Put).collect();
        let per_batch = (1 << 20) / self.script.value_len();
        edits.chunks(per_batch).try_for_each(|edits| Ok(self.db.write(self.batch(edits, 0)).map(drop)?))
    }

    pub fn commit(&self, commit: u64) -> Result<()> {
        let edits = self.script.edits(commit);
        match (self.script.role, &edits[..]) {
            (Role::Counter, _) => {
                let total = self.totals.add(self.script.table_name(), 1)?;
                ensure!(total as u64 == commit, "addition {commit} to a counter gave {total}");
            }
            (Role::Transactions, _) => self.db.transact(|tx| self.transact(tx, &edits, commit))?,
            (Role::Expiring, _) => {
                let (mut batch, mut rows) = (self.batch(&edits, commit), Rows::new(VALUE_LEN));
                for (key, value) in rows.fill(commit * 50..(commit + 1) * 50).iter() {
                    batch.put_with_ttl(&self.expiring, key, value, SHORT_LIFE);
                }
                self.db.write(batch)?;
            }
            (_, &[Edit::Put(row)]) => _ = self.table.put(key(row), self.value(row, commit))?,
            (_, &[Edit::Delete(row)]) => _ = self.table.delete(key(row))?,
            _ => _ = self.db.write(self.batch(&edits, commit))?,
        }
        Ok(())
    }

    fn transact(&self, tx: &Transaction, edits: &[Edit], commit: u64) -> Result<()> {
        let total = count_in(tx.get(&self.totals, TRANSACTIONS)?)?;
        tx.put(&self.totals, TRANSACTIONS, (total + 1).to_le_bytes());
        for row in tx.range(&self.table, key(commit % self.script.rows)..).take(3) {
            let (key, value) = row?;
            let version = dataset::version_of(key[..].try_into()?, &value, VALUE_LEN)?;
            ensure!(version < commit, "transaction {commit} read a row from {version}");
        }
        tx.write(&self.batch(edits, commit));
        Ok(())
    }

    fn value(&self, row: u64, commit: u64) -> Vec<u8> {
        let mut rows = Rows::new(self.script.value_len());
        rows.fill_version(SEQUENTIAL_ROWS.start + row, commit)
            .single()
            .map_or(Vec::new(), |(_, value)| value.to_vec())
    }

    fn batch(&self, edits: &[Edit], commit: u64) -> Batch {
        let mut batch = Batch::new();
        for edit in edits {
            match *edit {
                Edit::Put(row) => batch.put(&self.table, key(row), self.value(row, commit)),
                Edit::Delete(row) => batch.delete(&self.table, key(row)),
                Edit::DeleteRange(ref rows) => {
                    batch.delete_range(&self.table, key(rows.start)..key(rows.end))
                }
            }
        }
        batch
    }
}
