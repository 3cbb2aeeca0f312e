//! What the launcher and the batch system say about this process.

use std::env;
use std::fs::read_link;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::error::Error;

/// Each launcher's names for a process's rank and for the number of ranks. Slurm's come last, since
/// an `mpirun` within a job passes on those of its own daemons.
const VARIABLES: [(&str, &str); 8] = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("MVP_COMM_WORLD_RANK", "MVP_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("PMI_ID", "PMI_SIZE"),
    ("PALS_RANKID", "PALS_LOCAL_SIZE"),
    ("PMIX_RANK", "SLURM_STEP_NUM_TASKS"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
];

#[derive(Clone, Copy)]
pub(super) struct Launcher {
    pub rank: u32,
    /// The job has at least this many ranks.
    pub size: u32,
}

fn number(name: &str) -> Option<u32> {
    env::var(name).ok()?.parse().ok()
}

fn is_set(name: &str) -> bool {
    env::var_os(name).is_some()
}

/// Whether Slurm's task is the shell of `srun --pty`, whose commands are no ranks. A step that is
/// started from that shell inherits its variables, but the tasks of that step have no terminal.
fn is_interactive_step() -> bool {
    let input =
        number("SLURM_TASK_PID").and_then(|pid| read_link(format!("/proc/{pid}/fd/0")).ok());
    is_set("SLURM_PTY_PORT") && input.is_none_or(|input| input.starts_with("/dev/pts"))
}

impl Launcher {
    pub fn detect() -> Option<Self> {
        let (name, rank, size) =
            VARIABLES.iter().find_map(|&(rank, size)| Some((rank, number(rank)?, number(size))))?;
        let is_slurms = match name {
            // Hydra, too, sets these, also within a step.
            "PMI_RANK" | "PMI_ID" => !is_set("MPI_LOCALRANKID") && is_set("SLURM_PROCID"),
            "PMIX_RANK" | "SLURM_PROCID" => is_set("SLURM_PROCID"),
            _ => false,
        };
        let is_task = number("SLURM_TASK_PID") == Some(std::process::id());
        let is_launched = match (name, size) {
            _ if is_slurms && !is_task && rank == 0 && is_interactive_step() => false,
            // A batch script has a SLURM_PROCID too.
            ("SLURM_PROCID", _) => size > Some(1),
            // A task can start MPI only once, and a shell that is the task runs many commands.
            (_, Some(1)) if is_slurms || name == "PMIX_RANK" => is_task,
            _ => true,
        };
        is_launched.then_some(Self { rank, size: size.unwrap_or(0).max(rank + 1) })
    }
}

/// An executable beside this one, wherever links to this one may be.
pub(super) fn sibling(name: &str) -> PathBuf {
    let me = env::current_exe().unwrap_or_default();
    // A renamed `raytrace` is still its own device process.
    if name == "raytrace" && !me.ends_with("raytrace-mpi") { me } else { me.with_file_name(name) }
}

/// Replaces this process by `raytrace-mpi`. Returns only if that fails.
pub(super) fn become_rank() -> Error {
    let path = sibling("raytrace-mpi");
    if !cfg!(feature = "mpi") {
        return Error::Failed(
            "this raytrace was built without MPI, so each rank would render the whole image; \
             run it without a launcher, or install it without --no-default-features"
                .into(),
        );
    }
    let error = Command::new(&path).args(env::args_os().skip(1)).exec();
    Error::Failed(format!(
        "{} could not be started: {error}; under a launcher raytrace needs it, so install both in one folder",
        path.display()
    ))
}

/// By the affinity, the cgroup's quota and Slurm's allocation.
pub(super) fn allowed_threads() -> u32 {
    thread_share(1)
}

/// For one of `sharers` ranks that have the same cores.
pub(super) fn thread_share(sharers: u32) -> u32 {
    let cores = std::thread::available_parallelism().map_or(1, |count| count.get() as u32);
    share(cores, sharers, number("SLURM_CPUS_PER_TASK"))
}

/// Slurm's number is already one rank's, also where it binds no task to cores.
fn share(cores: u32, sharers: u32, cpus_per_task: Option<u32>) -> u32 {
    cores.div_ceil(sharers).min(cpus_per_task.unwrap_or(u32::MAX)).max(1)
}

/// Keeps loading and encoding to the allowed threads.
pub(super) fn honour_allocation() {
    _ = rayon::ThreadPoolBuilder::new().num_threads(allowed_threads() as usize).build_global();
}

#[cfg(test)]
mod tests {
    use super::share;

    #[test]
    fn ranks_divide_their_cores_but_not_the_cpus_of_a_task() {
        assert_eq!(share(64, 4, None), 16);
        assert_eq!(share(64, 4, Some(8)), 8);
        assert_eq!(share(8, 4, Some(8)), 2);
    }
}
