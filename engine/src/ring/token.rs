use super::partitioner::{Partitioner, TokenPrefix, md5_rank, murmur3_rank};
use crate::base::{Error, Result};
use std::fmt;

/// A position on the ring, from [`Partitioner::token`] or [`Partitioner::parse_token`].
///
/// The tokens of one partitioner compare in ring order. They display in decimal, except that a
/// byte-ordered token, being a key, displays in hex.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Token(Position);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Position {
    Key(Box<[u8]>),
    Hashed { partitioner: Partitioner, rank: u128 },
}

impl Partitioner {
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
}

impl Token {
    /// The partitioner whose ring this token is on.
    pub fn partitioner(&self) -> Partitioner {
        match self.0 {
            Position::Key(_) => Partitioner::ByteOrdered,
            Position::Hashed { partitioner, .. } => partitioner,
        }
    }

    /// The bytes stored before every key that has this token. Does not allocate.
    pub(crate) fn prefix(&self) -> TokenPrefix {
        match self.0 {
            Position::Key(_) => TokenPrefix::new(Partitioner::ByteOrdered, 0),
            Position::Hashed { partitioner, rank } => TokenPrefix::new(partitioner, rank),
        }
    }

    /// The key that a byte-ordered token is, whose prefix is empty and so bounds nothing.
    pub(crate) fn key(&self) -> Option<&[u8]> {
        match &self.0 {
            Position::Key(key) => Some(key),
            Position::Hashed { .. } => None,
        }
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Position::Key(ref key) => f.pad(&hex::encode(key)),
            Position::Hashed { partitioner: Partitioner::Md5, rank: 0 } => (-1).fmt(f),
            Position::Hashed { partitioner: Partitioner::Md5, rank } => (rank - 1).fmt(f),
            Position::Hashed { partitioner: Partitioner::Murmur3, rank } => {
                (rank.cast_signed() + i128::from(i64::MIN)).fmt(f)
            }
            Position::Hashed { rank, .. } => rank.fmt(f),
        }
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Token({} {self})", self.partitioner())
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
