//! Which Raft group has a key: each has an equal arc of the Murmur3 token ring.

use ringwood::{Partitioner, Token};

/// Stored keys are placed by this, so it cannot change for a cluster that has data.
pub const GROUPS: usize = 6;

pub struct Ring {
    /// The first token of each group but the first.
    starts: Vec<Token>,
}

impl Ring {
    pub fn new() -> ringwood::Result<Self> {
        let start = |group| i64::MIN.saturating_add_unsigned(u64::MAX / GROUPS as u64 * group as u64);
        let starts = (1..GROUPS).map(|group| Partitioner::Murmur3.parse_token(&start(group).to_string()));
        Ok(Self { starts: starts.collect::<Result<_, _>>()? })
    }

    pub fn group_of(&self, key: &str) -> usize {
        let token = Partitioner::Murmur3.token(key);
        self.starts.partition_point(|start| *start <= token)
    }
}
