//! Rows as JSON objects.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::Spelling;
use crate::output::escape;

/// Appends `{"key": "…", "value": "…"}`.
pub fn row(key: &[u8], value: &[u8], spelling: Spelling, line: &mut Vec<u8>) -> Result<()> {
    line.push(b'{');
    member("key", key, spelling, line)?;
    line.extend_from_slice(b", ");
    member("value", value, spelling, line)?;
    line.push(b'}');
    Ok(())
}

/// Appends `"name": "…"`.
pub fn member(name: &str, bytes: &[u8], spelling: Spelling, line: &mut Vec<u8>) -> Result<()> {
    if spelling.hex {
        write!(line, r#""{name}": "{}""#, const_hex::encode(bytes))?;
    } else if let Ok(text) = str::from_utf8(bytes) {
        write!(line, r#""{name}": "#)?;
        text.serialize(&mut Serializer::with_formatter(line, TerminalSafe))?;
    } else {
        // A JSON string holds only text, and under the usual name the digits would pass for it.
        write!(line, r#""{name}_hex": "{}""#, const_hex::encode(bytes))?;
    }
    Ok(())
}

/// Also escapes the active characters that JSON allows in a string, such as the C1 controls.
struct TerminalSafe;

impl Formatter for TerminalSafe {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        let bytes = fragment.as_bytes();
        let mut written = 0;
        if !escape::is_plain(bytes) {
            for (at, c) in fragment.char_indices().filter(|&(_, c)| escape::is_active(c)) {
                out.write_all(&bytes[written..at])?;
                write!(out, "\\u{:04x}", u32::from(c))?;
                written = at + c.len_utf8();
            }
        }
        out.write_all(&bytes[written..])
    }
}
