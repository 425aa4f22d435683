//! The adapter against openraft's suites, and against crashes in the simulator.

mod compatibility;
mod crashes;
mod log;
mod snapshots;
mod suites;
mod support;
