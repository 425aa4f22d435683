//! How much of the machine this process may use.

use super::cgroups::Cgroups;
use crate::io::Machine;
use rustix::process::{Resource, getrlimit};

/// What is left of a machine with `cpus` once the process's cgroups and resource limits have had their say.
pub(super) fn measure(cpus: usize) -> Machine {
    let cgroups = Cgroups::of_this_process();
    // Unlike /proc/meminfo, this call is there under systemd's `ProcSubset=pid`.
    let system = rustix::system::sysinfo();
    let installed = system.totalram.saturating_mul(system.mem_unit.into());
    let address_limit = getrlimit(Resource::As).current;
    let limits = [cgroups.memory_limit(), getrlimit(Resource::Data).current, address_limit];
    Machine {
        cpus: cgroups.cpu_quota().map_or(cpus, |quota| quota.min(cpus)).max(1),
        memory: limits.into_iter().flatten().fold(installed, u64::min),
        has_address_limit: address_limit.is_some(),
        open_files: getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX),
    }
}
