//! Turns a prefix, or a range of one part's values, into a range of keys.

use std::ops::{Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use super::part::{Ordered, Part};
use super::stream::Writer;
use super::value::AsValue;
use crate::base::{Key, Result, after, successor};

/// A range of encoded keys. The start is always included and never past the end, which is excluded
/// or unbounded.
pub type ByteBounds = (Bound<Vec<u8>>, Bound<Vec<u8>>);

/// A range of values of the part `P`: any of Rust's ranges, or a pair of [`Bound`]s.
pub trait PartRange<P: Part> {
    #[doc(hidden)]
    type End: AsValue<P::Value>;
    #[doc(hidden)]
    fn ends(&self) -> (Bound<&Self::End>, Bound<&Self::End>);
}

// One impl for each type, because a blanket one over `RangeBounds<V>` could not infer `V`.
macro_rules! part_ranges {
    ($($range:ty),+) => {$(
        impl<P: Part, V: AsValue<P::Value>> PartRange<P> for $range {
            type End = V;

            fn ends(&self) -> (Bound<&V>, Bound<&V>) {
                (self.start_bound(), self.end_bound())
            }
        }
    )+};
}

part_ranges!(
    Range<V>,
    RangeInclusive<V>,
    RangeFrom<V>,
    RangeTo<V>,
    RangeToInclusive<V>,
    (Bound<V>, Bound<V>)
);

impl<P: Part<Value: AsValue<P::Value>>> PartRange<P> for RangeFull {
    type End = P::Value;

    fn ends(&self) -> (Bound<&P::Value>, Bound<&P::Value>) {
        (Bound::Unbounded, Bound::Unbounded)
    }
}

/// The least key after all that begin with `prefix`, or `None` if every later key does.
///
/// ```
/// assert_eq!(ringwood::key::prefix_end(b"a\xff"), Some(b"b".to_vec()));
/// assert_eq!(ringwood::key::prefix_end(b"\xff"), None);
/// ```
pub fn prefix_end(prefix: impl AsRef<[u8]>) -> Option<Vec<u8>> {
    successor(prefix.as_ref()).map(Key::into_vec)
}

/// The keys that continue `prefix` with a value of `P` in `range`.
pub(super) fn bounds<P: Ordered, R: PartRange<P>>(prefix: Writer, range: &R) -> Result<ByteBounds> {
    let before = |value: &R::End| -> Result<Key> {
        let mut key = prefix.clone();
        key.value::<P>(value)?;
        Ok(key.finish().into())
    };
    // Bytes after a delimited part belong to later parts; after any other they make a greater value.
    let past = |value: &R::End| -> Result<Option<Key>> {
        let key = before(value)?;
        Ok(if P::TYPE.delimited { successor(&key) } else { Some(after(&key)) })
    };

    let (least, greatest) = range.ends();
    let (first, last) = if P::TYPE.descending { (greatest, least) } else { (least, greatest) };
    let whole = prefix.clone().finish();
    // `None` is past every key.
    let start: Option<Key> = match first {
        Bound::Included(value) => Some(before(value)?),
        Bound::Excluded(value) => past(value)?,
        Bound::Unbounded => Some(Key::from_slice(&whole)),
    };
    let end: Option<Key> = match last {
        Bound::Included(value) => past(value)?,
        Bound::Excluded(value) => Some(before(value)?),
        Bound::Unbounded => successor(&whole),
    };
    Ok(match (start, end) {
        (Some(start), None) => (Bound::Included(start.into_vec()), Bound::Unbounded),
        (Some(start), Some(end)) if start < end => {
            (Bound::Included(start.into_vec()), Bound::Excluded(end.into_vec()))
        }
        _ => (Bound::Included(whole.clone()), Bound::Excluded(whole)),
    })
}
