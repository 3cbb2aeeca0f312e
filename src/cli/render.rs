//! The command that renders: its flags go to a session, and what that reports goes to the terminal.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1};

use super::batch::DatasetFlags;
use super::flags::{DeviceFlags, RenderFlags, ReportFlags};
use super::progress::ProgressDisplay;
use super::terminal::{say, warn};
use super::{binding, summary};
use crate::device::Fault;
use crate::error::{Error, Result, printable};
use crate::host;
use crate::job::FileId;
use crate::master::Notice;
use crate::report::Report;
use crate::session::{FileOptions, Rendered, ReportFiles, Session};

const PREVIEW_SECONDS: f64 = 5.0;
/// Being bound to one core is worth a warning from this many samples, or seconds of loading.
const HEAVY_SAMPLES: u64 = 1 << 22;
const SLOW_LOAD_SECONDS: f64 = 1.0;

/// A second INT ends the process.
pub(super) fn stop_on_signals(stop: &Arc<AtomicBool>) {
    let is_impatient = Arc::new(AtomicBool::new(false));
    _ = signal_hook::flag::register_conditional_default(SIGINT, is_impatient.clone());
    _ = signal_hook::flag::register(SIGINT, is_impatient);
    for signal in [SIGUSR1, SIGTERM, SIGINT] {
        _ = signal_hook::flag::register(signal, stop.clone());
    }
}

/// With a checkpoint to save, or in a batch, signals set the flag that is returned.
pub(super) fn catch_signals(
    flags: Option<(&RenderFlags, Option<&DatasetFlags>)>,
) -> Arc<AtomicBool> {
    let interrupted = Arc::new(AtomicBool::new(false));
    if flags.is_some_and(|(flags, batch)| flags.run.checkpoint.is_some() || batch.is_some()) {
        stop_on_signals(&interrupted);
    }
    // A file that outgrows its limit is a failed write, like a full disk.
    _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
    interrupted
}

pub(super) fn on_this_node(flags: &RenderFlags, batch: Option<&DatasetFlags>) -> Result<()> {
    let (started, interrupted) = (Instant::now(), catch_signals(Some((flags, batch))));
    run(
        flags,
        batch,
        Session::local(flags.device.worker_options(0, 1)),
        None,
        started,
        &interrupted,
    )
}

pub(super) fn run(
    flags: &RenderFlags,
    batch: Option<&DatasetFlags>,
    mut session: Session,
    mut binding_advice: Option<String>,
    started: Instant,
    interrupted: &AtomicBool,
) -> Result<()> {
    let options = file_options(flags, started, interrupted);
    let (mut display, mut is_heavy) = (ProgressDisplay::new(&flags.reports), false);
    let mut show = |notice| {
        let warning = match notice {
            Notice::Warning(warning) => Some(warning),
            Notice::Note(_) if flags.reports.quiet => None,
            Notice::Note(note) => return display.say(printable(note)),
            Notice::Progress(progress) => return display.show(progress),
            Notice::Loaded { seconds, samples } => {
                is_heavy = samples > HEAVY_SAMPLES && flags.device.threads != Some(1);
                binding_advice.take_if(|_| seconds > SLOW_LOAD_SECONDS && binding::has_one_core())
            }
            Notice::Scene(..) => None,
            Notice::Opened { is_gpu } => binding_advice.take_if(|_| is_heavy && !is_gpu),
        };
        warning.inspect(|warning| display.say(format_args!("warning: {}", printable(warning))));
    };
    let rendered =
        check_injections(&flags.device, session.rank_count()).and_then(|()| match batch {
            None => session.render_to_files(
                flags.picture.plan(options.default_rules())?,
                &options,
                &mut show,
            ),
            Some(batch) => session.render_batch(
                batch.dataset(flags)?,
                batch.manifest.as_deref(),
                &options,
                &mut show,
            ),
        });
    drop(display);
    if session.rank_count().is_some() {
        host::keep_running(flags.device.hang_timeout);
    }
    let Rendered { outcome, has_finished, written, black_image_hint } =
        rendered.inspect_err(|error| report_refusal(flags, &options, error))?;
    warn_of_idle_injections(flags, &outcome.report, session.rank_count().is_some());
    if has_finished {
        if !flags.reports.quiet {
            say(summary::of(&outcome.report, &written));
        }
        for warning in outcome.warnings(&black_image_hint) {
            warn(warning);
        }
    }
    let written = options.reports.write(&outcome);
    outcome.result.and(written)
}

/// Writes the report of a render that never began, unless its file has another purpose too.
fn report_refusal(flags: &RenderFlags, options: &FileOptions, error: &Error) {
    let Some(path) = &flags.reports.report else { return };
    let outputs = options.outputs().into_iter().map(|output| output.path);
    let named = outputs.chain(flags.picture.spec.output.clone().into_iter().flatten());
    let file = FileId::of(path);
    if file.is_none() || named.filter(|other| FileId::of(other) == file).count() == 1 {
        Report::write_refusal(path, &error.to_string());
    }
}

/// For a command line that could not be parsed.
pub(super) fn report_bad_usage(message: &str) {
    let words = Vec::from_iter(std::env::args_os().take_while(|word| word != "--"));
    let path = words.iter().enumerate().rev().find_map(|(index, word)| {
        match word.as_bytes().strip_prefix(b"--report")? {
            b"" => words
                .get(index + 1)
                .map(|next| &**next)
                .filter(|it| !it.as_bytes().starts_with(b"-")),
            rest => rest.strip_prefix(b"=").map(OsStr::from_bytes),
        }
    });
    let cause = message.lines().next().unwrap_or_default().trim_start_matches("error: ");
    path.inspect(|path| Report::write_refusal(path.as_ref(), cause));
}

/// Which devices a job has is known only once it has run.
fn warn_of_idle_injections(flags: &RenderFlags, report: &Report, has_ranks: bool) {
    let has_device = |number: u32| match has_ranks {
        true => report.workers.iter().any(|worker| worker.rank == number),
        false => (number as usize) < report.workers.len(),
    };
    let named = BTreeSet::from_iter(flags.device.inject.iter().filter_map(|it| it.rank));
    for number in named.into_iter().filter(|&number| !has_device(number)) {
        warn(format_args!("--inject names @{number}, which has no device, so it did nothing"));
    }
    let mut trees = report.workers.iter().flat_map(|worker| &worker.trees);
    if flags.device.inject.iter().any(|it| it.fault == Fault::WrongTree)
        && report.faults.is_empty()
        && trees.all(|tree| tree.gpu_seconds.is_none())
    {
        warn("no GPU built a tree, so --inject wrong-tree did nothing");
    }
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
        executable: flags.device.executable(),
        load_seconds: flags.device.load_timeout,
    }
}

pub(super) fn check_injections(flags: &DeviceFlags, rank_count: Option<u32>) -> Result<()> {
    let last = rank_count.map_or(u32::MAX, |count| count - 1);
    match flags.inject.iter().filter_map(|injection| injection.rank).find(|&rank| rank > last) {
        Some(rank) => {
            Err(Error::Input(format!("--inject names rank {rank}, but the last is {last}")))
        }
        None => Ok(()),
    }
}
