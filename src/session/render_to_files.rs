//! A whole render from a plan to files: checks, loading, resuming, the job, and its reports.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use super::series_log::SeriesLog;
use super::{Run, Session};
use crate::atomic_file::{PendingFile, is_stream};
use crate::checkpoint::{Checkpoint, OpenCheckpoint, Resumed, default_rules_of};
use crate::error::{Error, Result};
use crate::film::frame_path;
use crate::job::{DefaultRules, Job, Output, Plan, Recipe, frames_in_memory};
use crate::master::{self, Notice, Outcome};
use crate::report::{Report, Span, check_tile_map};
use crate::schedule::WholeFramePolicy;
use crate::sink::FileSink;
use crate::tile::{Grid, LARGEST_TILE_SIDE};

const MOST_TILES: u32 = 1 << 22;
/// Workers write frames only if rank 0's host has room for this many: a few for each of its ranks.
const FRAMES_FOR_WORKERS: usize = 32;
/// What a signal may cost each worker, where the job is meant to be carried on.
const LONGEST_UNSAVED_SECONDS: f64 = 30.0;

/// How to render to files. Of these only the time limit changes the pictures.
pub(crate) struct FileOptions<'a> {
    pub tile_side: u32,
    /// Where to save a checkpoint, and every how many seconds.
    pub checkpoint: Option<(PathBuf, f64)>,
    pub preview_seconds: Option<f64>,
    /// Seconds from `started` in which all must be written.
    pub time_limit: Option<f64>,
    pub reports: ReportFiles,
    pub started: Instant,
    /// Set to save the checkpoint and stop.
    pub stop: &'a AtomicBool,
    /// As in [`Run`].
    pub executable: Option<PathBuf>,
    pub load_seconds: f64,
}

/// A render that has begun and ended.
pub(crate) struct Rendered {
    pub outcome: Outcome,
    /// Whether rendering got to its end, though scenes or a video may have failed.
    pub has_finished: bool,
    /// The outputs, with their fields where they stand for several files.
    pub written: Vec<PathBuf>,
    pub black_image_hint: String,
}

impl Rendered {
    /// `afterwards` is how all else went.
    pub(super) fn new(
        mut outcome: Outcome,
        afterwards: Result<()>,
        written: Vec<PathBuf>,
        black_image_hint: String,
        options: &FileOptions,
    ) -> Self {
        let (has_finished, report) = (outcome.result.is_ok(), &mut outcome.report);
        outcome.result = outcome.result.and(afterwards);
        (report.complete, report.total_seconds) = (outcome.result.is_ok(), options.now());
        report.error = outcome.result.as_ref().err().map(Error::to_string);
        if !report.complete {
            report.image_hash.clear();
        }
        Self { outcome, has_finished, written, black_image_hint }
    }
}

/// A job with what it carries on from.
pub(super) struct Prepared<'a> {
    pub job: &'a Job,
    pub checkpoint: Checkpoint,
    pub checkpoint_path: Option<&'a Path>,
    /// A file's place in each folder of the outputs.
    pub places: Vec<PathBuf>,
    /// Of loading, and of compiling.
    pub phases: [Span; 2],
}

pub(crate) struct ReportFiles {
    pub report: Option<PathBuf>,
    pub trace: Option<PathBuf>,
    pub tile_map: Option<PathBuf>,
}

impl ReportFiles {
    pub fn write(&self, Outcome { report, timeline, .. }: &Outcome) -> Result<()> {
        let written = [
            self.report.as_deref().map(|path| report.write(path)),
            self.trace.as_deref().map(|path| timeline.write_trace(path, report)),
            self.tile_map.as_deref().map(|path| timeline.write_tile_map(path, report)),
        ];
        written.into_iter().flatten().collect()
    }
}

