//! The life of one MPI rank: it joins the job, leads or works, and leaves.

use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use signal_hook::low_level::exit;
use xxhash_rust::xxh3::xxh3_64;

use super::flags::DeviceFlags;
use super::launcher::{self, Launcher};
use super::render::{self, Cluster};
use super::{CommandLine, Tool, binding, conclude, doctor, parse, run_alone, say};
use crate::error::Error;
use crate::protocol::{Cause, Failure, Note, Remedy, WorkerId};
use crate::transport::{Network, Parting, Post, Pump};
use crate::worker::{self, HANG_SECONDS, WorkerOptions};

/// A rank that stops at the very end would leave the others in `MPI_Finalize` for ever.
const FINALIZE_SECONDS: u64 = 60;

/// The `main` of `raytrace-mpi`. Returns the exit status.
pub fn rank_main(library: &str, start: fn() -> Box<dyn Network>) -> u8 {
    let (started, parsed) = (Instant::now(), parse(Some(library)));
    let Some(launcher) = Launcher::detect() else { return run_alone(parsed, Some(library)) };
    let interrupted = render::catch_signals(parsed.as_ref().ok().map(|line| &line.render));
    // A rank that unwound would wait in `MPI_Finalize`; one that exits ends the job.
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print_panic(panic);
        exit(1);
    }));
    let mut network = start();
    let rank = network.rank();
    let size = match check_launch(&*network, launcher, library) {
        Ok(size) => size,
        Err(error) => {
            let status = if launcher.rank == 0 { conclude(Err(error)) } else { 0 };
            return leave(&mut *network, rank, Parting::Orderly(status));
        }
    };
    let seat = Seat { network: &mut *network, size, library, interrupted: &interrupted };
    let parting = match parsed {
        Ok(CommandLine { tool: None, render }) => seat.take_part(
            &render.device,
            render.run.dedicated_master,
            false,
            |post, cluster, hire| {
                render::lead(&render, post, Some(cluster), started, &interrupted, hire)
            },
        ),
        Ok(CommandLine { tool: Some(Tool::Doctor(flags)), .. }) => {
            seat.take_part(&flags.device, false, true, |post, cluster, hire| {
                doctor::lead(&flags, post, Some(cluster), hire)
            })
        }
        other => seat.stand_by(|| run_alone(other, Some(library))),
    };
    leave(&mut *network, rank, parting)
}

/// Returns the number of ranks.
fn check_launch(network: &dyn Network, launcher: Launcher, library: &str) -> Result<u32, Error> {
    let build = crate::kernel::build_name();
    let builds = network.gather(xxh3_64(build.as_bytes()));
    if (builds.len() as u32) < launcher.size {
        return Err(Error::Failed(format!(
            "the launcher started {} ranks, but MPI sees {}: raytrace was built for {library}, and the launcher \
             belongs to another MPI; use that library's mpirun, give srun the right --mpi=, or rebuild with MPICC set",
            launcher.size,
            builds.len()
        )));
    }
    match builds.iter().position(|&other| other != builds[0]) {
        None => Ok(builds.len() as u32),
        Some(rank) => Err(Error::Failed(format!(
            "rank {rank} runs another version of raytrace than rank 0 ({build}); install the same one on every host"
        ))),
    }
}

/// Where a rank is on its host: which ranks are there, and how many of them have its cores.
fn neighbours(network: &dyn Network) -> (Vec<u64>, u32) {
    let cores = xxh3_64(bytemuck::cast_slice(&crate::host::allowed_cores()));
    let sharers = network.gather_on_host(cores).into_iter().filter(|&other| other == cores).count();
    (network.gather_on_host(network.rank().into()), sharers as u32)
}

/// This rank's place in the job.
struct Seat<'a> {
    network: &'a mut dyn Network,
    size: u32,
    library: &'a str,
    interrupted: &'a AtomicBool,
}

impl Seat<'_> {
    /// Runs this rank's worker and, on rank 0, `lead`, which starts that worker when it likes.
    fn take_part(
        self,
        flags: &DeviceFlags,
        is_master_dedicated: bool,
        names_nvrtc: bool,
        lead: impl FnOnce(&Post, Cluster, &dyn Fn()) -> Result<(), Error> + Send,
    ) -> Parting {
        let Self { network, size, library, interrupted } = self;
        let (rank, (on_host, sharers)) = (network.rank(), neighbours(network));
        let workers = u32::from(is_master_dedicated && size > 1)..size;
        let place = on_host
            .iter()
            .filter(|&&other| (workers.start..rank).contains(&(other as u32)))
            .count();
        let options = workers.contains(&rank).then(|| WorkerOptions {
            names_nvrtc,
            mpi_library: Some(library.into()),
            ..flags.worker_options(place as u32, sharers)
        });
        let cluster =
            Cluster { workers, library, binding_advice: binding::advice(on_host.len() as u32) };
        // The options hold the processors as they were, and rendering on the CPU keeps to those.
        binding::loosen_default();
        launcher::honour_allocation();
        let (pump, post) = Pump::new(network, size, flags.hang_timeout);
        beside(pump, &post, interrupted, || {
            std::thread::scope(|scope| {
                let hire = || {
                    options.iter().for_each(|options| {
                        worker::spawn(scope, &post, WorkerId(rank), options.clone())
                    })
                };
                if rank > 0 {
                    crate::heap::keep_freed_memory();
                    hire();
                    return 0;
                }
                let _dismissal = post.dismissal();
                conclude(lead(&post, cluster, &hire))
            })
        })
    }

    /// For a command line that needs no devices. Only rank 0 acts on it.
    fn stand_by(self, act: impl FnOnce() -> u8 + Send) -> Parting {
        let (rank, _) = (self.network.rank(), neighbours(self.network));
        let (pump, post) = Pump::new(self.network, self.size, HANG_SECONDS);
        beside(pump, &post, self.interrupted, || {
            if rank == 0 {
                post.dismiss();
                return act();
            }
            let failure =
                Failure::new(Cause::Error, Remedy::None, "its command line asks for no render");
            post.tell_master(WorkerId(rank), Note::StartFailed { failure, is_last: true });
            0
        })
    }
}

/// Runs the pump on this thread and `work` on another.
fn beside(
    pump: Pump,
    post: &Post,
    interrupted: &AtomicBool,
    work: impl FnOnce() -> u8 + Send,
) -> Parting {
    std::thread::scope(|scope| {
        let stack = std::thread::Builder::new().stack_size(8 << 20);
        stack.spawn_scoped(scope, || post.sign_off(work())).expect("a thread can be started");
        let parting = pump.run(post, interrupted);
        post.dismiss();
        parting
    })
}

fn leave(network: &mut dyn Network, rank: u32, parting: Parting) -> u8 {
    match parting {
        Parting::Orderly(status) => {
            std::thread::spawn(move || {
                std::thread::sleep(Duration::from_secs(FINALIZE_SECONDS));
                exit(status.into());
            });
            network.finalize();
            status
        }
        Parting::Abrupt(status, absent) => {
            if rank == 0 {
                say(format_args!(
                    "warning: no answer from ranks {absent:?}, so the job ends through MPI_Abort, with status {status}"
                ));
            }
            // Rank 0 goes first, when the launcher has passed its words on.
            std::thread::sleep(Duration::from_millis(if rank == 0 { 200 } else { 3000 }));
            network.abort(status)
        }
        Parting::MasterGone { seconds } => {
            say(format_args!(
                "error: rank {rank} has not heard from rank 0 for {seconds} s, and gives up"
            ));
            network.abort(1)
        }
    }
}
