//! What the benchmarks need from the operating system.

pub mod counters;
pub mod files;
pub mod machine;
pub mod messages;
pub mod threads;
pub mod worker;
