//! The command line. It alone prints.

mod batch;
mod binding;
mod completions;
mod doctor;
mod flags;
mod info;
mod launcher;
mod model_flags;
mod progress;
mod rank;
mod render;
mod scale;
mod spec_flags;
mod summary;
mod terminal;
mod view;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::device::{self, DEVICE_ARGUMENT};
use crate::error::Result;
use crate::loader::{self, LOADER_ARGUMENT};
use batch::{BatchFlags, DatasetFlags};
use flags::RenderFlags;
pub use flags::gpu_bytes;
use launcher::Launcher;
pub use rank::rank_main;
use terminal::exit_status_of;

const EXAMPLES: &str = "\
Examples:
  raytrace model.obj                                    frame it, light it, write model.png
  raytrace part.stl --up 0,0,1 --material gold --floor  a Z-up model, in gold, on the ground
  raytrace room.obj --eye 0,1.6,4 --target 0,1,0        choose the view
  raytrace view room.obj                                find the view in a browser
  raytrace model.glb --turntable 120 -o spin-####.png   a sequence from one load
  raytrace 'step-####.ply' -o run.mp4                   a time series, as a video
  raytrace batch models --random-views 8 --normalize    a data set
  mpirun -n 4 raytrace room.obj --spp 4096 -o room.exr  one GPU for each rank
  srun raytrace room.obj --checkpoint room.ckpt         the same command again resumes
  srun raytrace doctor                                  see that every GPU of a job works

`raytrace COMMAND --help` shows a command's own flags.

Environment:
  RAYTRACE_MPI    openmpi, mpich or the path of libmpi.so [default: the launcher's]
  RAYTRACE_NVRTC  the path of libnvrtc.so, if no CUDA toolkit is found
  RAYTRACE_CACHE  the folder for compiled kernels [default: ~/.cache/raytrace]
  RAYTRACE_OIDN   the path of Open Image Denoise, for --denoise

Exit status: 0 done, 1 failed, 2 bad usage or input, 75 stopped with a checkpoint saved.";

/// A path tracer for one GPU, many GPUs under MPI, or CPUs, with the same bits from all.
#[derive(Parser)]
#[command(name = "raytrace", bin_name = "raytrace", after_help = EXAMPLES, max_term_width = 100)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(arg_required_else_help = true, args_override_self = true, disable_help_subcommand = true)]
struct CommandLine {
    #[command(subcommand)]
    tool: Option<Tool>,
    #[command(flatten)]
    render: RenderFlags,
}

#[derive(Subcommand)]
enum Tool {
    /// Find the shot live in a browser, and copy the command that renders it
    View(Box<view::ViewFlags>),
    /// Render many assets, each as a scene of its own; {name} in -o takes the asset's name
    Batch(Box<BatchFlags>),
    /// Start every GPU, alone or under a launcher, and say which work, how well, and what is wrong
    Doctor(doctor::DoctorFlags),
    /// Describe a scene: its triangles, materials, lights and cameras, and what it needs of a GPU
    Info(info::InfoFlags),
    /// Render on growing numbers of ranks, or simulate that, and compare the times
    Scale(Box<scale::ScaleFlags>),
    /// Write a completion script for a shell, or the manual page
    Completions(completions::CompletionsFlags),
}

impl CommandLine {
    /// The flags of a command that renders, with those of a batch if it is one.
    fn render_flags(&self) -> Option<(&RenderFlags, Option<&DatasetFlags>)> {
        match &self.tool {
            None => Some((&self.render, None)),
            Some(Tool::Batch(flags)) => Some((&flags.render, Some(&flags.batch))),
            Some(_) => None,
        }
    }
}

/// `mpi` is what the version says of the MPI library.
fn definition(mpi: Option<&str>) -> clap::Command {
    let mpi = mpi.unwrap_or("without MPI");
    CommandLine::command()
        .mut_subcommand("view", view::adapt_help)
        .version(format!("{} ({mpi})", crate::kernel::build_name()))
}

fn parse(mpi: Option<&str>) -> Result<CommandLine, clap::Error> {
    CommandLine::from_arg_matches(&definition(mpi).try_get_matches()?)
}

/// The first thing that either executable does.
fn prepare_process() {
    crate::heap::spare_address_space();
    // SAFETY: no thread has been started yet.
    unsafe { crate::film::keep_denoiser_off_gpus() };
}

/// The `main` of `raytrace`. Returns the exit status.
pub fn main() -> u8 {
    prepare_process();
    match std::env::args_os().nth(1) {
        Some(argument) if argument == DEVICE_ARGUMENT => device::serve_parent(),
        Some(argument) if argument == LOADER_ARGUMENT => loader::serve_parent(),
        _ => {}
    }
    let (launcher, parsed) = (Launcher::detect(), parse(None));
    let wants_version =
        parsed.as_ref().is_err_and(|error| error.kind() == ErrorKind::DisplayVersion);
    if launcher.is_some() || wants_version {
        let missing = launcher::become_rank();
        match launcher {
            Some(Launcher { rank: 0, size: 2.. }) => return exit_status_of(Err(missing)),
            // Any other status would have rank 0 killed before it has spoken.
            Some(Launcher { rank: 1.., .. }) => return 0,
            _ => {}
        }
    }
    run_alone(parsed, None)
}

fn run_alone(parsed: Result<CommandLine, clap::Error>, mpi: Option<&str>) -> u8 {
    launcher::honour_allocation();
    match parsed {
        Err(error)
            if error.use_stderr()
                && error.kind() != ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand =>
        {
            let message = error.render().to_string();
            terminal::say(&message);
            render::report_bad_usage(&message);
            error.exit_code() as u8
        }
        Err(error) => {
            _ = error.print();
            error.exit_code() as u8
        }
        Ok(CommandLine { tool: None, render }) => {
            exit_status_of(render::on_this_node(&render, None))
        }
        Ok(CommandLine { tool: Some(Tool::Batch(flags)), .. }) => {
            exit_status_of(render::on_this_node(&flags.render, Some(&flags.batch)))
        }
        Ok(CommandLine { tool: Some(Tool::View(flags)), .. }) => {
            exit_status_of(view::on_this_node(&flags))
        }
        Ok(CommandLine { tool: Some(Tool::Doctor(flags)), .. }) => {
            exit_status_of(doctor::on_this_node(&flags))
        }
        Ok(CommandLine { tool: Some(Tool::Info(flags)), .. }) => exit_status_of(info::run(flags)),
        Ok(CommandLine { tool: Some(Tool::Scale(flags)), .. }) => {
            exit_status_of(scale::run(&flags))
        }
        Ok(CommandLine { tool: Some(Tool::Completions(flags)), .. }) => {
            exit_status_of(completions::run(flags, definition(mpi)))
        }
    }
}
