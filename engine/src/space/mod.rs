//! Disk space. Puts are refused while there is still room to flush what has been logged and to compact.
//! Otherwise the database could fill the disk so well that deleting from it would free nothing.

mod account;
mod log_requests;
mod reserve;
mod state;

pub(crate) use account::{DiskSpace, ReserveUse};
pub(crate) use log_requests::{Demand, Limit, Refusal, Round};
pub(crate) use reserve::Reserve;
pub(crate) use state::{DiskEvent, DiskState};
