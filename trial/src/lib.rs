//! Ringwood's own test in its [simulator](ringwood::sim), which `ringwood simulate` runs.
//!
//! The `generator` makes a seed into a `plan` of calls and faults. The `driver` carries that out through the
//! engine's public interface, one `session` after another, and the `oracle` judges every result against a model.
//! In some plans, `neighbours` share the database's runtime. Begin at [`Trial`].

#![warn(missing_docs)]

mod counts;
mod driver;
mod generator;
mod layout;
mod neighbours;
mod oracle;
mod panics;
mod plan;
mod session;
mod shrink;
mod trial;
mod violation;

pub use trial::{Report, Trial};
pub use violation::Violation;
