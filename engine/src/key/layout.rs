//! Keys whose layout is known only at run time.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::part::{PART_TYPES, PartType};
use super::stream::{Reader, Writer};
use crate::base::{Error, Result};

/// The part types of a key, as a value: the run-time twin of [`Key`](super::Key).
///
/// It is spelled as the [part types](super) joined by commas, with `:desc` after a descending one.
/// Its values are text: longs in decimal, blobs in hex, UUIDs with hyphens, and strings as they are.
///
/// ```
/// use ringwood::key::{Desc, FixedLong, Key, KeyLayout, VarString};
///
/// let layout: KeyLayout = "fixed-long,var-string:desc".parse()?;
/// let key = layout.encode(&["-5", "abc"])?;
/// assert_eq!(layout.decode(&key)?, ["-5", "abc"]);
/// assert_eq!(layout.prefix_len(&key, 1)?, 8);
///
/// type Twin = (FixedLong, Desc<VarString>);
/// assert_eq!((layout, key), (Twin::layout(), Twin::encode((-5, "abc"))?));
/// # Ok::<(), ringwood::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct KeyLayout {
    parts: Arc<[PartType]>,
}

impl KeyLayout {
    /// The caller has checked that there is a part, and that all but the last are delimited.
    pub(super) fn new(parts: &[PartType]) -> Self {
        Self { parts: parts.into() }
    }

    /// How many parts a key has: at least one.
    pub fn part_count(&self) -> usize {
        self.parts.len()
    }

    /// Whether the part at `index`, counting from 0, exists and is [`Ordered`](super::Ordered).
    pub fn is_ordered(&self, index: usize) -> bool {
        self.parts.get(index).is_some_and(|part| part.ordered)
    }

    /// Whether the part at `index`, counting from 0, exists and is descending.
    pub fn is_descending(&self, index: usize) -> bool {
        self.parts.get(index).is_some_and(|part| part.descending)
    }

    /// The bytes of a key.
    ///
    /// # Errors
    /// `InvalidInput` unless there is one valid value for each part.
    pub fn encode(&self, values: &[impl AsRef<str>]) -> Result<Vec<u8>> {
        if values.len() < self.parts.len() {
            return Err(self.wrong_count(values.len()));
        }
        self.encode_prefix(values)
    }

    /// The bytes of a key's leading parts, from none to all.
    ///
    /// # Errors
    /// `InvalidInput` if a value does not suit its part, or there are more values than parts.
    pub fn encode_prefix(&self, values: &[impl AsRef<str>]) -> Result<Vec<u8>> {
        let mut writer = Writer::default();
        for (part, value) in self.leading(values.len())?.iter().zip(values) {
            writer.text(part, value.as_ref())?;
        }
        Ok(writer.finish())
    }

    /// The values of a key.
    ///
    /// # Errors
    /// `InvalidInput` unless `key` is exactly what [`encode`](Self::encode) gives for some values.
    pub fn decode(&self, key: impl AsRef<[u8]>) -> Result<Vec<String>> {
        let mut reader = Reader::new(key.as_ref());
        let values =
            self.parts.iter().map(|part| reader.part(part, part.read_text)).collect::<Result<_>>()?;
        reader.finish()?;
        Ok(values)
    }

    /// How many bytes the first `parts` parts of `key` take.
    ///
    /// It does not allocate, check that text is UTF-8, or look past those parts.
    ///
    /// # Errors
    /// `InvalidInput` if `key` does not start with that many parts.
    pub fn prefix_len(&self, key: impl AsRef<[u8]>, parts: usize) -> Result<usize> {
        let mut reader = Reader::new(key.as_ref());
        for part in self.leading(parts)? {
            reader.part(part, part.skip)?;
        }
        Ok(reader.position())
    }

    /// Checks a key as a table with this layout does when it is written.
    ///
    /// # Errors
    /// `InvalidInput` unless `key` is all the parts and nothing more.
    pub fn check(&self, key: impl AsRef<[u8]>) -> Result<()> {
        if self.prefix_len(&key, self.parts.len())? == key.as_ref().len() {
            return Ok(());
        }
        Err(Error::invalid(format!("the key has bytes left over after its parts, {self}")))
    }

    fn leading(&self, count: usize) -> Result<&[PartType]> {
        self.parts.get(..count).ok_or_else(|| self.wrong_count(count))
    }

    fn wrong_count(&self, count: usize) -> Error {
        let parts = self.parts.len();
        let noun = if parts == 1 { "part" } else { "parts" };
        Error::invalid(format!("a key of types {self} has {parts} {noun}, not {count}"))
    }
}

impl FromStr for KeyLayout {
    type Err = Error;

    fn from_str(types: &str) -> Result<Self> {
        let spellings: Vec<&str> = types.split(',').map(str::trim).collect();
        let parts = spellings.iter().zip(1..).map(|(spelling, number): (_, usize)| {
            parse_part(spelling, number == spellings.len()).map_err(|cause| {
                Error::invalid(format!("invalid key types {types:?}: part {number} ({spelling:?}) {cause}"))
            })
        });
        Ok(Self { parts: parts.collect::<Result<_>>()? })
    }
}

fn parse_part(spelling: &str, last: bool) -> std::result::Result<PartType, String> {
    let descending = spelling.strip_suffix(":desc");
    let name = descending.unwrap_or(spelling);
    let Some(&part) = PART_TYPES.iter().find(|part| part.name == name) else {
        let known: Vec<&str> = PART_TYPES.iter().map(|part| part.name).collect();
        return Err(format!("is not one of {}, with or without :desc", known.join(", ")));
    };
    if !part.delimited && (descending.is_some() || !last) {
        return Err("must be last and ascending; var-string and sized-blob need not be".to_owned());
    }
    Ok(if descending.is_some() { part.descending() } else { part })
}

impl fmt::Display for KeyLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spellings: Vec<String> = self.parts.iter().map(PartType::to_string).collect();
        f.pad(&spellings.join(","))
    }
}

impl fmt::Debug for KeyLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KeyLayout({self})")
    }
}
