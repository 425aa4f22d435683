//! The judge of a trial. It is told each call and its result, and knows which faults have struck.
//!
//! The engine's own sequence numbers are the witness: each read must match the model after a commit that
//! was visible while it ran, and the visible commit must never go back, nor lag behind an acknowledgement.

mod clock;
mod conditions;
mod edit;
mod feed;
mod history;
mod judge;
mod log_tail;
mod model;
mod numbering;

pub(super) use clock::Span;
pub(super) use conditions::{Attempt, Purpose};
pub(super) use edit::{CATALOG, Edit, Proposal, ProposalKind, catalog_row};
pub(super) use feed::Fed;
pub(super) use judge::Oracle;
pub(super) use model::{Claim, Times};
