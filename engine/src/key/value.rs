//! The four Rust types that parts hold: what may stand for them, and their text.

use std::borrow::Borrow;
use std::num::{IntErrorKind, ParseIntError};

use uuid::Uuid;

use super::source::Outcome;

/// What a part decodes to.
pub trait Value: Borrow<Self::View> + Sized {
    /// The borrowed form, which is all that encoding needs.
    type View: ?Sized;

    fn parse(text: &str) -> Outcome<Self>;
    fn show(view: &Self::View) -> String;
}

impl Value for i64 {
    type View = Self;

    fn parse(text: &str) -> Outcome<Self> {
        text.parse().map_err(|error: ParseIntError| match error.kind() {
            IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => {
                "it does not fit a signed 64-bit integer"
            }
            _ => "it is not a decimal integer",
        })
    }

    fn show(view: &Self) -> String {
        view.to_string()
    }
}

impl Value for String {
    type View = str;

    fn parse(text: &str) -> Outcome<Self> {
        Ok(text.to_owned())
    }

    fn show(view: &str) -> String {
        view.to_owned()
    }
}

impl Value for Vec<u8> {
    type View = [u8];

    fn parse(text: &str) -> Outcome<Self> {
        hex::decode(text.strip_prefix("0x").unwrap_or(text)).map_err(|_| "it is not pairs of hex digits")
    }

    fn show(view: &[u8]) -> String {
        hex::encode(view)
    }
}

impl Value for Uuid {
    type View = Self;

    fn parse(text: &str) -> Outcome<Self> {
        Self::try_parse(text).map_err(|_| "it is not a UUID")
    }

    fn show(view: &Self) -> String {
        view.to_string()
    }
}

/// What can be given for a part whose value is a `V`: the value or a borrowed form of it, such as
/// `&str` for `String`.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot be given for a key part that holds `{V}`")]
pub trait AsValue<V: Value> {
    /// Borrows the value.
    fn as_value(&self) -> &V::View;
}

impl<T: Borrow<i64>> AsValue<i64> for T {
    fn as_value(&self) -> &i64 {
        self.borrow()
    }
}

impl<T: AsRef<str>> AsValue<String> for T {
    fn as_value(&self) -> &str {
        self.as_ref()
    }
}

impl<T: AsRef<[u8]>> AsValue<Vec<u8>> for T {
    fn as_value(&self) -> &[u8] {
        self.as_ref()
    }
}

impl<T: Borrow<Uuid>> AsValue<Uuid> for T {
    fn as_value(&self) -> &Uuid {
        self.borrow()
    }
}
