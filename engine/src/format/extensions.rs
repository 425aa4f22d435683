//! What a later release may add to a structure without a new format version.
//!
//! From format version 2, the body of every document and of every manifest record begins with these two lists.
//!
//! ```text
//! | required features: list of names | optional fields: list of (tag, bytes) | the structure |
//! ```
//!
//! A reader skips an optional field that it does not know, and drops it if it rewrites the structure. So
//! whatever would make such a reader wrong must be a required feature. The lists come first because a
//! feature may change the structure itself. "Extending a format" in `docs/formats.md` says how the manifest keeps its own.

use super::Damage;
use crate::base::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use std::path::Path;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Extensions<'a> {
    #[serde(borrow)]
    pub required_features: Vec<&'a str>,
    #[serde(borrow)]
    pub optional_fields: Vec<OptionalField<'a>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct OptionalField<'a> {
    /// Each kind of structure numbers its own fields.
    pub tag: u32,
    pub bytes: &'a [u8],
}

/// The structure in a body from the file at `path`. The outer error is a feature that this release lacks.
pub(super) fn skip<'a>(body: &'a [u8], path: &Path) -> Result<Result<&'a [u8], Damage>> {
    let Ok((extensions, structure)) = postcard::take_from_bytes::<Extensions<'_>>(body) else {
        return Ok(Err(Damage::MALFORMED));
    };
    // No feature has been defined yet, so every one is unknown.
    match extensions.required_features.first() {
        Some(feature) => {
            let path = path.display();
            let message = format!("{path} needs the format feature {feature:?}, which this release lacks");
            Err(Error::new(ErrorKind::UnsupportedVersion, message))
        }
        None => Ok(Ok(structure)),
    }
}
