//! Catches stale reads and lost updates.

use anyhow::{Context, Result, ensure};

use super::Workload;
use crate::dataset::{self, Key};
use crate::engines::Engine;

const REMEMBERED: usize = 256;

/// One client's latest updates. A version is the client's number, then a count of its updates.
pub struct Updates {
    latest_version: u64,
    /// Rows and their versions; a newer one may take an older one's place.
    recent: Vec<Option<(u64, u64)>>,
}

fn author(version: u64) -> u64 {
    version >> 40
}

impl Updates {
    /// `client` is above zero, which is the author of loaded and inserted records.
    pub fn new(client: u64) -> Self {
        Self { latest_version: client << 40, recent: vec![None; REMEMBERED] }
    }

    /// The version to write to this row.
    pub fn begin(&mut self, row: u64) -> u64 {
        self.latest_version += 1;
        self.recent[row as usize % REMEMBERED] = Some((row, self.latest_version));
        self.latest_version
    }

    /// Fails unless the value is whole, and is not one that this client knows that it has replaced.
    pub fn check(&self, row: u64, key: &Key, value: Option<&[u8]>, value_len: usize) -> Result<()> {
        let value = value.with_context(|| format!("key {key:02x?} is missing"))?;
        let version = dataset::version_of(key, value, value_len)?;
        if let Some((_, own)) = self.recent[row as usize % REMEMBERED].filter(|recent| recent.0 == row) {
            let is_replaced = version == 0 || (author(version) == author(own) && version != own);
            ensure!(!is_replaced, "key {key:02x?} still has the value from before an acknowledged update");
        }
        Ok(())
    }

    /// Reads back the updates that are remembered.
    pub fn verify(&self, engine: &dyn Engine, workload: &Workload) -> Result<()> {
        let mut reader = engine.reader()?;
        self.recent.iter().flatten().try_for_each(|&(row, _)| {
            reader.get(&dataset::key(row), &mut |key, value| self.check(row, key, value, workload.value_len))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dataset::Rows;

    #[test]
    fn only_a_replaced_value_is_refused() {
        let (mut mine, mut theirs) = (Updates::new(1), Updates::new(2));
        let versions = [0, mine.begin(7), mine.begin(7), theirs.begin(7)];
        let is_accepted = versions.map(|version| {
            let mut rows = Rows::new(100);
            let value = rows.fill_version(7, version).single().map(|(_, value)| value);
            mine.check(7, &dataset::key(7), value, 100).is_ok()
        });
        assert_eq!(is_accepted, [false, false, true, true]);
    }
}
