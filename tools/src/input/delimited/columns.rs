//! The header's names, and the rows that fit under them.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};

use super::records::Record;
use crate::output::messages::{counted, excerpt};

struct Column {
    name: String,
    /// `"name":`, escaped once for all rows.
    json_label: String,
    /// False where the header's cell is blank and the name is made up.
    named: bool,
}

pub struct Columns {
    columns: Vec<Column>,
    /// The first row's number of cells, which a trailing separator can set apart from the header's.
    row_width: Option<usize>,
}

impl Columns {
    /// Reads the names from the header.
    pub fn new(header: &Record) -> Result<Self> {
        let columns = header.cells().map(str::trim).enumerate().map(|(position, cell)| {
            let named = !cell.is_empty();
            let name = if named { cell.to_owned() } else { format!("column {}", position + 1) };
            Ok(Column { json_label: serde_json::to_string(&name)? + ":", name, named })
        });
        Ok(Self { columns: columns.collect::<Result<_>>()?, row_width: None })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|column| column.name.as_str())
    }

    /// Refuses repeated names: of those, a reader of the row's JSON would see only one.
    pub fn check_distinct(&self) -> Result<()> {
        let mut seen: HashSet<&str> = HashSet::new();
        for Column { name, .. } in &self.columns {
            ensure!(seen.insert(name), "Two columns are named {name:?}. Rename one, or pass --value.");
        }
        Ok(())
    }

    /// Refuses a record whose cells may have slipped out of their columns.
    pub fn check_fit(&mut self, record: &Record) -> Result<()> {
        let (width, expected) = (record.width(), self.columns.len());
        let usual = *self.row_width.get_or_insert(width);
        if width == expected {
            return Ok(());
        }
        let lacks_a_column = self.columns.iter().skip(width).any(|column| column.named);
        let has_extra_text = record.cells().skip(expected).any(|cell| !cell.is_empty());
        if width != usual || lacks_a_column || has_extra_text {
            let hint =
                if width > expected { " A cell that contains the separator needs quotes." } else { "" };
            let (start, cells) = (excerpt(record.cell(0)), counted(width as u64, "cell"));
            bail!("The row that starts with {start} has {cells}, and the header has {expected}.{hint}");
        }
        Ok(())
    }

    /// Writes the record as a JSON object of strings, in the file's order.
    pub fn write_json(&self, record: &Record, out: &mut Vec<u8>) -> Result<()> {
        out.clear();
        for (column, cell) in self.columns.iter().zip(record.cells()) {
            if column.named || !cell.is_empty() {
                out.push(if out.is_empty() { b'{' } else { b',' });
                out.extend_from_slice(column.json_label.as_bytes());
                serde_json::to_writer(&mut *out, cell)?;
            }
        }
        out.push(b'}');
        Ok(())
    }
}
