use std::borrow::Cow;

use anyhow::{Context, Result, bail};
use ringwood::Table;
use ringwood::key::KeyLayout;

use super::parts;
use crate::spelling::Spelling;

pub struct KeySpelling {
    bytes: Spelling,
    layout: Option<KeyLayout>,
}

impl KeySpelling {
    /// A table that is yet to be created has no key types.
    pub fn new(bytes: Spelling, table: Option<&Table>) -> Self {
        Self { bytes, layout: table.and_then(|table| table.options().key_layout) }
    }

    /// How bytes are written, whatever the key types.
    pub(super) fn bytes(&self) -> &Spelling {
        &self.bytes
    }

    /// The key types, unless `--hex` sets them aside.
    pub(super) fn types(&self) -> Option<&KeyLayout> {
        self.layout.as_ref().filter(|_| !self.bytes.hex)
    }

    /// The bytes of a whole key.
    pub fn parse<'a>(&self, written: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        if let Some(layout) = self.types() {
            return Ok(layout.encode(&parts::split(layout, written)?)?.into());
        }
        let key = self.bytes.parse(written)?;
        // The engine would refuse it too, but along with its whole batch.
        if let Some(layout) = &self.layout {
            layout.check(&key)?;
        }
        Ok(key)
    }

    /// The bytes of a key that is whole in one cell, or has a cell for each part.
    pub fn parse_cells<'a>(&self, cells: &'a [Cow<'_, [u8]>]) -> Result<Cow<'a, [u8]>> {
        match (cells, self.types()) {
            ([whole], _) => self.parse(whole),
            (_, Some(layout)) => {
                let values: Vec<&str> =
                    cells.iter().map(|cell| str::from_utf8(cell)).collect::<Result<_, _>>()?;
                Ok(layout.encode(&values)?.into())
            }
            _ if self.bytes.hex => bail!("With --hex, the key is raw bytes in one column."),
            _ => bail!("A key of several columns needs a table made by table create with --key-types."),
        }
    }

    /// What [`parse`](Self::parse) takes for `key`, before any hexadecimal.
    pub fn spell<'a>(&self, key: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let Some(layout) = self.types() else { return Ok(key.into()) };
        let values = layout.decode(key).context("A key does not fit its types, and needs --hex")?;
        Ok(parts::join(&values).into())
    }

    /// Appends `key` to `line` as printable text that no other key shares.
    pub fn print(&self, key: &[u8], line: &mut Vec<u8>) -> Result<()> {
        let spelled = self.spell(key)?;
        if self.types().is_some_and(|layout| layout.part_count() > 1) {
            // Joining has escaped it.
            line.extend_from_slice(&spelled);
        } else {
            self.bytes.print(&spelled, line);
        }
        Ok(())
    }
}
