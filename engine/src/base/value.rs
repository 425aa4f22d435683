use super::Mapped;
use std::{
    borrow::Borrow,
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    ops::Deref,
    sync::Arc,
};

/// As many bytes as fit beside the tag and the length, in the room that a box would take with its tag.
const INLINE: usize = 22;

/// Bytes read from the database. They belong to the caller, and outlive the database.
///
/// ```
/// # let dir = tempfile::tempdir().unwrap();
/// # let db = ringwood::Db::open(dir.path())?;
/// # let users = db.table("users")?;
/// users.put("ada", "1815")?;
/// let born = users.get("ada")?.unwrap();
/// db.close()?;
/// assert_eq!(str::from_utf8(&born), Ok("1815"));
/// # Ok::<(), ringwood::Error>(())
/// ```
#[derive(Clone)]
pub struct Value(Bytes);

#[derive(Clone)]
enum Bytes {
    /// Most keys need no allocation.
    Inline(u8, [u8; INLINE]),
    Own(Box<[u8]>),
    /// A large value is not copied out of the cache.
    Shared(Arc<Mapped>),
}

impl Value {
    /// One whose clones are cheap.
    pub(crate) fn shared(bytes: Mapped) -> Self {
        Self(Bytes::Shared(Arc::new(bytes)))
    }
}

impl Deref for Value {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Bytes::Inline(len, bytes) => &bytes[..usize::from(*len)],
            Bytes::Own(bytes) => bytes,
            Bytes::Shared(bytes) => bytes,
        }
    }
}

impl AsRef<[u8]> for Value {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Borrow<[u8]> for Value {
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl Default for Value {
    fn default() -> Self {
        Self::from(&[][..])
    }
}

impl From<&[u8]> for Value {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        let mut inline = [0; INLINE];
        let Some(room) = inline.get_mut(..bytes.len()) else { return Self(Bytes::Own(bytes.into())) };
        room.copy_from_slice(bytes);
        Self(Bytes::Inline(bytes.len() as u8, inline))
    }
}

impl From<Vec<u8>> for Value {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Bytes::Own(bytes.into()))
    }
}

impl From<Value> for Vec<u8> {
    fn from(value: Value) -> Self {
        match value.0 {
            Bytes::Own(bytes) => bytes.into(),
            _ => value.to_vec(),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Value {}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        (**self).cmp(other)
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "b\"{}\"", self.escape_ascii())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn only_the_bytes_tell_values_apart() {
        for len in [0, INLINE, INLINE + 1] {
            let bytes: Vec<u8> = (0..len as u8).collect();
            let mut mapped = Mapped::new(len).unwrap();
            mapped.copy_from_slice(&bytes);
            let forms = [Value::from(&bytes[..]), Value::from(bytes.clone()), Value::shared(mapped)];
            let set = HashSet::from(forms.clone());
            assert!(set.len() == 1 && set.contains(&bytes[..]));
            assert!(forms.iter().all(|form| *form < Value::from(&[0xff][..])));
            assert_eq!(forms.map(Vec::from), [(); 3].map(|()| bytes.clone()));
        }
    }
}
