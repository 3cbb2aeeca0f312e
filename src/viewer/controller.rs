//! Answers the pages' requests, and decides the session's next job: a draft while the view changes,
//! and then passes that sharpen it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::json;

use super::camera_path::{self, CameraPath};
use super::description;
use super::devices::{Devices, Kind};
use super::encoder::Encoder;
use super::flags::Flags;
use super::hub::{Hub, Rendered, Serials};
use super::pacing::{Pacing, pixels};
use super::request::{Change, Request, Setting};
use super::view::{Start, View};
use crate::checkpoint::Checkpoint;
use crate::error::{Error, Result};
use crate::job::{LiveScene, Shot};
use crate::scene::Projection;
use crate::sink::Snapshot;

/// The view is at rest when it has not changed for this long.
const REST: Duration = Duration::from_millis(100);
/// Between looks at the workers and the signals, while nothing is rendered.
const IDLE: Duration = Duration::from_millis(100);

pub(super) struct Controller<'a> {
    hub: Arc<Hub>,
    devices: Devices<'a>,
    scene: LiveScene,
    view: Arc<View>,
    path: CameraPath,
    serials: Serials,
    changed_at: Instant,
    progress: Progress,
    pacing: Pacing,
    encoder: Encoder,
}

/// What has been rendered of the view.
#[derive(Default)]
struct Progress {
    draft_size: Option<[u32; 2]>,
    /// The last pass that was finished, with its samples per pixel.
    pass: Option<(Arc<Snapshot>, u32)>,
    /// With what a cancelled pass has added, up to `begun_spp`.
    sums: Option<Checkpoint>,
    begun_spp: u32,
    seconds: f64,
    /// As [`Devices::distrusted`] was at the beginning.
    distrusted: usize,
}

impl<'a> Controller<'a> {
    /// Loads the scene.
    pub fn new(flags: Flags, hub: Arc<Hub>, mut devices: Devices<'a>) -> Result<Self> {
        let mut warnings = Vec::new();
        let (start, mut scene) = Start::new(flags, &mut warnings)?;
        devices.session.start_devices();
        let (choices, builders) = (start.choices.clone(), devices.session.builders());
        let view = View::new(start.into(), choices, &mut scene, &builders, &|| (), &mut warnings)?;
        view.check_memory()?;
        view.frame.shot.outputs.check_formats(1, view.size())?;
        warnings.into_iter().for_each(|warning| devices.warnings.give(warning));
        let controller = Self {
            encoder: Encoder::start(hub.clone()),
            hub,
            devices,
            scene,
            view: view.into(),
            path: CameraPath::default(),
            serials: Serials::new(),
            changed_at: Instant::now(),
            progress: Progress::default(),
            pacing: Pacing::new(),
        };
        controller.publish();
        Ok(controller)
    }

    /// Returns when `stop` is set, or no device is left.
    pub fn run(&mut self, stop: &AtomicBool) -> Result<()> {
        while !stop.load(Ordering::Relaxed) {
            match self.answer_requests().and_then(|()| self.advance()) {
                Err(Error::Stopped(_)) => break,
                other => other?,
            }
        }
        Ok(())
    }

    fn publish(&self) {
        self.hub.publish("options", description::options(&self.view));
        self.hub.publish("key_frames", json!(self.path.frames()));
        let (path, values) =
            ((self.view.clone(), self.path.clone()), description::values(&self.view));
        self.hub.publish_view(path, values, &self.serials);
        self.hub.publish("is_loading", json!(false));
    }

    fn answer_requests(&mut self) -> Result<()> {
        let (requests, serials) = self.hub.take_requests();
        if requests.is_empty() && serials == self.serials {
            return Ok(());
        }
        let before = self.view.clone();
        for (pages, request) in requests {
            let answer = match request {
                Request::Set(change) => self.change(change),
                Request::Pick(at) => self.pick(at)?.and_then(|change| self.change(change)),
                Request::AddKeyFrame => {
                    let caveats = camera_path::caveats(&self.view).into_iter();
                    caveats.for_each(|caveat| self.devices.warnings.give(caveat.into()));
                    self.path.add(&self.view)
                }
                Request::RemoveKeyFrame => {
                    self.path.remove_last();
                    Ok(())
                }
            };
            _ = answer.inspect_err(|error| self.hub.refuse(&pages, error));
        }
        self.serials = serials;
        self.publish();
        if !Arc::ptr_eq(&before, &self.view) {
            self.keep_or_drop_samples(&before);
        }
        Ok(())
    }

    /// An error leaves the view as it is.
    fn change(&mut self, change: Change) -> Result<()> {
        let (start, mut warnings) = (self.view.start.clone(), Vec::new());
        let choices = self.view.choices.changed(change, &start);
        if choices == self.view.choices {
            return Ok(());
        }
        let on_load = || self.hub.publish("is_loading", json!(true));
        let builders = self.devices.session.builders();
        let view = View::new(start, choices, &mut self.scene, &builders, &on_load, &mut warnings)?;
        if view.size() != self.view.size() {
            view.check_memory()?;
        }
        warnings.into_iter().for_each(|warning| self.devices.warnings.give(warning));
        self.view = view.into();
        Ok(())
    }

    /// Another exposure or tone map shows the same samples.
    fn keep_or_drop_samples(&mut self, before: &View) {
        let is_kept = self.view.frame.has_samples_of(&before.frame)
            && self.progress.begun_spp <= self.view.spp;
        match self.progress.pass.clone() {
            Some((snapshot, spp)) if is_kept => {
                self.show(self.view.frame.with_samples(spp).shot, snapshot, false)
            }
            _ => self.start_over(),
        }
    }

