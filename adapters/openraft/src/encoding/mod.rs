//! Records as bytes that give back what was put in.
//!
//! A record is MessagePack with named fields, so that it can gain fields later. MessagePack alters some values and
//! cannot read others back, so each record is read back as it is encoded. One that differs is stored in the
//! CBOR of the engine's typed tables.

mod comparison;

use ringwood::{ValueEncoding, limits::MAX_VALUE};
use serde::{Serialize, de::DeserializeOwned};
use std::{any::type_name, fmt::Display, io};

/// Starts a record in CBOR. MessagePack never uses this byte.
const CBOR_PREFIX: u8 = 0xc1;
/// Leaves room in a row for the rest of a command's log entry.
const MAX_COMMAND: usize = MAX_VALUE - (64 << 10);
/// Holds most records without growing.
const USUAL_SIZE: usize = 256;

/// Checks that a command can be logged and will be applied as it is. Call it before proposing one that comes from
/// outside: openraft has no way to hear a refusal from its log, and stops the node that was asked to log it.
///
/// # Errors
/// `InvalidInput` if it takes about 256 MiB or more, or if [`encode`] refuses it.
pub fn check_command<D: Serialize + DeserializeOwned>(command: &D) -> io::Result<()> {
    match encode(command)?.len() {
        size if size > MAX_COMMAND => {
            Err(refusal::<D>(format!("it has {size} bytes, and the limit is {MAX_COMMAND}")))
        }
        _ => Ok(()),
    }
}

/// Encodes a value as the log does. A network that sends openraft's messages and the responses this way
/// delivers them unchanged.
///
/// # Errors
/// `InvalidInput` if the type's own serde code does not give the value back, as for a `u128` inside an
/// internally tagged enum, or a variant of an untagged enum that an earlier variant also matches.
pub fn encode<T: Serialize + DeserializeOwned>(value: &T) -> io::Result<Vec<u8>> {
    if let Ok(plain) = encode_plainly(value)
        && check_reads_back(&plain, value).is_ok()
    {
        return Ok(plain);
    }
    let mut prefixed = ValueEncoding::Cbor
        .encode(value)
        .map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?;
    prefixed.insert(0, CBOR_PREFIX);
    check_reads_back(&prefixed, value)?;
    Ok(prefixed)
}

fn check_reads_back<T: Serialize + DeserializeOwned>(bytes: &[u8], value: &T) -> io::Result<()> {
    let read: T = parse(bytes).map_err(refusal::<T>)?;
    if comparison::are_same(value, &read).map_err(refusal::<T>)? {
        Ok(())
    } else {
        Err(refusal::<T>("it reads back as another value"))
    }
}

/// Reads what [`encode`] gave.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    decode_named(bytes, type_name::<T>())
}

/// `what` names the record in an error.
pub(crate) fn decode_named<T: DeserializeOwned>(bytes: &[u8], what: impl Display) -> io::Result<T> {
    parse(bytes).map_err(|cause| invalid_data(format!("cannot decode {what}: {cause}")))
}

/// Unchecked MessagePack, for types that it is known to keep.
pub(crate) fn encode_plainly<T: Serialize>(value: &T) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(USUAL_SIZE);
    rmp_serde::encode::write_named(&mut bytes, value).map_err(refusal::<T>)?;
    Ok(bytes)
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    match bytes {
        [CBOR_PREFIX, cbor @ ..] => ValueEncoding::Cbor.decode(cbor).map_err(|cause| cause.to_string()),
        _ => rmp_serde::from_slice(bytes).map_err(|cause| cause.to_string()),
    }
}

fn refusal<T>(cause: impl Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, format!("cannot encode a {}: {cause}", type_name::<T>()))
}

pub(crate) fn invalid_data(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}
