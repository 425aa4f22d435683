//! The flushed data, as a stack of layers for each vnode; and reading it together with the memtables.

mod cover;
mod horizon;
mod layer;
mod layers;
mod plan;
mod range_set;
mod read_state;
mod read_states;
mod record;
mod reshape;
mod scan;
mod slice;
mod source;
mod usage;
#[expect(clippy::module_inception, reason = "the folder is named for this type")]
mod version;
mod vnode;

pub(crate) use horizon::{HistoryLength, Horizon};
pub(crate) use layer::{Content, Layer};
pub(crate) use plan::CompactionPlan;
pub(crate) use range_set::RangeSet;
pub(crate) use read_state::{ReadState, SKIPS_WORTH_A_FLUSH};
pub(crate) use read_states::{ReadPoint, ReadStateRef, ReadStates, SnapshotPin};
pub(crate) use scan::{Purpose, Scan};
pub(crate) use slice::{Flushed, Slice};
pub(crate) use usage::{Stranding, Usage};
pub(crate) use version::Version;
pub(crate) use vnode::{LEAST_WASTE, Tolerance, Vnode};
