//! Placement: a key's token, the vnode it falls in, and the shard that owns each vnode.

mod balance;
mod murmur3;
mod partitioner;
mod routing;
mod token;

pub(crate) use balance::{VnodeLoad, balance};
pub use partitioner::Partitioner;
pub(crate) use routing::{Ring, ShardId, VNODES_PER_SHARD};
pub use token::Token;
