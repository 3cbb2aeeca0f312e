//! What Linux says about this process's share of the machine.

use std::collections::BTreeSet;
use std::fs::read_to_string;

use rustix::thread::{CpuSet, sched_getaffinity};

pub(crate) fn name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// The host's memory and swap.
pub(crate) fn memory_bytes() -> u64 {
    let system = rustix::system::sysinfo();
    (system.totalram + system.totalswap) * u64::from(system.mem_unit)
}

/// The logical processors that this thread may run on.
pub(crate) fn allowed_processors() -> Vec<usize> {
    let allowed = sched_getaffinity(None).unwrap_or_default();
    (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect()
}

pub(crate) fn allowed_cores() -> Vec<u32> {
    cores_of(&allowed_processors())
}

/// The physical cores that have these processors, each by its lowest one.
pub(crate) fn cores_of(processors: &[usize]) -> Vec<u32> {
    let core = |cpu: usize| {
        let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
        let siblings = read_to_string(path).unwrap_or_default();
        siblings.split([',', '-', '\n']).next().and_then(|id| id.parse().ok()).unwrap_or(cpu as u32)
    };
    processors.iter().copied().map(core).collect::<BTreeSet<_>>().into_iter().collect()
}

/// The most memory that this process has had resident; 0 if the system does not tell.
pub(crate) fn peak_memory_bytes() -> u64 {
    let status = read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    peak.and_then(|kib| kib.trim().parse::<u64>().ok()).unwrap_or(0) * 1024
}
