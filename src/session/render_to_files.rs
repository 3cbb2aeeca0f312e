//! A whole render from a plan to files: checks, loading, resuming, the job, and its reports.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use super::{Run, Session};
use crate::checkpoint::{Checkpoint, OpenCheckpoint, Resumed};
use crate::error::{Error, Result};
use crate::job::{Job, Output, Plan, frames_in_memory};
use crate::master::{self, Notice, Outcome};
use crate::report::{Report, check_tile_map};
use crate::sink::FileSink;
use crate::tile::{Grid, LARGEST_TILE_SIDE};

const MOST_TILES: u32 = 1 << 22;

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
    ) -> Result<(Arc<Job>, Outcome)> {
        options.check(&mut plan)?;
        self.start_devices();
        let now = || options.started.elapsed().as_secs_f64();
        let scene =
            Vec::from_iter(plan.scenes.iter().map(|path| path.display().to_string())).join(" ");
        let (load_start, mut setup) = (now(), plan.load(&[])?);
        let (load, triangles) = (load_start..now(), setup.scene.triangle_count() as u64);
        setup.warnings.drain(..).for_each(|warning| notify(Notice::Warning(warning)));
        setup.notes.drain(..).for_each(|note| notify(Notice::Note(note)));
        let checkpoint_path = options.checkpoint.as_ref().map(|(path, _)| &**path);
        let open = checkpoint_path.map(|path| OpenCheckpoint::new(path, &setup)).transpose()?;
        let (compile_start, job) = (now(), Arc::new(setup.compile()?));
        let (bvh, settings) = (compile_start..now(), job.settings);
        let frames_in_memory = Some(job.frames_in_memory()?);
        let tile_side = options.tile_side.min(LARGEST_TILE_SIDE);
        let (checkpoint, _lock) = match open.map(|it| it.resume(&job, tile_side)).transpose()? {
            Some(Resumed { checkpoint, lock, warnings, note }) => {
                warnings.into_iter().for_each(|warning| notify(Notice::Warning(warning)));
                note.into_iter().for_each(|note| notify(Notice::Note(note)));
                (checkpoint, lock)
            }
            None => (Checkpoint::empty(tile_side), None),
        };
        let samples = settings.area().pixel_count() * u64::from(settings.spp);
        notify(Notice::Loaded { seconds: bvh.end - load.start, samples });

        crate::heap::keep_freed_memory();
        let run = Run {
            options: master::Options {
                checkpoint_seconds: options.checkpoint.as_ref().map(|(_, seconds)| *seconds),
                preview_seconds: options.preview_seconds,
                deadline: options.time_limit.map(|limit| limit - closing_seconds(limit, &job)),
                keeps_timeline: options.reports.trace.is_some()
                    || options.reports.tile_map.is_some(),
                frames_in_memory,
                ..Default::default()
            },
            checkpoint,
            checkpoint_path,
            started: options.started,
            stop: options.stop,
            is_last: true,
        };
        let mut sink = FileSink::new(job.clone(), checkpoint_path.is_some());
        let mut outcome = self.render(&job, run, &mut sink, notify);
        outcome.report = Report {
            scene,
            triangles,
            width: settings.area().width,
            height: settings.area().height,
            spp: settings.spp,
            seed: settings.seed,
            max_bounces: settings.max_bounces,
            frames: job.frames.len() as u32,
            ranks: self.rank_count().unwrap_or(1),
            mpi_library: self.mpi_library.clone(),
            load_seconds: load.end - load.start,
            bvh_seconds: bvh.end - bvh.start,
            total_seconds: now(),
            ..outcome.report
        };
        outcome.report.derive();
        outcome.timeline.phases.splice(..0, [("load".into(), load), ("BVH".into(), bvh)]);
        Ok((job, outcome))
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

    /// Refuses before the render what would fail after it.
    fn check(&self, plan: &mut Plan) -> Result<()> {
        plan.also_write(self.outputs())?;
        self.reports.tile_map.as_deref().map(check_tile_map).transpose()?;
        if (Grid { area: plan.settings.area(), side: self.tile_side }).tile_count() > MOST_TILES {
            return Err(Error::Input(format!(
                "a frame may have at most {MOST_TILES} tiles; raise --tile"
            )));
        }
        frames_in_memory(&plan.settings, &plan.outputs).map(drop)
    }
}

/// What is kept back from a time limit for writing the last frame and for exiting.
fn closing_seconds(limit: f64, Job { settings, outputs, .. }: &Job) -> f64 {
    let per_pixel =
        3e-7 * outputs.paths.len() as f64 + if outputs.film.denoise { 2e-5 } else { 0.0 };
    let writing =
        per_pixel * settings.area().pixel_count() as f64 / rayon::current_num_threads() as f64;
    (0.2 * limit).min(0.5) + 0.01 * limit + writing
}
