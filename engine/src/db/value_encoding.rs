//! Values as bytes.

use super::cbor::{self, Doubts};
use crate::base::{Error, Result};
use serde::{Serialize, de::DeserializeOwned};
use std::{any::type_name, fmt, str::FromStr};

/// How a [`TypedTable`](super::TypedTable) stores its values. It is stored with the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ValueEncoding {
    /// CBOR, with the names of fields and variants. New typed tables have it unless they ask for another.
    Cbor,
    /// The [`postcard`] format, which is smaller and faster since it holds no names or types.
    /// It is for types that [never change](super::TypedTable#postcard).
    Postcard,
}

impl ValueEncoding {
    /// The bytes that a typed table with this encoding stores for a value.
    ///
    /// Unlike a put, it reads them back, and fails with `InvalidInput` if they cannot be read as a `V`.
    /// It does not compare what it reads with `value`.
    pub fn encode<V: Serialize + DeserializeOwned>(self, value: &V) -> Result<Vec<u8>> {
        let refusal = |cause| Error::invalid(format!("cannot encode a {}: {cause}", type_name::<V>()));
        let bytes = self.write(value, Doubts::Allow).map_err(refusal)?;
        self.read::<V>(&bytes).map_err(|cause| refusal(format!("it cannot be read back: {cause}")))?;
        Ok(bytes)
    }

    /// Reads a typed table's value from its bytes, as [`raw`](super::TypedTable::raw) and the change feed give them.
    /// It fails with `InvalidInput` if they are not a `V` in this encoding.
    ///
    /// ```
    /// # use ringwood::{TableOptions, TypedTable, key::Str};
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// let born: TypedTable<Str, u16> = db.typed_table("born", TableOptions::new())?;
    /// born.put("ada", &1815)?;
    /// let bytes = born.raw().get("ada")?.unwrap();
    /// assert_eq!(born.encoding().decode::<u16>(&bytes)?, 1815);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn decode<V: DeserializeOwned>(self, bytes: &[u8]) -> Result<V> {
        self.read(bytes)
            .map_err(|cause| Error::invalid(format!("cannot decode {self} as {}: {cause}", type_name::<V>())))
    }

    pub(super) fn write<V: Serialize>(self, value: &V, doubts: Doubts) -> Result<Vec<u8>, String> {
        match self {
            Self::Cbor => cbor::to_vec(value, doubts).map_err(|cause| cause.to_string()),
            Self::Postcard => postcard::to_allocvec(value).map_err(|cause| cause.to_string()),
        }
    }

    pub(super) fn read<V: DeserializeOwned>(self, bytes: &[u8]) -> Result<V, String> {
        match self {
            Self::Cbor => cbor::from_slice(bytes).map_err(|cause| cause.to_string()),
            Self::Postcard => from_postcard(bytes),
        }
    }

    /// The encoding that a stored value appears to have.
    pub(super) fn of(value: &[u8]) -> Self {
        if value.starts_with(cbor::MAGIC) { Self::Cbor } else { Self::Postcard }
    }
}

impl fmt::Display for ValueEncoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cbor => "cbor",
            Self::Postcard => "postcard",
        })
    }
}

impl FromStr for ValueEncoding {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "cbor" => Ok(Self::Cbor),
            "postcard" => Ok(Self::Postcard),
            _ => Err(Error::invalid(format!("the value encoding {name:?} is not cbor or postcard"))),
        }
    }
}

/// Postcard alone would take the leading fields of a longer type for a whole value.
fn from_postcard<V: DeserializeOwned>(bytes: &[u8]) -> Result<V, String> {
    match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => Ok(value),
        Ok((_, rest)) => {
            Err(format!("it ends after {} of the {} bytes", bytes.len() - rest.len(), bytes.len()))
        }
        Err(cause) => Err(cause.to_string()),
    }
}
