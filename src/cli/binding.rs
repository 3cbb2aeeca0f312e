//! Ranks that their launcher has bound to one core.

use std::env;

use rustix::process::getppid;
use rustix::thread::{sched_getaffinity, sched_setaffinity};

use crate::host::allowed_cores;

/// Open MPI passes on whatever the user has said about binding in variables that begin so.
const BINDING_VARIABLES: [&str; 5] = [
    "OMPI_MCA_hwloc_base_binding_policy",
    "OMPI_MCA_hwloc_base_cpu_",
    "OMPI_MCA_rmaps_base_mapping_policy",
    "OMPI_MCA_rmaps_base_cpus_per_",
    "OMPI_MCA_orte_rankfile",
];

pub(super) fn has_one_core() -> bool {
    allowed_cores().len() == 1
}

/// Advice, if this rank has one core on a host that has more for each of its `ranks`.
pub(super) fn advice(ranks: u32) -> Option<String> {
    // SAFETY: it only reads.
    let online = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) } as u32;
    (has_one_core() && online >= 2 * ranks * super::launcher::allowed_threads()).then(|| {
        format!(
            "each rank is bound to one core of a host with {online}, which slows its work on the CPU; \
             use mpirun --bind-to none, or srun --cpus-per-task"
        )
    })
}

/// Unasked, Open MPI 4 binds each of one or two ranks to one core. That makes loading several times
/// slower, and keeps a GPU waiting. This gives the calling thread, and all that it starts, the cores
/// of the launcher itself. A binding that the user chose is left alone.
pub(super) fn loosen_default() {
    let is_about_binding =
        |name: &[u8]| BINDING_VARIABLES.iter().any(|prefix| name.starts_with(prefix.as_bytes()));
    let is_default = env::var_os("OMPI_MCA_orte_bound_at_launch").is_some()
        && !env::vars_os().any(|(name, _)| is_about_binding(name.as_encoded_bytes()));
    if is_default && has_one_core() {
        _ = sched_getaffinity(getppid()).and_then(|cores| sched_setaffinity(None, &cores));
    }
}
