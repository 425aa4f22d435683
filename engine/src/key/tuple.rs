//! Keys whose layout is a Rust type.

use super::layout::KeyLayout;
use super::part::{Delimited, Ordered, Part};
use super::range::{self, ByteBounds, PartRange, prefix_end};
use super::stream::{Reader, Writer};
use super::value::AsValue;
use crate::base::Result;
use std::ops::Bound;

/// A key type: one [`Part`], or a tuple of up to eight, all but the last [`Delimited`].
///
/// ```
/// use ringwood::key::{Desc, FixedLong, Key, Str, VarLong};
///
/// type Score = (VarLong, Desc<FixedLong>, Str);
/// assert_eq!(Score::layout().to_string(), "var-long,fixed-long:desc,string");
///
/// let key = Score::encode((7, 1500, "ada"))?;
/// assert!(key.starts_with(&Score::encode_prefix((7, 1500))?));
/// assert_eq!(Score::decode(&key)?, (7, 1500, "ada".to_owned()));
/// # Ok::<(), ringwood::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a key type",
    note = "a key is a part type or a tuple of up to eight; `Str` and `Blob` come only last and ascending"
)]
pub trait Key: Sized {
    /// What a key decodes to: its part's value, or a tuple of its parts' values.
    type Value;

    /// The same layout as a run-time value.
    fn layout() -> KeyLayout;

    #[doc(hidden)]
    fn read(reader: &mut Reader<'_>) -> Result<Self::Value>;

    /// The bytes of a key.
    ///
    /// # Errors
    /// `InvalidInput` for a negative `var-long`, or a `timeuuid` that is not version 1.
    fn encode(key: impl AsKey<Self>) -> Result<Vec<u8>> {
        let mut writer = Writer::default();
        key.write_key(&mut writer)?;
        Ok(writer.finish())
    }

    /// The values of a key.
    ///
    /// # Errors
    /// `InvalidInput` unless `key` is exactly what [`encode`](Self::encode) gives for some values.
    fn decode(key: impl AsRef<[u8]>) -> Result<Self::Value> {
        let mut reader = Reader::new(key.as_ref());
        let value = Self::read(&mut reader)?;
        reader.finish()?;
        Ok(value)
    }

    /// The bytes that begin every key with these leading values, and no other key.
    ///
    /// # Errors
    /// As for [`encode`](Self::encode).
    fn encode_prefix(prefix: impl Prefix<Self>) -> Result<Vec<u8>> {
        Ok(prefix.write_prefix()?.finish())
    }

    /// The keys that start with `prefix` and whose next part, which must be [`Ordered`], is in `range`.
    ///
    /// The range is written from least value to greatest even if the part is descending; written
    /// backwards, it is empty.
    ///
    /// ```
    /// use std::ops::RangeBounds;
    /// use ringwood::key::{Desc, FixedLong, Key, Str, VarLong};
    ///
    /// type Score = (VarLong, Desc<FixedLong>, Str);
    /// let high_scores = Score::range((7,), 1000..=1500)?;
    /// assert!(high_scores.contains(&Score::encode((7, 1500, "ada"))?));
    /// assert!(!high_scores.contains(&Score::encode((7, 999, "bob"))?));
    ///
    /// let early_games = Score::range((), ..10)?;
    /// assert!(early_games.contains(&Score::encode((7, 999, "bob"))?));
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`encode`](Self::encode).
    fn range<P: Prefix<Self, Next: Ordered>>(
        prefix: P,
        range: impl PartRange<P::Next>,
    ) -> Result<ByteBounds> {
        range::bounds::<P::Next, _>(prefix.write_prefix()?, &range)
    }
}

/// A value for every part of the key type `K`, each owned or borrowed (see [`AsValue`]).
#[diagnostic::on_unimplemented(message = "`{Self}` is not a value for each part of the key `{K}`")]
pub trait AsKey<K> {
    #[doc(hidden)]
    fn write_key(&self, writer: &mut Writer) -> Result<()>;
}

