//! The databases that share the main one's runtime. Each has a caller and a model of its own.
//!
//! They are on disks that the main database's faults pass by, and its oracle knows nothing of them. So an error or a
//! delay on either side needs a cause on that side.

mod accounts;
mod caller;
mod group;
mod model;
mod neighbour;

pub(super) use group::Neighbours;
pub(super) use neighbour::TROUBLES;
