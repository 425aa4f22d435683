use anyhow::Result;

use super::{Document, table};
use crate::system::messages;

impl Document {
    /// Prints tables, or the whole document as JSON.
    pub fn print(&self, json: bool) -> Result<()> {
        let text = if json { serde_json::to_string_pretty(self)? } else { table::render(self) };
        Ok(messages::print(&text)?)
    }
}
