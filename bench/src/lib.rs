//! Benchmarks for Ringwood, its peers and the device under them.
//!
//! Each module uses only those above it:
//!
//! | module | job |
//! |---|---|
//! | [`dataset`] | makes rows and checks them |
//! | [`system`] | scratch folders, child processes, the kernel's counters and the machine's facts |
//! | [`report`] | samples, medians, targets, tables and JSON |
//! | [`page`] | saved results as HTML, with plots |
//! | [`engines`] | one interface over Ringwood and its peers |
//! | [`drivers`] | the loops that write to and read from an engine |
//! | [`device`] | the same for the bare device |
//! | [`commands`] | what each subcommand runs, and in what order |

pub mod commands;
pub mod dataset;
pub mod device;
pub mod drivers;
pub mod engines;
pub mod page;
pub mod report;
pub mod system;
