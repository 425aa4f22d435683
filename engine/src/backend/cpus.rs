use super::time_slices::TimeSlices;
use crate::base::{Error, Result};
use rustix::{
    process::{Pid, getpid},
    thread::{CpuSet, SecureComputingMode, sched_getaffinity, sched_setaffinity, secure_computing_mode},
};
use std::{
    collections::BTreeSet,
    fs,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

/// Which CPUs the shards' threads are pinned to. A caller's thread is never pinned.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pinning {
    /// One each of the CPUs that the process may use.
    #[default]
    Auto,
    /// Shards run wherever the kernel puts them, with the time slices that it gives them. This is for a
    /// process whose seccomp filter forbids scheduling calls, too.
    Off,
    /// These CPUs, one after another. Unless it is set, the number of shards is their number.
    Cpus(Vec<usize>),
}

impl Pinning {
    pub(super) fn cpu_count(&self) -> Option<usize> {
        if let Self::Cpus(cpus) = self { Some(cpus.len()) } else { None }
    }
}

/// Each automatically placed shard takes the next CPU, so that runtimes do not pile onto the first.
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
    /// `None` if pinning is off.
    cpu: Option<usize>,
    allowed: Arc<[usize]>,
}

impl Placement {
    pub fn new(pinning: &Pinning) -> Result<Self> {
        // Leaving the CPUs of the thread that opens takes a call for which a filter may kill the process.
        let must_stay =
            *pinning == Pinning::Off && !matches!(secure_computing_mode(), Ok(SecureComputingMode::Disabled));
        let allowed = if must_stay { cpus_of_thread(None) } else { cpus_of_process() };
        let allowed: Arc<[usize]> = allowed.into_iter().collect();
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
        match self.allowed.len() {
            // The machine has more CPUs than a set can hold, or the kernel would not say.
            0 => std::thread::available_parallelism().map_or(1, Into::into),
            count => count,
        }
    }

    pub fn next_seat(&self) -> Seat {
        let cpu = self.next.fetch_add(1, Relaxed).checked_rem(self.chosen.len()).map(|at| self.chosen[at]);
        Seat { cpu, allowed: self.allowed.clone() }
    }
}

impl Seat {
    /// Moves this thread to the shard's CPU.
    pub fn pin(&self) {
        let Some(cpu) = self.cpu else { return self.unpin() };
        if let Err(cause) = move_to(&[cpu]) {
            tracing::warn!(cpu, %cause, "a shard could not be pinned, and runs unpinned");
        }
    }

    /// A thread inherits the pin of the one that starts it, and would queue behind that one.
    pub fn unpin(&self) {
        if !cpus_of_thread(None).iter().eq(&*self.allowed) {
            let _ = move_to(&self.allowed);
        }
    }

    /// With pinning off, scheduling is left to the kernel altogether.
    pub fn request(&self, slices: TimeSlices) {
        if self.cpu.is_some() {
            slices.request();
        }
    }
}

fn move_to(cpus: &[usize]) -> rustix::io::Result<()> {
    let mut set = CpuSet::new();
    for &cpu in cpus {
        set.set(cpu);
    }
    sched_setaffinity(None, &set)
}

fn cpus_of_thread(thread: Option<Pid>) -> BTreeSet<usize> {
    let set = sched_getaffinity(thread).unwrap_or_default();
    (0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect()
}

/// Affinity belongs to threads. The main thread's stands for the process's, unless that thread is pinned too.
fn cpus_of_process() -> BTreeSet<usize> {
    let mut cpus = &cpus_of_thread(None) | &cpus_of_thread(Some(getpid()));
    if cpus.len() == 1 {
        cpus.extend(threads().flat_map(|thread| cpus_of_thread(Some(thread))));
    }
    cpus
}

/// Leaves out io_uring's workers, which kernels before 6.2 do not hold to the process's affinity.
fn threads() -> impl Iterator<Item = Pid> {
    fs::read_dir("/proc/self/task").into_iter().flatten().flatten().filter_map(|task| {
        let is_worker = fs::read(task.path().join("comm")).ok()?.starts_with(b"iou-");
        Pid::from_raw(task.file_name().to_str()?.parse().ok()?).filter(|_| !is_worker)
    })
}
