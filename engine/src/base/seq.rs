use serde::{Deserialize, Serialize};
use std::fmt;

/// A commit's position in the commit order. The first commit is 1, and there are no gaps, but for one jump
/// at the first write to a [checkpoint](crate::Db::checkpoint) or a salvaged copy.
///
/// ```
/// # let dir = tempfile::tempdir().unwrap();
/// # let db = ringwood::Db::open(dir.path())?;
/// # let users = db.table("users")?;
/// let (first, second) = (users.put("ada", "1815")?, users.delete("ada")?);
/// assert_eq!(second, ringwood::Seq::from(u64::from(first) + 1));
/// # Ok::<(), ringwood::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Seq(u64);

impl Seq {
    pub(crate) const MAX: Self = Self(u64::MAX);

    pub(crate) fn plus(self, commits: u64) -> Self {
        Self(self.0 + commits)
    }

    /// Big-endian, so that the bytes sort like the commits.
    #[inline]
    pub(crate) fn to_bytes(self) -> [u8; 8] {
        self.0.to_be_bytes()
    }

    pub(crate) fn from_bytes(bytes: [u8; 8]) -> Self {
        Self(u64::from_be_bytes(bytes))
    }
}

impl From<u64> for Seq {
    fn from(position: u64) -> Self {
        Self(position)
    }
}

impl From<Seq> for u64 {
    fn from(seq: Seq) -> Self {
        seq.0
    }
}

impl fmt::Display for Seq {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
