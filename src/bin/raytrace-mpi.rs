//! One rank of a job. It links MPI, and leaves CUDA to a child.

#[path = "../transport/mpi.rs"]
mod network;

#[global_allocator]
static ALLOCATOR: raytrace::unstable::Allocator = raytrace::unstable::Allocator;

fn main() -> std::process::ExitCode {
    raytrace::unstable::rank_main(&network::library(), || Box::new(network::Mpi::start())).into()
}
