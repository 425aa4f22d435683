//! Opening a file or standard input, and choosing its reader.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Context, Result, bail};
use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::Rows;
use super::delimited::Delimited;
use super::json_lines::{self, JsonLines};
use super::key_lines::KeyLines;
use super::layout::{Format, Layout};
use super::lines::Lines;
use crate::output::progress::Progress;
use crate::permissions::{self, Audience};

pub struct Source {
    file: File,
    name: String,
}

impl Source {
    /// Opens `path`, where `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let (file, name) = if path == Path::new("-") {
            (io::stdin().as_fd().try_clone_to_owned().map(File::from), "standard input".to_owned())
        } else {
            (File::open(path), path.display().to_string())
        };
        Ok(Self { file: file.with_context(|| format!("Cannot open {name}"))?, name })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The size in bytes, which a pipe does not have.
    pub fn size(&self) -> Option<u64> {
        self.file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len())
    }

    /// Who can read the file, for a copy at the canonical path `copy`. A pipe does not say.
    pub fn audience(&self, copy: &Path) -> io::Result<Option<Audience>> {
        let metadata = self.file.metadata()?;
        if !metadata.is_file() {
            return Ok(None);
        }
        Audience::of_file(&metadata).leaving(&permissions::path_of(&self.file), copy).map(Some)
    }

    /// The bytes as they are.
    pub fn bytes(self, progress: &Progress) -> impl io::Read + use<> {
        progress.track(self.file)
    }

    /// Reads up to the first row, and returns the reader of the rest.
    pub fn rows<'a>(self, layout: &'a Layout, progress: &Progress) -> Result<Box<dyn Rows + 'a>> {
        // UTF-8 passes through undecoded, so that a bad byte is refused at its line rather than replaced.
        let encoding = layout.encoding.filter(|&encoding| encoding != UTF_8);
        let text = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .utf8_passthru(encoding.is_none())
            .bom_override(true)
            .strip_bom(true)
            .build(progress.track(self.file));
        let mut lines = Lines::new(text);
        let start = lines.preview()?;
        lines.skip_through(layout.skip_lines)?;

        let mut preview = lines.preview()?;
        if !preview.advance_to_content()? {
            bail!("It is empty{}.", if layout.skip_lines > 0 { " below the skipped lines" } else { "" });
        }
        if layout.key.is_empty() {
            return Ok(Box::new(KeyLines::new(lines, &preview, layout)?));
        }
        let is_json = match (layout.format, layout.separator) {
            (None, None) => json_lines::recognize(&self.name, preview)?,
            (format, _) => format == Some(Format::Jsonl),
        };
        Ok(if is_json {
            Box::new(JsonLines::new(lines, layout)?)
        } else {
            Box::new(Delimited::new(lines, start, layout)?)
        })
    }
}
