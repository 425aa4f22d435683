//! A deterministic simulator, for testing a program and the engine under it against crashes.
//!
//! A database opened in a [`Simulation`] runs the code that ships, on a simulated disk and clock. It
//! starts no threads: shards make progress while a call blocks, in an order that the seed decides.
//!
//! ```
//! use ringwood::{Options, sim::{Fault, Simulation}};
//!
//! for seed in 0..20 {
//!     let sim = Simulation::new(seed);
//!     let users = sim.open(Options::new(), "/data")?.table("users")?;
//!     sim.schedule(Fault::PowerCut, seed);
//!     let stored = (0..100).take_while(|n| users.put(n.to_string(), "x").is_ok()).count();
//!
//!     let users = sim.open(Options::new(), "/data")?.table("users")?;
//!     assert!(users.iter().count() >= stored);
//! }
//! # Ok::<(), ringwood::Error>(())
//! ```
//!
//! | to simulate | call |
//! |---|---|
//! | a crash, or a request that fails or lies | [`inject`](Simulation::inject) or [`schedule`](Simulation::schedule) a [`Fault`] |
//! | a disk that is full, slow, stuck or separate | [`mount`](Simulation::mount) it, and set the [`Disk`] up |
//! | a fault of one disk alone | [`Disk::schedule`] |
//! | databases that share a runtime with limits of your choosing | [`start`](Simulation::start) it |
//! | rot | [`damage`](Simulation::damage) |
//! | a directory that is moved or deleted | [`rename`](Simulation::rename), [`remove`](Simulation::remove) |
//! | a clock that jumps | [`set_wall_clock`](Simulation::set_wall_clock) |
//! | concurrent callers | join their futures in [`block_on`](Simulation::block_on) |
//!
//! The engine's own test in the simulator, which `ringwood simulate` runs, is the crate `ringwood-trial`.

mod clock;
mod disk;
mod fault;
#[doc(hidden)]
pub mod hooks;
mod observer;
mod process;
mod record;
mod rng;
mod simulation;
mod storage;
mod surroundings;
mod task;
mod world;

pub use disk::Disk;
pub use fault::{Fault, RequestKind};
pub use simulation::Simulation;
pub use storage::Latency;