/// A tuple of values for the leading parts of the key type `K`, from none to all but the last.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a prefix of the key `{K}`",
    note = "a prefix is a tuple with fewer values than the key has parts, such as `()` or `(value,)`"
)]
pub trait Prefix<K> {
    /// The part that follows the prefix.
    type Next: Part;

    #[doc(hidden)]
    fn write_prefix(&self) -> Result<Writer>;
}

/// The keys that begin with `prefix`, whatever the part after it is.
pub(crate) fn prefix_bounds<K>(prefix: impl Prefix<K>) -> Result<ByteBounds> {
    let start: Vec<u8> = prefix.write_prefix()?.finish();
    let end = prefix_end(&start).map_or(Bound::Unbounded, Bound::Excluded);
    Ok((Bound::Included(start), end))
}

impl<P: Part> Key for P {
    type Value = P::Value;

    fn layout() -> KeyLayout {
        <(P,)>::layout()
    }

    fn read(reader: &mut Reader<'_>) -> Result<P::Value> {
        reader.value::<P>()
    }
}

impl<P: Part, V: AsValue<P::Value>> AsKey<P> for V {
    fn write_key(&self, writer: &mut Writer) -> Result<()> {
        writer.value::<P>(self)
    }
}

impl<P: Part> Prefix<P> for () {
    type Next = P;

    fn write_prefix(&self) -> Result<Writer> {
        Ok(Writer::default())
    }
}

// In both macros, `(P V 0)` is a part's type, the type given for it and its index. Each walks a list
// of these, moving one at a time into the brackets.

/// Implements `Prefix` for every prefix of one key type.
macro_rules! prefixes {
    ($key:tt $done:tt) => {};
    (($($Any:ident)+) [$(($P:ident $V:ident $i:tt))*] ($Next:ident $W:ident $n:tt) $($rest:tt)*) => {
        impl<$($Any: Part,)+ $($V: AsValue<$P::Value>,)*> Prefix<($($Any,)+)> for ($($V,)*) {
            type Next = $Next;

            fn write_prefix(&self) -> Result<Writer> {
                #[allow(unused_mut, reason = "the empty prefix writes nothing")]
                let mut writer = Writer::default();
                $(writer.value::<$P>(&self.$i)?;)*
                Ok(writer)
            }
        }

        prefixes!(($($Any)+) [$(($P $V $i))* ($Next $W $n)] $($rest)*);
    };
}

/// Implements the traits for tuples of every length.
macro_rules! tuples {
    ($done:tt) => {};
    ([$(($P:ident $V:ident $i:tt))*] ($Last:ident $W:ident $n:tt) $($rest:tt)*) => {
        impl<$($P: Delimited,)* $Last: Part> Key for ($($P,)* $Last,) {
            type Value = ($($P::Value,)* $Last::Value,);

            fn layout() -> KeyLayout {
                KeyLayout::new(&[$($P::TYPE,)* $Last::TYPE])
            }

            fn read(reader: &mut Reader<'_>) -> Result<Self::Value> {
                Ok(($(reader.value::<$P>()?,)* reader.value::<$Last>()?,))
            }
        }

        impl<$($P: Part, $V: AsValue<$P::Value>,)* $Last: Part, $W: AsValue<$Last::Value>>
            AsKey<($($P,)* $Last,)> for ($($V,)* $W,)
        {
            fn write_key(&self, writer: &mut Writer) -> Result<()> {
                $(writer.value::<$P>(&self.$i)?;)*
                writer.value::<$Last>(&self.$n)
            }
        }

        impl<$($P, $V,)* $Last, $W> AsKey<($($P,)* $Last,)> for &($($V,)* $W,)
        where
            ($($V,)* $W,): AsKey<($($P,)* $Last,)>,
        {
            fn write_key(&self, writer: &mut Writer) -> Result<()> {
                (**self).write_key(writer)
            }
        }

        prefixes!(($($P)* $Last) [] $(($P $V $i))* ($Last $W $n));
        tuples!([$(($P $V $i))* ($Last $W $n)] $($rest)*);
    };
}

tuples!([] (P0 V0 0) (P1 V1 1) (P2 V2 2) (P3 V3 3) (P4 V4 4) (P5 V5 5) (P6 V6 6) (P7 V7 7));
