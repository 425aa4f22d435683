use super::Partitioner;
use std::{fmt, ops::Deref};

/// A position on the ring, from [`Partitioner::token`] or [`Partitioner::parse_token`].
///
/// The tokens of one partitioner compare in ring order. They display in decimal, except that a
/// byte-ordered token, being a key, displays in hex.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Token(pub(super) Position);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Position {
    Key(Box<[u8]>),
    Hashed { partitioner: Partitioner, rank: u128 },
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
