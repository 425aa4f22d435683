use std::ops::{Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

/// A range of keys: `..`, `"a".."c"`, `&a..=&b` and the like, or a pair of [`Bound`]s.
///
/// A range that ends before it starts is empty.
///
/// ```
/// # let dir = tempfile::tempdir().unwrap();
/// # let db = ringwood::Db::open(dir.path())?;
/// # let users = db.table("users")?;
/// for (name, born) in [("ada", "1815"), ("alan", "1912"), ("grace", "1906")] {
///     users.put(name, born)?;
/// }
/// use std::ops::Bound::{Excluded, Unbounded};
///
/// assert_eq!(users.range("alan"..).count(), 2);
/// assert_eq!(users.range((Excluded("alan"), Unbounded)).count(), 1);
/// assert_eq!(users.range("z".."a").count(), 0);
/// # Ok::<(), ringwood::Error>(())
/// ```
pub trait KeyBounds {
    /// The start and the end.
    fn bounds(&self) -> (Bound<&[u8]>, Bound<&[u8]>);
}

impl KeyBounds for RangeFull {
    fn bounds(&self) -> (Bound<&[u8]>, Bound<&[u8]>) {
        (Bound::Unbounded, Bound::Unbounded)
    }
}

macro_rules! key_bounds {
    ($($range:ty),*) => {$(
        impl<K: AsRef<[u8]>> KeyBounds for $range {
            fn bounds(&self) -> (Bound<&[u8]>, Bound<&[u8]>) {
                (RangeBounds::<K>::start_bound(self).map(K::as_ref), RangeBounds::<K>::end_bound(self).map(K::as_ref))
            }
        }
    )*};
}

key_bounds!(Range<K>, RangeInclusive<K>, RangeFrom<K>, RangeTo<K>, RangeToInclusive<K>, (Bound<K>, Bound<K>));
