//! Ringwood's own test in its [simulator](ringwood::sim), which `ringwood simulate` runs.
//!
//! A seed becomes a plan of calls and faults. A driver carries the plan out through the engine's public
//! interface, and an oracle judges every result against a model. Begin at [`Trial`].

#![warn(missing_docs)]

mod driver;
mod layout;
mod oracle;
mod panics;
mod plan;
mod shrink;
mod trial;
mod violation;

pub use trial::{Report, Trial};
pub use violation::Violation;
