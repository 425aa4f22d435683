//! The loops that write to and read from an engine. Every row that they read is checked.

mod batcher;
pub mod calls;
mod pace;
mod plan;
pub mod reads;
pub mod simulated;
pub mod soak;
mod spread;
mod throughput;
pub mod transfers;
pub mod values;
pub mod writes;
pub mod ycsb;

pub use plan::{Limit, Plan, Written};
pub use spread::Spread;
pub use throughput::Throughput;
