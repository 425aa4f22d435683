//! The seam between the engine and the world.
//!
//! The engine is `async` code that emits [`Request`]s and awaits their replies. It gets files, time,
//! randomness, waiting and threads from a [`Platform`] alone, so the simulator runs the code that ships.

mod boxed;
mod closer;
mod eras;
mod event;
mod fair_mutex;
mod fair_permits;
mod fair_queue;
mod file;
mod job_sender;
mod jobs;
mod lane;
mod location;
mod mailbox;
mod naming;
mod new_deadlines;
mod open_files;
mod permissions;
mod permits;
mod platform;
mod pools;
mod port;
mod request;
mod right_of_way;
mod shared_file;
mod shared_jobs;
mod shield;
mod signal;
mod tally;
mod tenant;
mod time;
mod timeline;
mod wait_queue;

pub(crate) use boxed::boxed;
pub(crate) use closer::Closer;
pub(crate) use event::Event;
pub(crate) use fair_mutex::{FairGuard, FairMutex};
pub(crate) use fair_permits::{FairPermit, FairPermits};
pub(crate) use fair_queue::{FairQueue, PLACES_PER_SHARE};
pub(crate) use file::{File, FileHandle, Identity, OpenFile};
pub(crate) use job_sender::Jobs;
pub(crate) use jobs::JobQueue;
pub(crate) use lane::{InFlight, Lane, at_once};
pub(crate) use location::{Location, Resolved};
pub(crate) use mailbox::{Mailbox, Operation, Replier};
pub(crate) use naming::{PADDING_STEP, Padding};
pub(crate) use open_files::{FileId, FileKey, OpenFiles};
pub(crate) use permissions::{Permissions, Status};
pub(crate) use permits::{Permit, Permits};
pub use platform::IoPath;
pub(crate) use platform::{Machine, Platform, Turn, Worker};
pub(crate) use pools::Pools;
pub(crate) use port::Port;
pub(crate) use request::{Mode, Reply, Request, Sharing};
pub(crate) use right_of_way::{CommitTime, LONG_WRITE};
pub(crate) use shared_file::SharedFile;
pub(crate) use shared_jobs::SharedJobs;
pub(crate) use shield::shield;
pub(crate) use signal::{Bell, Latch, block_on};
pub use tally::Activity;
pub(crate) use tally::Tally;
pub(crate) use tenant::{Disks, Tenant, TenantId};
pub(crate) use time::Time;
pub(crate) use timeline::Timeline;
pub(crate) use wait_queue::{QueueEvent, QueuePosition, Seniority, WaitQueue};

#[cfg(all(test, loom))]
mod models;
