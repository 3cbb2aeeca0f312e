//! Which environments make the command a rank. `tests/system/slurm` has them from a real Slurm.

use crate::common::{Folder, RAYTRACE, start};

/// What Slurm has started.
enum Task {
    Script,
    ShellOnTerminal,
    RaytraceOnTerminal,
}

/// Whether `raytrace` looks for `raytrace-mpi`, which is missing, when it has `variables`.
fn is_rank(variables: &str, task: Task) -> bool {
    let folder = Folder::new();
    start(&mut folder.command("install", &format!("'{RAYTRACE}' lonely"))).finish().succeeded();
    let exec = if matches!(task, Task::RaytraceOnTerminal) { "exec" } else { "" };
    let line = format!("export SLURM_TASK_PID=$$ {variables}; {exec} ./lonely --help; exit");
    let mut command = match task {
        Task::Script => folder.command("sh", &format!("-c '{line}'")),
        _ => folder.command("script", &format!("--quiet --command '{line}' /dev/null")),
    };
    let ran = start(command.env("SHELL", "/bin/sh")).finish();
    let text = ran.stdout + &ran.stderr;
    assert_ne!(text.contains("Usage:"), text.starts_with("error:"), "{text}");
    text.starts_with("error:")
}

#[test]
fn launchers_of_mvapich_3_are_recognised() {
    assert!(is_rank("MVP_COMM_WORLD_RANK=0 MVP_COMM_WORLD_SIZE=4", Task::Script));
    assert!(is_rank("PMI_ID=0 PMI_SIZE=4", Task::Script));
    assert!(!is_rank("MVP_ENABLE_AFFINITY=0", Task::Script));
}

#[test]
fn command_in_an_interactive_slurm_shell_is_no_rank_but_what_a_launcher_starts_from_it_is() {
    for pmi in ["PMI_RANK=0 PMI_SIZE=4", "PMIX_RANK=0", ""] {
        let step = format!("{pmi} SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=1");
        assert!(!is_rank(&step, Task::ShellOnTerminal), "{pmi}");
        assert!(is_rank(&step, Task::RaytraceOnTerminal), "{pmi}");
        assert!(is_rank(&step, Task::Script), "{pmi}");
        for launcher in [
            "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2",
            "PMI_RANK=0 PMI_SIZE=2 MPI_LOCALRANKID=0",
        ] {
            let variables = format!("{step} {launcher}");
            assert!(is_rank(&variables, Task::ShellOnTerminal), "{variables}");
        }
    }
}
