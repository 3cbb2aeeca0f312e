//! The command that users type. It links no MPI: under a launcher it becomes `raytrace-mpi`.

fn main() -> std::process::ExitCode {
    raytrace::unstable::main().into()
}
