use super::{Fault, Latency, fault::Trap, world::World};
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

    /// Makes it stuck, or frees it. While it is stuck, every request that touches it waits, whether by name or
    /// by open file, and so do those in flight. A crash ends the requests, and leaves the disk stuck.
    ///
    /// A blocking call that needs a stuck disk panics, since nothing could free it. Opening a database is
    /// such a call, and so is dropping its last handle.
    ///
    /// ```
    /// use ringwood::{Batch, Options, sim::Simulation};
    ///
    /// let sim = Simulation::new(1);
    /// let disk = sim.mount("/ada");
    /// let (ada, grace) = (sim.open(Options::new(), "/ada/db")?, sim.open(Options::new(), "/grace/db")?);
    /// let mut batch = Batch::new();
    /// batch.put(&ada.table("notes")?, "g", "Bernoulli");
    ///
    /// disk.set_stuck(true);
    /// let commit = ada.submit(batch)?;
    /// grace.table("notes")?.put("moth", "relay 70")?;
    /// assert!(ada.durable_seq() < commit.seq());
    /// disk.set_stuck(false);
    /// commit.wait()?;
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn set_stuck(&self, is_stuck: bool) {
        self.world.state().set_stuck(self.device, is_stuck);
    }

    /// As [`Simulation::schedule`](super::Simulation::schedule), counting and striking only the requests that
    /// touch this disk. A crash still ends the whole process.
    ///
    /// ```
    /// use ringwood::{Options, sim::{Fault, Simulation}};
    ///
    /// let sim = Simulation::new(1);
    /// let disk = sim.mount("/ada");
    /// let ada = sim.open(Options::new(), "/ada/db")?.table("notes")?;
    /// let grace = sim.open(Options::new(), "/grace/db")?.table("notes")?;
    ///
    /// disk.schedule(Fault::IoError, 0);
    /// grace.put("moth", "relay 70")?;
    /// assert!(ada.put("g", "Bernoulli").is_err());
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn schedule(&self, fault: Fault, requests: u64) {
        self.world.state().trap = Some(Trap { fault, kind: None, after: requests, disk: Some(self.device) });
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
