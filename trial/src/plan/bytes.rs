use std::{borrow::Borrow, fmt, ops::Deref, sync::Arc};

/// A key or a value, which is cheap to clone and short to print.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Bytes(Arc<[u8]>);

impl Bytes {
    /// The first key after this one.
    pub fn next_key(&self) -> Self {
        Self::of([self, &[0][..]].concat())
    }

    /// The first key after all that begin with this one, if there is any.
    pub fn end_of_prefix(&self) -> Option<Self> {
        let last = self.iter().rposition(|&byte| byte != 0xff)?;
        Some(Self::of([&self[..last], &[self[last] + 1]].concat()))
    }

    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(bytes.as_ref().into())
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Borrow<[u8]> for Bytes {
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.len() {
            ..=40 => write!(f, "\"{}\"", self.escape_ascii()),
            len => write!(f, "\"{}\"… ({len} bytes)", self[..8].escape_ascii()),
        }
    }
}