impl Session {
    /// The session's last job. An error means that it did not begin; its own is in the outcome.
    pub fn render_to_files(
        &mut self,
        mut plan: Plan,
        options: &FileOptions,
        notify: &mut dyn FnMut(Notice),
    ) -> Result<Rendered> {
        plan.also_write(options.outputs())?;
        options.check(&plan.recipe)?;
        self.start_devices();
        let scene =
            Vec::from_iter(plan.scenes.iter().map(|path| path.display().to_string())).join(" ");
        let (load_start, mut setup) = (options.now(), plan.load(&[])?);
        let (load, triangles) = (load_start..options.now(), setup.scene.triangle_count() as u64);
        setup.warnings.drain(..).for_each(|warning| notify(Notice::Warning(warning)));
        setup.notes.drain(..).for_each(|note| notify(Notice::Note(note)));
        let videos = std::mem::take(&mut setup.videos);
        let checkpoint_path = options.checkpoint.as_ref().map(|(path, _)| &**path);
        let open = checkpoint_path.map(|path| OpenCheckpoint::new(path, &setup)).transpose()?;
        let (compile_start, job) = (options.now(), setup.compile(&self.builders())?);
        let (phases, tile_side) = ([load, compile_start..options.now()], options.tile_side());
        let (checkpoint, _lock) = match open.map(|it| it.resume(&job, tile_side)).transpose()? {
            Some(Resumed { checkpoint, lock, warnings, note }) => {
                warnings.into_iter().for_each(|warning| notify(Notice::Warning(warning)));
                note.into_iter().for_each(|note| notify(Notice::Note(note)));
                (checkpoint, lock)
            }
            None => (Checkpoint::empty(tile_side), None),
        };

        let mut log = job.series().map(SeriesLog::new);
        let prepared =
            Prepared { job: &job, checkpoint, checkpoint_path, places: job.files(0), phases };
        let mut outcome = self.run(prepared, options, &mut |notice| match (notice, &mut log) {
            (Notice::Scene(scene, news), Some(log)) => log.on_news(scene, &news, notify),
            (notice, _) => notify(notice),
        })?;
        (outcome.report.scene, outcome.report.triangles) = (scene, triangles);
        let failure = log.as_ref().and_then(|log| log.finish(&mut outcome, notify));
        let is_there =
            |frame: &u32| log.as_ref().is_none_or(|log| !log.failures.contains_key(frame));
        let numbers = (0..job.frame_count()).filter(is_there).map(|frame| job.number(frame));
        let encoded = match outcome.result {
            Ok(()) => videos.encode(numbers, checkpoint_path.is_some()),
            Err(_) => Ok(()),
        };
        let name = |path: &PathBuf| match job.frame_count() {
            1 => frame_path(path, job.number(0)),
            _ => path.clone(),
        };
        let images = job.outputs().paths.iter().filter(|path| !videos.owns(path)).map(name);
        let written =
            images.chain(videos.paths.iter().filter(|_| encoded.is_ok()).cloned()).collect();
        let hint = job.one_scene().map(|it| it.shot.black_image_hint.clone()).unwrap_or_default();
        Ok(Rendered::new(outcome, encoded.and(failure.map_or(Ok(()), Err)), written, hint, options))
    }

    pub(super) fn run(
        &mut self,
        Prepared { job, checkpoint, checkpoint_path, places, phases: [load, bvh] }: Prepared,
        options: &FileOptions,
        notify: &mut dyn FnMut(Notice),
    ) -> Result<Outcome> {
        let (settings, frames) = (job.settings(), job.frame_count());
        let frames_in_memory = frames_in_memory(&settings, job.outputs())?;
        let samples = settings.area().pixel_count() * u64::from(settings.spp);
        notify(Notice::Loaded { seconds: bvh.end - load.start, samples });
        let has_ranks = self.rank_count().is_some_and(|count| count > 1);
        let whole_frames = options.whole_frames(job).filter(|_| {
            (has_ranks || job.series().is_some())
                && frames_in_memory >= FRAMES_FOR_WORKERS
                && !places.iter().any(|place| is_stream(place))
        });
        let marked = places.iter().filter(|_| has_ranks && whole_frames.is_some());
        let mark =
            |place: &PathBuf| PendingFile::beside(place).map_err(|it| Error::in_file(place, it));
        let markers = marked.map(mark).collect::<Result<Vec<_>>>()?;

        crate::heap::keep_freed_memory();
        let run = Run {
            options: master::Options {
                checkpoint_seconds: checkpoint_path.and(options.checkpoint.as_ref()).map(|it| it.1),
                preview_seconds: options.preview_seconds,
                deadline: options.time_limit.map(|limit| limit - closing_seconds(limit, job)),
                keeps_timeline: options.reports.trace.is_some()
                    || options.reports.tile_map.is_some(),
                frames_in_memory: Some(frames_in_memory),
                whole_frames,
                ..Default::default()
            },
            checkpoint,
            checkpoint_path,
            started: options.started,
            is_last: true,
            executable: options.executable.clone(),
            load_seconds: options.load_seconds,
            markers: markers.iter().map(|marker| marker.relative_path()).collect(),
            ..Run::new(options.stop)
        };
        let mut outcome =
            self.render(job, run, &mut FileSink::new(checkpoint_path.is_some()), notify);
        outcome.report = Report {
            width: settings.area().width,
            height: settings.area().height,
            spp: settings.spp,
            seed: settings.seed,
            max_bounces: settings.max_bounces,
            frames,
            scenes: job.series().map_or(1, |series| series.scene_count()),
            ranks: self.rank_count().unwrap_or(1),
            mpi_library: self.mpi_library.clone(),
            load_seconds: load.end - load.start,
            bvh_seconds: bvh.end - bvh.start,
            ..outcome.report
        };
        outcome.report.derive();
        outcome.timeline.phases.splice(..0, [("load".into(), load), ("BVH".into(), bvh)]);
        Ok(outcome)
    }
}

