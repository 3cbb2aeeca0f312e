//! The life of one MPI rank: it joins the job, runs the master or a worker, and exits.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use signal_hook::low_level::exit;
use xxhash_rust::xxh3::xxh3_64;

use super::flags::DeviceFlags;
use super::launcher::{self, Launcher};
use super::terminal::{exit_status_of, say};
use super::{CommandLine, Tool, binding, doctor, parse, prepare_process, render, run_alone, view};
use crate::error::Error;
use crate::master::Ranks;
use crate::protocol::{Failure, WorkerId, WorkerMessage};
use crate::session::{self, Session};
use crate::transport::{Endpoint, Exit, MpiLibrary, MpiProgress, Network, Topology};
use crate::worker::{HANG_SECONDS, WorkerOptions};

/// A rank that stops at the very end would leave the others in `MPI_Finalize` for ever.
const FINALIZE_SECONDS: u64 = 60;
/// For the launcher to pass a rank's last message on. `MPI_Abort` makes it drop what it has not.
const FORWARDING: Duration = Duration::from_millis(500);

/// The `main` of `raytrace-mpi`. Returns the exit status.
pub fn rank_main(open: fn() -> Result<MpiLibrary, String>) -> u8 {
    prepare_process();
    let (started, opened) = (Instant::now(), open());
    let mpi = match &opened {
        Ok(MpiLibrary { name, path, .. }) => format!("with {name}, from {}", path.display()),
        Err(_) => "no MPI library was found".into(),
    };
    let parsed = parse(Some(&mpi));
    let (launcher, MpiLibrary { name: ref library, start, .. }) = match (Launcher::detect(), opened)
    {
        (Some(launcher), Ok(opened)) => (launcher, opened),
        (None, _) | (Some(Launcher { size: 1, .. }), Err(_)) => {
            return run_alone(parsed, Some(&mpi));
        }
        // Each rank speaks for itself, since the library may be missing on some hosts only.
        (Some(Launcher { rank, .. }), Err(fault)) => {
            let fault = format!("rank {rank} on {}: {fault}", crate::host::name());
            return exit_status_of(Err(Error::Failed(fault)));
        }
    };
    let render_flags = parsed.as_ref().ok().and_then(CommandLine::render_flags);
    let interrupted = render::catch_signals(render_flags);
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
            let status = if launcher.rank == 0 { exit_status_of(Err(error)) } else { 0 };
            return leave(&mut *network, rank, Exit::Finalize(status));
        }
    };
    let this_rank = Rank { network: &mut *network, size, library, interrupted: &interrupted };
    if let Some((flags, batch)) = render_flags {
        let how = this_rank.join_session(
            &flags.device,
            flags.run.dedicated_master,
            false,
            |session, advice| render::run(flags, batch, session, advice, started, &interrupted),
        );
        return leave(&mut *network, rank, how);
    }
    let how = match parsed {
        Ok(CommandLine { tool: Some(Tool::Doctor(flags)), .. }) => {
            this_rank.join_session(&flags.device, false, true, |session, advice| {
                doctor::run(&flags, session, advice)
            })
        }
        Ok(CommandLine { tool: Some(Tool::View(flags)), .. }) => {
            this_rank.join_session(&flags.device, flags.dedicated_master, false, |session, _| {
                view::run(&flags, session)
            })
        }
        other => this_rank.without_devices(|| run_alone(other, Some(&mpi))),
    };
    leave(&mut *network, rank, how)
}

