//! The command that renders: its flags go to a session, and what that reports goes to the terminal.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1};

use super::flags::{RenderFlags, ReportFlags};
use super::progress::ProgressDisplay;
use super::{binding, say, summary};
use crate::error::{Error, Result};
use crate::master::Notice;
use crate::session::{FileOptions, ReportFiles, Session};

const PREVIEW_SECONDS: f64 = 5.0;
/// Being bound to one core is worth a warning from this many samples, or seconds of loading.
const HEAVY_SAMPLES: u64 = 1 << 22;
const SLOW_LOAD_SECONDS: f64 = 1.0;

/// With a checkpoint to save, signals set the flag that is returned. A second INT ends the process.
pub(super) fn catch_signals(flags: Option<&RenderFlags>) -> Arc<AtomicBool> {
    let interrupted = Arc::new(AtomicBool::new(false));
    if flags.is_some_and(|flags| flags.run.checkpoint.is_some()) {
        let is_impatient = Arc::new(AtomicBool::new(false));
        _ = signal_hook::flag::register_conditional_default(SIGINT, is_impatient.clone());
        _ = signal_hook::flag::register(SIGINT, is_impatient);
        for signal in [SIGUSR1, SIGTERM, SIGINT] {
            _ = signal_hook::flag::register(signal, interrupted.clone());
        }
    }
    // A file that outgrows its limit is a failed write, like a full disk.
    _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
    interrupted
}

pub(super) fn on_this_node(flags: &RenderFlags) -> Result<()> {
    let (started, interrupted) = (Instant::now(), catch_signals(Some(flags)));
    run(flags, Session::local(flags.device.worker_options(0, 1)), None, started, &interrupted)
}

pub(super) fn run(
    flags: &RenderFlags,
    mut session: Session,
    mut binding_advice: Option<String>,
    started: Instant,
    interrupted: &AtomicBool,
) -> Result<()> {
    let plan = flags.picture.plan()?;
    check_injections(flags, session.rank_count())?;
    let options = file_options(flags, started, interrupted);
    let (mut display, mut is_heavy) = (ProgressDisplay::new(&flags.reports), false);
    let (job, outcome) = session.render_to_files(plan, &options, &mut |notice| {
        let warning = match notice {
            Notice::Warning(warning) => Some(warning),
            Notice::Note(_) if flags.reports.quiet => None,
            Notice::Note(note) => return display.say(note),
            Notice::Progress(progress) => return display.show(progress),
            Notice::Loaded { seconds, samples } => {
                is_heavy = samples > HEAVY_SAMPLES && flags.device.threads != Some(1);
                binding_advice.take_if(|_| seconds > SLOW_LOAD_SECONDS && binding::has_one_core())
            }
            Notice::Opened { is_gpu } => binding_advice.take_if(|_| is_heavy && !is_gpu),
        };
        warning.inspect(|warning| display.say(format_args!("warning: {warning}")));
    })?;
    drop(display);
    if outcome.result.is_ok() {
        if !flags.reports.quiet {
            say(summary::of(&outcome.report, &job.outputs, job.frames[0].number));
        }
        for warning in outcome.warnings(&job.black_image_hint) {
            say(format_args!("warning: {warning}"));
        }
    }
    let written = options.reports.write(&outcome);
    outcome.result.and(written)
}

fn file_options<'a>(
    flags: &RenderFlags,
    started: Instant,
    stop: &'a AtomicBool,
) -> FileOptions<'a> {
    let (run, ReportFlags { report, trace, tile_map, .. }) = (&flags.run, &flags.reports);
    FileOptions {
        tile_side: run.tile,
        checkpoint: run.checkpoint.clone().map(|path| (path, run.checkpoint_every)),
        preview_seconds: run.preview_every.or(run.preview.then_some(PREVIEW_SECONDS)),
        time_limit: run.time_limit,
        reports: ReportFiles {
            report: report.clone(),
            trace: trace.clone(),
            tile_map: tile_map.clone(),
        },
        started,
        stop,
    }
}

fn check_injections(flags: &RenderFlags, rank_count: Option<u32>) -> Result<()> {
    let last = rank_count.map_or(u32::MAX, |count| count - 1);
    match flags
        .device
        .inject
        .iter()
        .filter_map(|injection| injection.rank)
        .find(|&rank| rank > last)
    {
        Some(rank) => {
            Err(Error::Input(format!("--inject names rank {rank}, but the last is {last}")))
        }
        None => Ok(()),
    }
}
