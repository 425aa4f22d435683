//! One opening of the database: the calls that are made in it, each reported to the oracle.

mod bounds;
mod callers;
mod commits;
mod feed;
mod findings;
mod held;
mod past;
mod proposals;
mod reads;
mod state;
mod tables;
mod updates;
mod witness;
mod writes;

pub(super) use state::Session;
