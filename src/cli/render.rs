//! A render from the master's side: load, compile, run the job, and tell of it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1};

use super::flags::{RenderFlags, ReportFlags};
use super::progress::Progress;
use super::stage::Stage;
use super::{binding, launcher, resume, say, summary};
use crate::atomic_file::check_writable;
use crate::error::{Error, Result};
use crate::film::Outputs;
use crate::master::{self, Job, Notice, Outcome};
use crate::report::{Report, check_tile_map};
use crate::settings::ImageSettings;
use crate::tile::Grid;
use crate::transport::Post;
use crate::worker::with_local_workers;

/// A larger tile is made this large, so that one fits a lease.
pub(super) const LARGEST_TILE: u32 = 1024;
const MOST_TILES: u32 = 1 << 22;
const PREVIEW_SECONDS: f64 = 5.0;

/// What there is to know about a job under MPI.
pub(super) struct Cluster<'a> {
    /// The ranks that render. The last of them is the last of all.
    pub workers: Range<u32>,
    pub library: &'a str,
    pub binding_advice: Option<String>,
}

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
    with_local_workers(flags.device.worker_options(0, 1), |post, hire| {
        lead(flags, post, None, started, &interrupted, hire)
    })
}

/// `hire` starts this process's workers, whose devices come up while the scene is loaded.
pub(super) fn lead(
    flags: &RenderFlags,
    post: &Post,
    cluster: Option<Cluster>,
    started: Instant,
    interrupted: &AtomicBool,
    hire: impl FnOnce(),
) -> Result<()> {
    let plan = flags.stage.plan()?;
    check(flags, &plan.settings, &plan.outputs, cluster.as_ref())?;
    hire();

    let now = || started.elapsed().as_secs_f64();
    let (load_start, stage) = (now(), plan.load()?);
    let load = load_start..now();
    stage.warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    stage.notes.iter().filter(|_| !flags.reports.quiet).for_each(say);
    let mut checkpoint = resume::open(flags, &stage, flags.run.tile.min(LARGEST_TILE))?;
    let (why_black, compile_start) = (stage.why_black(), now());
    let (compiled, views) = stage.compile()?;
    let Stage { scene, frames, settings, outputs, .. } = stage;
    let triangles = scene.triangle_count();
    let bvh = compile_start..now();
    rayon::spawn(move || drop(scene));
    checkpoint.rescale(libm::ilogbf(compiled.header().film_scale));

    crate::heap::keep_freed_memory();
    let job = Job {
        scene: compiled,
        frames: views,
        settings,
        tile_side: checkpoint.tile_side,
        png: outputs.is_png_in_strips().then_some(&outputs),
        deliver: &|print, frame| outputs.write_resolved(print, frame),
        saving: flags.run.checkpoint.clone().map(|path| (path, flags.run.checkpoint_every)),
        preview_seconds: flags.run.preview_every.or(flags.run.preview.then_some(PREVIEW_SECONDS)),
        deadline: flags
            .run
            .time_limit
            .map(|limit| limit - closing_seconds(limit, &settings, &outputs)),
        ranks: cluster.as_ref().map(|cluster| (cluster.workers.clone(), flags.device.hang_timeout)),
        keeps_timeline: flags.reports.trace.is_some() || flags.reports.tile_map.is_some(),
        started,
        interrupted,
    };
    let mut progress =
        Progress::new(&flags.reports, job.deadline.map(|deadline| (started, deadline)));
    let mut advice = cluster.as_ref().and_then(|cluster| cluster.binding_advice.clone());
    advice
        .take_if(|_| bvh.end - load.start > 1.0 && binding::has_one_core())
        .inspect(|advice| progress.warn(advice));
    let is_heavy = flags.device.threads != Some(1)
        && settings.area().pixel_count() * u64::from(settings.spp) > 1 << 22;
    let mut outcome = master::run(&job, checkpoint, post, &mut |notice| match notice {
        Notice::Warning(warning) => progress.warn(&warning),
        Notice::Opened { is_gpu } => {
            _ = advice.take_if(|_| is_heavy && !is_gpu).inspect(|advice| progress.warn(advice))
        }
        Notice::Progress { samples, seconds, samples_left } => {
            progress.show(samples, seconds, samples_left)
        }
    });
    drop(progress);

    outcome.report = Report {
        scene: Vec::from_iter(flags.stage.scenes.iter().map(|path| path.display().to_string()))
            .join(" "),
        triangles: triangles as u64,
        width: settings.area().width,
        height: settings.area().height,
        spp: settings.spp,
        seed: settings.seed,
        max_bounces: settings.max_bounces,
        frames: frames.len() as u32,
        ranks: cluster.as_ref().map_or(1, |cluster| cluster.workers.end),
        mpi_library: cluster.map(|cluster| cluster.library.into()),
        load_seconds: load.end - load.start,
        bvh_seconds: bvh.end - bvh.start,
        total_seconds: now(),
        ..outcome.report
    };
    outcome.report.derive();
    outcome.timeline.phases.splice(..0, [("load".into(), load), ("BVH".into(), bvh)]);
    if outcome.result.is_ok() {
        if !flags.reports.quiet {
            say(summary::of(&outcome.report, &outputs, frames[0].0));
        }
        outcome.warnings(&why_black).for_each(|warning| say(format_args!("warning: {warning}")));
    }
    let written = write_reports(&flags.reports, &outcome);
    outcome.result.and(written)
}

