//! The options that describe a file.

use clap::{Args, ValueEnum};
use encoding_rs::Encoding;

#[derive(Args)]
pub struct Layout {
    /// The column, or JSON field, that holds the key; for a key of several parts, repeat this or use commas
    #[arg(long, value_name = "COLUMN")]
    pub key: Vec<String>,
    /// The column that holds the value [default: the whole row as a JSON object]
    #[arg(long, value_name = "COLUMN")]
    pub value: Option<String>,
    /// The file's format [default: told from its name and its first lines]
    #[arg(long, value_enum)]
    pub(super) format: Option<Format>,
    /// The character between cells, or "tab" [default: the comma, semicolon, tab or | in the header]
    #[arg(long, visible_alias = "delimiter", value_name = "CHAR", value_parser = separator)]
    #[arg(conflicts_with = "format")]
    pub(super) separator: Option<u8>,
    /// The file's encoding, such as windows-1252 or shift_jis [default: UTF-8; a byte-order mark wins]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    pub(super) encoding: Option<&'static Encoding>,
    /// Ignore this many lines at the top
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(super) skip_lines: u64,
    /// Lines that repeat the header are rows, and not the start of another export
    #[arg(long)]
    pub(super) single_header: bool,
    /// Quotation marks in cells are ordinary characters
    #[arg(long)]
    pub(super) literal_quotes: bool,
    /// Remove the white space around each cell
    #[arg(long)]
    pub(super) trim: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Format {
    Csv,
    Tsv,
    #[value(alias = "ndjson")]
    Jsonl,
}

fn separator(argument: &str) -> Result<u8, &'static str> {
    match argument.as_bytes() {
        b"tab" | br"\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("expected \"tab\" or one ASCII character other than a quotation mark or a line end"),
    }
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected a name such as utf-8, utf-16le, windows-1252, latin1, gbk or shift_jis")
}
