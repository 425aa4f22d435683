use super::{Latency, world::World};
use std::{fmt, sync::Arc};

/// One disk of a [`Simulation`](super::Simulation), from [`mount`](super::Simulation::mount).
///
/// ```
/// use ringwood::{ErrorKind, Options, sim::Simulation};
///
/// let sim = Simulation::new(1);
/// let (disk, pages) = (sim.mount("/"), sim.open(Options::new(), "/data")?.table("pages")?);
/// disk.set_capacity(disk.used());
/// assert_eq!(pages.put("home", vec![1; 1 << 20]).unwrap_err().kind(), ErrorKind::NoSpace);
/// disk.set_capacity(u64::MAX);
/// pages.put("home", vec![1; 1 << 20])?;
/// # Ok::<(), ringwood::Error>(())
/// ```
#[derive(Clone)]
pub struct Disk {
    pub(super) world: Arc<World>,
    pub(super) device: usize,
}

impl Disk {
    /// Sets its size in bytes, which has no limit at first. Setting it to what is [`used`](Self::used)
    /// is as if another program had filled it.
    pub fn set_capacity(&self, bytes: u64) {
        self.world.state().storage.devices[self.device].capacity = bytes;
    }

    /// Sets how long it takes over requests.
    pub fn set_latency(&self, latency: Latency) {
        self.world.state().storage.devices[self.device].latency = latency;
    }

    /// The bytes in its files. One with several names counts once.
    pub fn used(&self) -> u64 {
        self.world.state().storage.used(self.device)
    }
}

impl fmt::Debug for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Disk").field(&self.device).finish()
    }
}
