//! Finding that a transaction's reads have changed, and ordering the transactions that keep finding so.

mod contenders;
mod interval_tree;
mod leases;
mod range_index;
mod read_set;
mod recent;
mod tracker;

pub(crate) use contenders::{Contender, Contenders};
pub(crate) use leases::Blocker;
pub(super) use leases::Ticket;
pub(crate) use read_set::ReadSet;
pub(crate) use tracker::Conflict;
pub(super) use tracker::{Check, ConflictTracker, Finding, WatchId};
