//! The subcommands. Each has its flags, its metrics, a schedule that runs in the parent process, and
//! cases that run in child processes.

pub mod commit;
pub mod completions;
mod crash;
pub mod data;
mod effort;
mod flags;
pub mod operations;
mod parse;
pub mod probe;
pub mod report;
pub mod ring;
pub mod soak;
pub mod survey;
pub mod sweep;
pub mod tenants;
mod trial;
pub mod values;
pub mod workers;
pub mod ycsb;