/// Returns the number of ranks.
fn check_launch(network: &dyn Network, launcher: Launcher, library: &str) -> Result<u32, Error> {
    let build = crate::kernel::build_name();
    let builds = network.gather(xxh3_64(build.as_bytes()));
    if (builds.len() as u32) < launcher.size {
        return Err(Error::Failed(format!(
            "the launcher started {} ranks, but MPI sees {}: raytrace uses {library}, and the launcher \
             belongs to another MPI; give srun the right --mpi=, or set RAYTRACE_MPI to the launcher's library",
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

/// Which ranks are on this one's host, how many of them have its cores, and where all others are.
fn neighbours(network: &dyn Network) -> (Vec<u64>, u32, Topology) {
    let cores = xxh3_64(bytemuck::cast_slice(&crate::host::allowed_cores()));
    let sharers = network.gather_on_host(cores).into_iter().filter(|&other| other == cores).count();
    let on_host = network.gather_on_host(network.rank().into());
    let leaders = network.gather(*on_host.iter().min().expect("this rank is there"));
    (on_host, sharers as u32, Topology::new(leaders.into_iter().map(|it| it as u32).collect()))
}

struct Rank<'a> {
    network: &'a mut dyn Network,
    size: u32,
    library: &'a str,
    interrupted: &'a AtomicBool,
}

impl Rank<'_> {
    /// Runs this rank's worker and, on rank 0, `command`, which gets any advice on binding.
    fn join_session(
        self,
        flags: &DeviceFlags,
        is_master_dedicated: bool,
        names_nvrtc: bool,
        command: impl FnOnce(Session, Option<String>) -> Result<(), Error> + Send,
    ) -> Exit {
        let Self { network, size, library, interrupted } = self;
        let (rank, (on_host, sharers, topology)) = (network.rank(), neighbours(network));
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
        let binding_advice = binding::advice(on_host.len() as u32);
        // The options hold the processors as they were, and rendering on the CPU keeps to those.
        binding::loosen_default();
        launcher::honour_allocation();
        let progress = MpiProgress::new(network, topology, flags.hang_timeout);
        with_progress(progress, interrupted, |endpoint| match options {
            Some(options) if rank > 0 => {
                crate::heap::keep_freed_memory();
                session::serve(endpoint, rank, options);
                0
            }
            own_worker => {
                let ranks = Ranks {
                    workers,
                    silence_seconds: flags.hang_timeout,
                    return_seconds: flags.init_timeout,
                };
                let session = Session::on_rank_0(endpoint.clone(), ranks, library, own_worker);
                exit_status_of(command(session, binding_advice))
            }
        })
    }

    /// For a command line that needs no devices. Only rank 0 acts on it.
    fn without_devices(self, command: impl FnOnce() -> u8 + Send) -> Exit {
        let (rank, (.., topology)) = (self.network.rank(), neighbours(self.network));
        let progress = MpiProgress::new(self.network, topology, HANG_SECONDS);
        with_progress(progress, self.interrupted, |endpoint| {
            if rank == 0 {
                endpoint.stop_workers();
                return command();
            }
            let failure = Failure::permanent("its command line asks for no render");
            endpoint.send_to_master(
                WorkerId(rank),
                WorkerMessage::StartFailed { failure, is_last: true },
            );
            0
        })
    }
}

/// Calls MPI on this thread, and runs `work`, which returns the exit status, on another.
fn with_progress(
    progress: MpiProgress,
    interrupted: &AtomicBool,
    work: impl FnOnce(&Arc<Endpoint>) -> u8 + Send,
) -> Exit {
    let endpoint = progress.endpoint().clone();
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(8 << 20);
        thread
            .spawn_scoped(scope, || endpoint.finish(work(&endpoint)))
            .expect("a thread can be started");
        progress.run(interrupted)
    })
}

fn leave(network: &mut dyn Network, rank: u32, how: Exit) -> u8 {
    crate::host::keep_running(HANG_SECONDS);
    match how {
        Exit::Finalize(status) => {
            std::thread::spawn(move || {
                std::thread::sleep(Duration::from_secs(FINALIZE_SECONDS));
                exit(status.into());
            });
            network.finalize();
            status
        }
        Exit::Abort(status, absent) => {
            if rank == 0 {
                say(format_args!(
                    "warning: no answer from ranks {absent:?}, so the job ends through MPI_Abort, with status {status}"
                ));
            }
            // Rank 0 goes first.
            std::thread::sleep(if rank == 0 { FORWARDING } else { 6 * FORWARDING });
            network.abort(status)
        }
        Exit::MasterSilent { seconds } => {
            say(format_args!(
                "error: rank {rank} has not heard from rank 0 for {seconds} s, and gives up"
            ));
            std::thread::sleep(FORWARDING);
            network.abort(1)
        }
    }
}
