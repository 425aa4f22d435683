//! What each part type allows, stated once for the compiler and for run time.

use std::borrow::Borrow;
use std::fmt;
use std::marker::PhantomData;

use uuid::Uuid;

use super::codec::Codec;
use super::source::{Outcome, Source};
use super::types::{
    Blob, FixedLong, FixedLongLe, SizedBlob, Str, TerminatedBlob, TerminatedString, TimeUuid, VarLong,
    VarSignedLong, VarString,
};
use super::value::Value;

/// The type of one part of a key. The [module](super) lists them all; no others can be added.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a key part type",
    note = "the part types are in `ringwood::key`; `Str` and `Blob` cannot be descending"
)]
pub trait Part {
    /// What the part decodes to.
    type Value: Value;
    #[doc(hidden)]
    type Codec: Codec<Held = Self::Value>;
    #[doc(hidden)]
    const TYPE: PartType;
}

/// A part whose bytes show where it ends: any but [`Str`] and [`Blob`]. Only these can be followed
/// by another part, or be descending.
///
/// ```compile_fail,E0277
/// use ringwood::key::{FixedLong, Key, Str};
/// <(Str, FixedLong) as Key>::layout();
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` can only be a key's last part, and cannot be descending",
    note = "`TerminatedString` and `TerminatedBlob` can go anywhere"
)]
pub trait Delimited: Part {}

/// A part whose bytes sort like its values (in reverse if descending), so that a range of values is
/// a range of keys.
///
/// ```compile_fail,E0277
/// use ringwood::key::{FixedLong, FixedLongLe, Key};
/// <(FixedLong, FixedLongLe)>::range((7,), 1..300);
/// ```
///
/// ```compile_fail,E0277
/// use ringwood::key::{Desc, Key, VarString};
/// <Desc<VarString>>::range((), "aa".."b");
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot take a range over `{Self}`: its bytes do not sort like its values",
    note = "`FixedLong`, `TerminatedString` and `TerminatedBlob` do"
)]
pub trait Ordered: Part {}

/// The part `P` from greatest to least, spelled with `:desc`. Every byte is inverted.
///
/// ```
/// use ringwood::key::{Desc, Key, VarLong};
/// assert!(<Desc<VarLong>>::encode(2)? < <Desc<VarLong>>::encode(1)?);
/// # Ok::<(), ringwood::Error>(())
/// ```
///
/// `P` must be [`Delimited`], since inverting bytes would still leave `"a"` before `"ab"`.
///
/// ```compile_fail,E0277
/// use ringwood::key::{Desc, Key, Str};
/// <Desc<Str> as Key>::layout();
/// ```
pub struct Desc<P>(PhantomData<P>);

// `Codec` is only on the ascending types, which rules out `Desc<Desc<P>>`.
impl<P: Delimited + Codec<Held = P::Value>> Part for Desc<P> {
    type Value = P::Value;
    type Codec = P;
    const TYPE: PartType = P::TYPE.descending();
}

impl<P: Delimited + Codec<Held = P::Value>> Delimited for Desc<P> {}
impl<P: Delimited + Codec<Held = P::Value> + Ordered> Ordered for Desc<P> {}

/// A [`Part`] as a run-time value.
#[derive(Clone, Copy)]
pub struct PartType {
    pub(super) name: &'static str,
    pub(super) ordered: bool,
    pub(super) delimited: bool,
    pub(super) descending: bool,
    pub(super) write_text: fn(&str, &mut Vec<u8>) -> Outcome<()>,
    pub(super) read_text: fn(&mut Source<'_>) -> Outcome<String>,
    pub(super) skip: fn(&mut Source<'_>) -> Outcome<()>,
}

impl PartType {
    pub(super) const fn descending(self) -> Self {
        Self { descending: true, ..self }
    }
}

impl PartialEq for PartType {
    fn eq(&self, other: &Self) -> bool {
        (self.name, self.descending) == (other.name, other.descending)
    }
}

impl Eq for PartType {}

impl fmt::Display for PartType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, if self.descending { ":desc" } else { "" })
    }
}

fn write_text<C: Codec>(text: &str, out: &mut Vec<u8>) -> Outcome<()> {
    C::write(C::Held::parse(text)?.borrow(), out)
}

fn read_text<C: Codec>(source: &mut Source<'_>) -> Outcome<String> {
    Ok(C::Held::show(C::read(source)?.borrow()))
}

macro_rules! impl_if {
    (true, $marker:ident for $part:ty) => {
        impl $marker for $part {}
    };
    (false, $marker:ident for $part:ty) => {};
}

macro_rules! part_types {
    ($($part:ty: $name:literal, $value:ty, ordered: $ordered:tt, delimited: $delimited:tt;)+) => {
        pub(super) const PART_TYPES: &[PartType] = &[$(<$part>::TYPE),+];
        $(
            impl Part for $part {
                type Value = $value;
                type Codec = Self;
                const TYPE: PartType = PartType {
                    name: $name,
                    ordered: $ordered,
                    delimited: $delimited,
                    descending: false,
                    write_text: write_text::<Self>,
                    read_text: read_text::<Self>,
                    skip: Self::skip,
                };
            }
            impl_if!($ordered, Ordered for $part);
            impl_if!($delimited, Delimited for $part);
        )+
    };
}

part_types! {
    FixedLong:        "fixed-long",        i64,     ordered: true,  delimited: true;
    FixedLongLe:      "fixed-long-le",     i64,     ordered: false, delimited: true;
    VarLong:          "var-long",          i64,     ordered: true,  delimited: true;
    VarSignedLong:    "var-signed-long",   i64,     ordered: true,  delimited: true;
    VarString:        "var-string",        String,  ordered: false, delimited: true;
    SizedBlob:        "sized-blob",        Vec<u8>, ordered: false, delimited: true;
    TerminatedString: "terminated-string", String,  ordered: true,  delimited: true;
    TerminatedBlob:   "terminated-blob",   Vec<u8>, ordered: true,  delimited: true;
    Str:              "string",            String,  ordered: true,  delimited: false;
    Blob:             "blob",              Vec<u8>, ordered: true,  delimited: false;
    Uuid:             "uuid",              Uuid,    ordered: true,  delimited: true;
    TimeUuid:         "timeuuid",          Uuid,    ordered: true,  delimited: true;
}