    fn start_over(&mut self) {
        self.progress = Progress { distrusted: self.devices.distrusted, ..Default::default() };
        self.changed_at = Instant::now();
    }

    /// The change that aims the camera at what a point of the picture shows. The outer error ends the viewer.
    fn pick(&mut self, at: [f64; 2]) -> Result<Result<Change>> {
        let (frame, size) = (&self.view.frame, self.view.size());
        if !at.iter().all(|share| (0.0..1.0).contains(share)) {
            return Ok(Err(Error::Input("that point is outside the picture".into())));
        }
        let pixel = [0, 1].map(|axis| (at[axis] * f64::from(size[axis])) as u32);
        let probe = frame.depth_probe(pixel);
        let depths =
            self.devices.render(&probe, Kind::Brief)?.and_then(|it| it.picture(&probe.shot).depth);
        let Some(depth) = depths.map(|it| it[0]).filter(|it| it.is_finite() && *it > 0.0) else {
            return Ok(Err(Error::Input("there is no surface at that point".into())));
        };
        let (camera, target) = (frame.camera, frame.point_at(pixel, depth));
        // Parallel rays keep their direction, and the view slides to the point.
        let (eye, lens) = match camera.projection {
            Projection::Perspective { fov_degrees } => (camera.eye, Some(("fov", fov_degrees))),
            Projection::Orthographic { height } => {
                let forward = (camera.target - camera.eye).normalize();
                (target - forward * f64::from(depth), Some(("ortho_height", height)))
            }
            Projection::Equirectangular => (camera.eye, None),
        };
        // The focus is at the target unless something has put it elsewhere.
        let focus = camera.focus_distance.map(|_| ("focus_distance", eye.distance(target)));
        let numbers = lens.into_iter().chain(focus).map(|(name, it)| (name, it.to_string()));
        let points = [("eye", eye), ("target", target)]
            .map(|(name, it)| (name, format!("{},{},{}", it.x, it.y, it.z)));
        let values = numbers.chain(points).map(|(name, word)| (name, Setting::Word(word)));
        Ok(Ok(Change { values: values.collect(), ..Default::default() }))
    }

    /// Runs one job, or waits a moment.
    fn advance(&mut self) -> Result<()> {
        self.devices.poll();
        if self.devices.distrusted != self.progress.distrusted {
            self.start_over();
        }
        let (full, spp) = (self.view.size(), self.progress.pass.as_ref().map_or(0, |pass| pass.1));
        let Some(draft_size) = self.progress.draft_size else { return self.first_draft() };
        let finer = Pacing::refinement(draft_size, full).filter(|_| self.progress.begun_spp == 0);
        if let Some(wait) = REST.checked_sub(self.changed_at.elapsed()) {
            _ = self.hub.wakes().recv_timeout(wait);
        } else if let Some(size) = finer {
            self.draft(size, 1, Kind::Long)?;
        } else if spp == 0 || spp < self.view.spp && self.hub.has_pages() {
            self.pass(spp)?;
        } else {
            _ = self.hub.wakes().recv_timeout(IDLE);
        }
        Ok(())
    }

    fn first_draft(&mut self) -> Result<()> {
        let (began, (size, spp)) = (Instant::now(), self.pacing.draft(self.view.size()));
        self.draft(size, spp, Kind::Brief)?;
        self.pacing.on_draft(size, began.elapsed().as_secs_f64(), self.encoder.seconds_per_pixel());
        Ok(())
    }

    fn draft(&mut self, size: [u32; 2], spp: u32, kind: Kind) -> Result<()> {
        let draft = self.view.frame.draft(size, spp);
        if let Some(snapshot) = self.devices.render(&draft, kind)? {
            self.progress.draft_size = Some(size);
            self.show(draft.shot, snapshot.into(), true);
        }
        Ok(())
    }

    /// Adds to the `spp` samples that every pixel has.
    fn pass(&mut self, spp: u32) -> Result<()> {
        let (Self { view, progress, pacing, .. }, began) = (&mut *self, Instant::now());
        let is_fresh = progress.begun_spp == spp;
        if is_fresh {
            progress.begun_spp =
                view.spp.min(spp + pacing.pass(view.size(), spp, progress.seconds));
        }
        let (end, compiled) = (progress.begun_spp, view.frame.with_samples(progress.begun_spp));
        let snapshot = self.devices.render(&compiled, Kind::Pass(&mut self.progress.sums))?;
        let seconds = began.elapsed().as_secs_f64();
        self.progress.seconds += seconds;
        let Some(snapshot) = snapshot.map(Arc::new) else { return Ok(()) };
        if is_fresh {
            let samples = pixels(self.view.size()) * u64::from(end - spp);
            self.pacing.samples_per_second = samples as f64 / seconds;
        }
        self.progress.pass = Some((snapshot.clone(), end));
        self.show(compiled.shot, snapshot, false);
        Ok(())
    }

    fn show(&self, shot: Arc<Shot>, snapshot: Arc<Snapshot>, is_draft: bool) {
        self.encoder.submit(Rendered {
            view: self.view.clone(),
            shot,
            snapshot,
            is_draft,
            samples_per_second: self.pacing.samples_per_second,
            serials: self.serials.clone(),
        })
    }
}
