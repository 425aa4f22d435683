use crate::base::{Error, Result};
use core_affinity::CoreId;
use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

/// Which CPUs the shards' threads are pinned to. A caller's thread is never pinned.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pinning {
    /// One each of the CPUs that the process may use.
    #[default]
    Auto,
    /// Shards run wherever the kernel puts them.
    Off,
    /// These CPUs in turn. Unless it is set, the number of shards is their number.
    Cpus(Vec<usize>),
}

impl Pinning {
    pub(super) fn cpu_count(&self) -> Option<usize> {
        if let Self::Cpus(cpus) = self { Some(cpus.len()) } else { None }
    }
}

/// Each automatically placed shard takes the next CPU, so that databases do not pile onto the first.
/// Starting at random does the same for processes.
static NEXT_CPU: LazyLock<Arc<AtomicUsize>> =
    LazyLock::new(|| Arc::new(AtomicUsize::new(uuid::Uuid::new_v4().as_bytes()[0].into())));

pub(super) struct Placement {
    allowed: Arc<[usize]>,
    chosen: Vec<usize>,
    next: Arc<AtomicUsize>,
}

/// Where one shard runs, and where the threads that it starts may run.
#[derive(Clone)]
pub(super) struct Seat {
    cpu: Option<usize>,
    allowed: Arc<[usize]>,
}

impl Placement {
    pub fn new(pinning: &Pinning) -> Result<Self> {
        let allowed: Arc<[usize]> =
            core_affinity::get_core_ids().into_iter().flatten().map(|core| core.id).collect();
        let (chosen, next) = match pinning {
            Pinning::Auto => (allowed.to_vec(), NEXT_CPU.clone()),
            Pinning::Off => (vec![], Arc::default()),
            Pinning::Cpus(cpus) if !cpus.is_empty() && cpus.iter().all(|cpu| allowed.contains(cpu)) => {
                (cpus.clone(), Arc::default())
            }
            Pinning::Cpus(cpus) => {
                let message = format!("cannot pin shards to CPUs {cpus:?}: this process may use {allowed:?}");
                return Err(Error::invalid(message));
            }
        };
        Ok(Self { allowed, chosen, next })
    }

    pub fn allowed_cpus(&self) -> usize {
        self.allowed.len()
    }

    pub fn next_seat(&self) -> Seat {
        let cpu =
            self.next.fetch_add(1, Relaxed).checked_rem(self.chosen.len()).map(|turn| self.chosen[turn]);
        Seat { cpu, allowed: self.allowed.clone() }
    }
}

impl Seat {
    pub fn pin(&self) {
        let Some(id) = self.cpu else { return };
        if !core_affinity::set_for_current(CoreId { id }) {
            tracing::warn!(cpu = id, "a shard could not be pinned, and runs unpinned");
        }
    }

    /// A thread inherits the pin of the shard that starts it, and would queue behind that shard.
    pub fn unpin(&self) {
        let mut set = rustix::thread::CpuSet::new();
        self.allowed.iter().for_each(|&cpu| set.set(cpu));
        let _ = rustix::thread::sched_setaffinity(None, &set);
    }

    /// The same freedom, in the form that io_uring takes for its workers.
    pub fn allowed_set(&self) -> libc::cpu_set_t {
        // SAFETY: a CPU set is a plain array of bits, and all zeros is the empty set.
        let mut set = unsafe { std::mem::zeroed() };
        // SAFETY: the CPUs were read from a set of this same type, so they are within it.
        self.allowed.iter().for_each(|&cpu| unsafe { libc::CPU_SET(cpu, &mut set) });
        set
    }
}
