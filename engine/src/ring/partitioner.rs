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
use std::str::FromStr;

use md5::{Digest, Md5};

use super::murmur3;
use super::token::{Position, Token, TokenPrefix};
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

    /// The position of `key` on the ring.
    pub fn token(self, key: impl AsRef<[u8]>) -> Token {
        let key = key.as_ref();
        Token(match self {
            Self::ByteOrdered => Position::Key(key.into()),
            _ => Position::Hashed { partitioner: self, rank: self.rank(key) },
        })
    }

    /// Reads a token as [`Token`] displays it.
    ///
    /// # Errors
    /// `InvalidInput` if `text` is not one of this partitioner's tokens.
    pub fn parse_token(self, text: &str) -> Result<Token> {
        let (rank, expected): (Option<u128>, &str) = match self {
            Self::ByteOrdered => match hex::decode(text) {
                Ok(key) => return Ok(self.token(key)),
                Err(_) => (None, "pairs of hex digits"),
            },
            Self::HashPrefix => (text.parse::<u16>().ok().map(u128::from), "an integer from 0 to 65535"),
            Self::Md5 if text == "-1" => (Some(0), ""),
            Self::Md5 => (
                text.parse::<u128>().ok().filter(|&token| token <= 1 << 127).map(md5_rank),
                "an integer from -1 to 2^127",
            ),
            Self::Murmur3 => (text.parse::<i64>().ok().map(murmur3_rank), "an integer from -2^63 to 2^63-1"),
        };
        rank.map(|rank| Token(Position::Hashed { partitioner: self, rank }))
            .ok_or_else(|| Error::invalid(format!("invalid {self} token {text:?}: expected {expected}")))
    }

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

    fn rank(self, key: &[u8]) -> u128 {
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

fn md5_rank(token: u128) -> u128 {
    token + 1
}

fn murmur3_rank(token: i64) -> u128 {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefixes_have_one_width_and_sort_like_tokens() {
        let keys: Vec<Vec<u8>> = (0..=255_u8).map(|byte| vec![byte; usize::from(byte % 40)]).collect();
        for &partitioner in Partitioner::ALL {
            let mut stored: Vec<(Vec<u8>, Token)> = Vec::new();
            for key in &keys {
                let (prefix, token) = (partitioner.prefix(key), partitioner.token(key));
                assert_eq!(prefix.len(), partitioner.prefix_len());
                assert_eq!(prefix, token.prefix());
                assert_eq!(token.key(), prefix.is_empty().then_some(&key[..]));
                stored.push(([&prefix[..], key].concat(), token));
            }
            stored.sort();
            assert!(stored.is_sorted_by_key(|(_, token)| token), "{partitioner}");
        }
    }

    #[test]
    fn the_stored_form_never_changes() {
        for (partitioner, token, stored) in [
            (Partitioner::HashPrefix, "258", "0102"),
            (Partitioner::Md5, "-1", "00000000000000000000000000000000"),
            (Partitioner::Md5, "170141183460469231731687303715884105728", "80000000000000000000000000000001"),
            (Partitioner::Murmur3, "-9223372036854775808", "0000000000000000"),
            (Partitioner::Murmur3, "1", "8000000000000001"),
        ] {
            assert_eq!(hex::encode(&*partitioner.parse_token(token).unwrap().prefix()), stored);
        }
    }
}
