//! The engine on the real kernel, through its public interface.
//!
//! The tests that need root are ignored unless asked for. With `FULL_SIZE` set, those that are scaled
//! down to be quick run at full size, and `--nocapture` shows what they measure.

mod child;
mod journal;
mod mounts;
mod restrictions;
mod support;

mod caches;
mod checkpoints;
mod concurrency;
mod confinement;
mod crashes;
mod damage;
mod deferred;
mod directories;
mod filesystems;
mod footprint;
mod forks;
mod futures;
mod handles;
mod limits;
mod memory;
mod ownership;
mod pinning;
#[cfg(feature = "power-cuts")]
mod power;
mod quota;
mod reclaiming;
mod releasing;
mod runtimes;
mod shards;
mod tables;
