//! Values as bytes.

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
    Postcard,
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

pub(super) fn encode<V: Serialize>(value: &V) -> Result<Vec<u8>> {
    postcard::to_allocvec(value)
        .map_err(|cause| Error::invalid(format!("cannot encode a {}: {cause}", type_name::<V>())))
}

/// A failure is not `Corrupt`: the bytes have passed their checksum, so it is the type that is wrong.
pub(super) fn decode<V: DeserializeOwned>(bytes: &[u8]) -> Result<V> {
    // Postcard alone would take the leading fields of a longer type for a whole value.
    let cause: String = match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => return Ok(value),
        Ok((_, rest)) => format!("it ends after {} of the {} bytes", bytes.len() - rest.len(), bytes.len()),
        Err(cause) => cause.to_string(),
    };
    let message = format!("cannot decode a stored value as {}: {cause}", type_name::<V>());
    Err(Error::invalid(message))
}
