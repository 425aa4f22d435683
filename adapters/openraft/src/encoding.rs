//! Records as MessagePack with named fields, so that any serde type works and can gain fields later.

use serde::{Serialize, de::DeserializeOwned};
use std::{fmt::Display, io};

pub fn encode(record: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(256);
    rmp_serde::encode::write_named(&mut bytes, record)
        .map_err(|cause| io::Error::new(io::ErrorKind::InvalidInput, format!("cannot encode: {cause}")))?;
    Ok(bytes)
}

/// `what` names the record in an error.
pub fn decode<T: DeserializeOwned>(bytes: &[u8], what: impl Display) -> io::Result<T> {
    rmp_serde::from_slice(bytes).map_err(|cause| invalid_data(format!("cannot decode {what}: {cause}")))
}

pub fn invalid_data(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}
