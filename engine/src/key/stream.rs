//! Walks a key part by part, for tuples and layouts alike: applies descending order, and says which
//! part an error is in.

use super::codec::Codec;
use super::part::{Part, PartType};
use super::value::{AsValue, Value};
use crate::base::{Error, Result};

/// A result whose error is only the cause. [`Writer`] and [`Reader`] add the part and the value.
pub type Outcome<T> = std::result::Result<T, &'static str>;

/// Builds a key.
#[derive(Clone, Default)]
pub struct Writer {
    bytes: Vec<u8>,
    parts: usize,
}

impl Writer {
    pub(super) fn value<P: Part>(&mut self, value: &impl AsValue<P::Value>) -> Result<()> {
        let read_state = value.as_value();
        self.part(&P::TYPE, |out| P::Codec::write(read_state, out), || P::Value::show(read_state))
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
        let mut source = Source { rest: self.rest, mask: if part.descending { 0xff } else { 0 } };
        self.parts += 1;
        let value = read(&mut source).map_err(|cause| {
            Error::invalid(format!(
                "cannot decode part {} ({part}) of key {}: {cause}",
                self.parts,
                self.quoted()
            ))
        })?;
        self.rest = source.rest;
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

/// The bytes from a part's start to the key's end, read as if the part were ascending.
pub struct Source<'a> {
    rest: &'a [u8],
    mask: u8,
}

const TRUNCATED: &str = "the key ends too soon";

impl<'a> Source<'a> {
    pub(super) fn remaining(&self) -> usize {
        self.rest.len()
    }

    pub(super) fn peek(&self, index: usize) -> Outcome<u8> {
        self.rest.get(index).map(|byte| byte ^ self.mask).ok_or(TRUNCATED)
    }

    /// Consumes `len` bytes at once, whether or not the iterator is used.
    pub(super) fn take(&mut self, len: usize) -> Outcome<impl Iterator<Item = u8> + use<'a>> {
        let mask = self.mask;
        Ok(self.rest.split_off(..len).ok_or(TRUNCATED)?.iter().map(move |byte| byte ^ mask))
    }

    pub(super) fn array<const N: usize>(&mut self) -> Outcome<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk::<N>().ok_or(TRUNCATED)?;
        self.rest = rest;
        Ok(bytes.map(|byte| byte ^ self.mask))
    }
}

/// Quotes `text`, cut short so that a huge value does not make a huge message.
fn quote(text: &str) -> String {
    const MAX_BYTES: usize = 128;
    let shown = &text[..text.floor_char_boundary(MAX_BYTES)];
    format!("{shown:?}{}", if shown.len() < text.len() { "..." } else { "" })
}