/// Refuses before the render what would fail after it.
fn check(
    flags: &RenderFlags,
    settings: &ImageSettings,
    outputs: &Outputs,
    cluster: Option<&Cluster>,
) -> Result<()> {
    let ReportFlags { report, trace, tile_map, .. } = &flags.reports;
    let mut taken: Vec<_> = outputs
        .paths
        .iter()
        .chain(&flags.stage.scenes)
        .map(std::path::absolute)
        .flat_map(Result::ok)
        .collect();
    for path in [report, trace, tile_map, &flags.run.checkpoint].into_iter().flatten() {
        check_writable(path)?;
        let whole = std::path::absolute(path).map_err(|error| Error::in_file(path, error))?;
        if taken.contains(&whole) {
            return Err(Error::in_file(path, "this file is named for two purposes"));
        }
        taken.push(whole);
    }
    tile_map.as_deref().map(check_tile_map).transpose()?;
    if (Grid { area: settings.area(), side: flags.run.tile }).tile_count() > MOST_TILES {
        return Err(Error::Input(format!(
            "a frame may have at most {MOST_TILES} tiles; raise --tile"
        )));
    }
    let needed = settings.area().pixel_count() * u64::from(settings.sampling().channels) * 12;
    let system = rustix::system::sysinfo();
    let available = (system.totalram + system.totalswap) * u64::from(system.mem_unit);
    if needed > available {
        let [needed, available] =
            [needed, available].map(|bytes| bytes as f64 / f64::from(1 << 30));
        return Err(Error::Input(format!(
            "a frame of this size needs {needed:.1} GiB, and this host has {available:.1}; render it in parts with --crop"
        )));
    }
    let ranks = cluster.map_or(u32::MAX, |cluster| cluster.workers.end);
    match flags
        .device
        .inject
        .iter()
        .filter_map(|injection| injection.rank)
        .find(|&rank| rank >= ranks)
    {
        Some(rank) => {
            Err(Error::Input(format!("--inject names rank {rank}, but the last is {}", ranks - 1)))
        }
        None => Ok(()),
    }
}

/// What is kept back from a time limit for writing the last frame and for leaving.
fn closing_seconds(limit: f64, settings: &ImageSettings, outputs: &Outputs) -> f64 {
    let per_pixel =
        3e-7 * outputs.paths.len() as f64 + if outputs.film.denoise { 2e-5 } else { 0.0 };
    let writing =
        per_pixel * settings.area().pixel_count() as f64 / f64::from(launcher::allowed_threads());
    (0.2 * limit).min(0.5) + 0.01 * limit + writing
}

fn write_reports(flags: &ReportFlags, Outcome { report, timeline, .. }: &Outcome) -> Result<()> {
    let written = [
        flags.report.as_deref().map(|path| report.write(path)),
        flags.trace.as_deref().map(|path| timeline.write_trace(path, report)),
        flags.tile_map.as_deref().map(|path| timeline.write_tile_map(path, report)),
    ];
    written.into_iter().flatten().collect()
}
