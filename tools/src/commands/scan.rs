//! `ringwood scan`

use std::ops::Bound::Unbounded;

use anyhow::{Result, anyhow};
use clap::Args;
use ringwood::{Access, ErrorKind, Partitioner, Table, Value};

use super::Answer;
use crate::database::{Settings, Target};
use crate::keys::{KeySpelling, Selection};
use crate::output::messages;
use crate::output::progress::Progress;
use crate::output::results::{self, Results};
use crate::spelling::{Spelling, json};

const EXAMPLES: &str = r#"A line is the key, a tab and the value, with the escapes \\, \t, \n, \r and \xNN.
In JSON, a key or value that is not UTF-8 appears as "key_hex" or "value_hex".

In a table with key types, --prefix, --from and --to take a key's leading parts, with commas between them. --from and --to compare values, so --from is the lesser on a descending part too.
A hashed table with no ordered index gives all its rows in token order, or those of one partition in key order.

Examples:
  ringwood scan data users --from a --to c
  ringwood scan data users --prefix gr --json
  ringwood scan data users --reverse --limit 10
  ringwood scan data users --count
  ringwood scan data scores --prefix ada
  ringwood scan data scores --from ada,1840 --to ada,1850"#;

/// Print rows in key order, one a line
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Scan {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    selection: Selection,
    /// Go from the last key to the first
    #[arg(long)]
    reverse: bool,
    /// Stop after this many rows
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Print only the number of rows
    #[arg(long)]
    count: bool,
    /// Print each row as {"key": "…", "value": "…"}
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    spelling: Spelling,
}

impl Scan {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let (db, table) = match self.target.open(&settings.for_one_pass(), Access::Read)? {
            // An index leads to the rows at random, and comes back to each block.
            (_, table) if table.options().ordered_index => self.target.open(settings, Access::Read)?,
            opened => opened,
        };
        let keys = KeySpelling::new(self.spelling, Some(&table));
        let bounds = self.selection.bounds(&keys)?;
        if is_in_token_order(&table) && bounds == (Unbounded, Unbounded) && !self.count {
            messages::note("The table is hashed and has no --ordered-index, so its rows are in token order.");
        }
        let rows = table.range(bounds);
        let rows = rows.map(|row| row.map_err(|error| explain(&table, error)));
        if self.reverse { self.report(&keys, rows.rev()) } else { self.report(&keys, rows) }?;
        db.close()?;
        Ok(Answer::Yes)
    }

    fn report(&self, keys: &KeySpelling, rows: impl Iterator<Item = Result<(Value, Value)>>) -> Result<()> {
        // Rows bound for the terminal, even by way of a pager, would be drawn over.
        let progress = (self.count || results::go_to_a_file()).then(|| Progress::rows("Scanning"));
        let mut results = Results::new();
        let mut line = Vec::new();
        let mut count: u64 = 0;
        for row in rows.take(self.limit.unwrap_or(usize::MAX)) {
            let (key, value) = row?;
            if !self.count {
                line.clear();
                self.spell_row(keys, &key, &value, &mut line)?;
                results.line(&line)?;
            }
            count += 1;
            if let Some(progress) = &progress {
                progress.set_rows(count);
            }
        }
        drop(progress);
        if self.count {
            results.line(count.to_string().as_bytes())?;
        }
        results.finish()
    }

    fn spell_row(&self, keys: &KeySpelling, key: &[u8], value: &[u8], line: &mut Vec<u8>) -> Result<()> {
        if self.json {
            return json::row(&keys.spell(key)?, value, self.spelling, line);
        }
        keys.print(key, line)?;
        line.push(b'\t');
        self.spelling.print(value, line);
        Ok(())
    }
}

fn is_in_token_order(table: &Table) -> bool {
    table.options().partitioner != Partitioner::ByteOrdered && !table.options().ordered_index
}

/// Puts the engine's refusal of a range in this command's terms.
fn explain(table: &Table, error: ringwood::Error) -> anyhow::Error {
    if error.kind() != ErrorKind::InvalidInput || !is_in_token_order(table) {
        return error.into();
    }
    let partition = match table.options().partition_parts {
        Some(parts) => format!("the first {} of each key", messages::counted(parts as u64, "part")),
        None => "each whole key".to_owned(),
    };
    anyhow!(
        "Table {:?} hashes {partition}, and these keys span partitions. Scan one partition or the whole \
         table, or load the rows into a table created with --ordered-index.",
        table.name()
    )
}
