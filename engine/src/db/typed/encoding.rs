//! Values as postcard bytes.

use crate::base::{Error, Result};
use serde::{Serialize, de::DeserializeOwned};
use std::any::type_name;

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
