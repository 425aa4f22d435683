//! The adapter against openraft's suites, and against crashes in the simulator.

mod compatibility;
mod crashes;
mod durability;
mod limits;
mod log;
mod proposals;
mod snapshots;
mod suites;
mod support;
