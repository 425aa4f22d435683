//! Walks a key part by part, for tuples and layouts alike: applies descending order, and says which
//! part an error is in.

use super::codec::Codec;
use super::part::{Part, PartType};
use super::source::{Outcome, Source};
use super::value::{AsValue, Value};
use crate::base::{Error, Result};

/// Builds a key.
#[derive(Clone, Default)]
pub struct Writer {
    bytes: Vec<u8>,
    parts: usize,
}

impl Writer {
    pub(super) fn value<P: Part>(&mut self, value: &impl AsValue<P::Value>) -> Result<()> {
        let view = value.as_value();
        self.part(&P::TYPE, |out| P::Codec::write(view, out), || P::Value::show(view))
    }

    pub(super) fn text(&mut self, part: &PartType, text: &str) -> Result<()> {
        self.part(part, |out| (part.write_text)(text, out), || text.to_owned())
    }

    pub(super) fn finish(self) -> Vec<u8> {
        self.bytes
    }

    fn part(
        &mut self,
        part: &PartType,
        write: impl FnOnce(&mut Vec<u8>) -> Outcome<()>,
        show: impl FnOnce() -> String,
    ) -> Result<()> {
        let start = self.bytes.len();
        self.parts += 1;
        write(&mut self.bytes).map_err(|cause| {
            Error::invalid(format!(
                "cannot encode {} as key part {} ({part}): {cause}",
                quote(&show()),
                self.parts
            ))
        })?;
        if part.descending {
            self.bytes[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
        Ok(())
    }
}

/// Takes a key apart.
pub struct Reader<'a> {
    key: &'a [u8],
    rest: &'a [u8],
    parts: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(key: &'a [u8]) -> Self {
        Self { key, rest: key, parts: 0 }
    }

    pub(super) fn value<P: Part>(&mut self) -> Result<P::Value> {
        self.part(&P::TYPE, P::Codec::read)
    }

    pub(super) fn part<T>(&mut self, part: &PartType, read: fn(&mut Source<'_>) -> Outcome<T>) -> Result<T> {
        let mut source = Source::new(self.rest, part.descending);
        self.parts += 1;
        let value = read(&mut source).map_err(|cause| {
            Error::invalid(format!(
                "cannot decode part {} ({part}) of key {}: {cause}",
                self.parts,
                self.quoted()
            ))
        })?;
        self.rest = &self.rest[self.rest.len() - source.remaining()..];
        Ok(value)
    }

    pub(super) fn position(&self) -> usize {
        self.key.len() - self.rest.len()
    }

    pub(super) fn finish(self) -> Result<()> {
        if self.rest.is_empty() {
            return Ok(());
        }
        let (key, end, len) = (self.quoted(), self.position(), self.key.len());
        Err(Error::invalid(format!(
            "cannot decode key {key}: its last part ends after {end} of its {len} bytes"
        )))
    }

    fn quoted(&self) -> String {
        quote(&hex::encode(self.key))
    }
}

/// Quotes `text`, cut short so that a huge value does not make a huge message.
fn quote(text: &str) -> String {
    const MAX_BYTES: usize = 128;
    let shown = &text[..text.floor_char_boundary(MAX_BYTES)];
    format!("{shown:?}{}", if shown.len() < text.len() { "..." } else { "" })
}
