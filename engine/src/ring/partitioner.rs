//! Where a key falls on the ring.
//!
//! A row is stored under `prefix ++ key`. The prefix is the token's *rank*, its distance from the
//! partitioner's least token, in big-endian bytes, so that stored keys sort by token.
//!
//! ```text
//! partitioner    bytes   tokens           rank
//! byte-ordered   0       the key itself
//! hash-prefix    2       0 ..= 65535      token
//! md5            16      -1 ..= 2^127     token + 1
//! murmur3        8       any i64          token + 2^63
//! ```

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use md5::{Digest, Md5};

use super::murmur3;
use crate::base::{Error, Result};

/// How a table orders and spreads its rows.
///
/// It is spelled `byte-ordered`, `hash-prefix`, `md5` or `murmur3`.
///
/// ```
/// use ringwood::Partitioner;
///
/// let partitioner: Partitioner = "murmur3".parse()?;
/// assert_eq!(partitioner.token("123").to_string(), "-7468325962851647638");
/// assert!(partitioner.token("123") < partitioner.parse_token("0")?);
/// # Ok::<(), ringwood::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Partitioner {
    /// Rows are in key order. A key is its own token.
    #[default]
    ByteOrdered,
    /// The token is the first two bytes of the key's MD5, from 0 to 65535.
    HashPrefix,
    /// The tokens of Cassandra's `RandomPartitioner`: from 0 to 2^127, and -1 for the empty key.
    Md5,
    /// The tokens of Cassandra's `Murmur3Partitioner`: an `i64`, the least only for the empty key.
    Murmur3,
}

impl Partitioner {
    /// Every partitioner.
    pub const ALL: &[Self] = &[Self::ByteOrdered, Self::HashPrefix, Self::Md5, Self::Murmur3];

    /// How many bytes precede each stored key.
    pub(crate) const fn prefix_len(self) -> usize {
        match self {
            Self::ByteOrdered => 0,
            Self::HashPrefix => 2,
            Self::Md5 => 16,
            Self::Murmur3 => 8,
        }
    }

    /// The bytes stored before `key`. Does not allocate.
    pub(crate) fn prefix(self, key: &[u8]) -> TokenPrefix {
        TokenPrefix::new(self, self.rank(key))
    }

    pub(super) fn rank(self, key: &[u8]) -> u128 {
        let md5 = || i128::from_be_bytes(Md5::digest(key).into());
        match self {
            Self::ByteOrdered => 0,
            Self::HashPrefix => md5().cast_unsigned() >> 112,
            // Cassandra gives its least token to the empty key and to no other.
            Self::Md5 | Self::Murmur3 if key.is_empty() => 0,
            Self::Md5 => md5_rank(md5().unsigned_abs()),
            Self::Murmur3 => murmur3_rank(match murmur3::hash(key) {
                i64::MIN => i64::MAX,
                token => token,
            }),
        }
    }

    const fn name(self) -> &'static str {
        match self {
            Self::ByteOrdered => "byte-ordered",
            Self::HashPrefix => "hash-prefix",
            Self::Md5 => "md5",
            Self::Murmur3 => "murmur3",
        }
    }
}

pub(super) fn md5_rank(token: u128) -> u128 {
    token + 1
}

pub(super) fn murmur3_rank(token: i64) -> u128 {
    token.abs_diff(i64::MIN).into()
}

impl fmt::Display for Partitioner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Partitioner {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|partitioner| partitioner.name() == name).ok_or_else(|| {
            let known = Self::ALL.iter().map(|known| known.name()).collect::<Vec<_>>().join(", ");
            Error::invalid(format!("unknown partitioner {name:?}: expected one of {known}"))
        })
    }
}

/// A token as it is stored: [`Partitioner::prefix_len`] bytes that sort like the token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TokenPrefix {
    rank: [u8; 16],
    len: usize,
}

impl TokenPrefix {
    pub(super) fn new(partitioner: Partitioner, rank: u128) -> Self {
        Self { rank: rank.to_be_bytes(), len: partitioner.prefix_len() }
    }
}

impl Deref for TokenPrefix {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.rank[self.rank.len() - self.len..]
    }
}