impl FileOptions<'_> {
    /// The checkpoint and the reports.
    pub fn outputs(&self) -> Vec<Output> {
        let ReportFiles { report, trace, tile_map } = &self.reports;
        let named = [
            ("--report", report.as_ref()),
            ("--trace", trace.as_ref()),
            ("--tile-map", tile_map.as_ref()),
            ("--checkpoint", self.checkpoint.as_ref().map(|(path, _)| path)),
        ];
        let output = |(flag, path): (&str, Option<&PathBuf>)| {
            Some(Output { purpose: flag.into(), path: path?.clone() })
        };
        named.into_iter().filter_map(output).collect()
    }

    /// Those that began the checkpoint, if there is one. The plan must follow them.
    pub fn default_rules(&self) -> DefaultRules {
        self.checkpoint.as_ref().map(|(path, _)| default_rules_of(path)).unwrap_or_default()
    }

    pub(super) fn now(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    pub(super) fn tile_side(&self) -> u32 {
        self.tile_side.min(LARGEST_TILE_SIDE)
    }

    /// Nothing where the master must see the tiles: for passes, a tile map, or a still's checkpoint.
    fn whole_frames(&self, job: &Job) -> Option<WholeFramePolicy> {
        let is_batch = job.series().is_some_and(|series| series.is_batch());
        let longest_seconds = match &self.checkpoint {
            Some((_, every)) if !is_batch => LONGEST_UNSAVED_SECONDS.min(every.max(1.0)),
            _ => f64::MAX,
        };
        let load_seconds = job.series().map_or(0.0, |series| series.load_seconds);
        let needs_tiles = self.preview_seconds.or(self.time_limit).is_some()
            || self.reports.tile_map.is_some()
            || job.frame_count() == 1;
        (!needs_tiles).then_some(WholeFramePolicy { longest_seconds, load_seconds })
    }

    /// Refuses before the render what would fail after it.
    pub(super) fn check(&self, Recipe { settings, outputs, .. }: &Recipe) -> Result<()> {
        self.reports.tile_map.as_deref().map(check_tile_map).transpose()?;
        if (Grid { area: settings.area(), side: self.tile_side }).tile_count() > MOST_TILES {
            return Err(Error::Input(format!(
                "a frame may have at most {MOST_TILES} tiles; raise --tile"
            )));
        }
        frames_in_memory(settings, outputs).map(drop)
    }
}

/// What is kept back from a time limit for writing the last frame and for exiting.
fn closing_seconds(limit: f64, job: &Job) -> f64 {
    let (settings, outputs) = (job.settings(), job.outputs());
    let per_pixel =
        3e-7 * outputs.paths.len() as f64 + if outputs.film.denoise { 2e-5 } else { 0.0 };
    let writing =
        per_pixel * settings.area().pixel_count() as f64 / rayon::current_num_threads() as f64;
    (0.2 * limit).min(0.5) + 0.01 * limit + writing
}
