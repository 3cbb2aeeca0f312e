//! Renders the whole frames that a worker is lent. It has their scenes loaded ahead, cuts them into
//! batches, sums the results, and has the files written as parts for the master to commit.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use crossbeam_channel::Receiver;

use super::scenes::SceneSupply;
use crate::compile::SharedScene;
use crate::device::LeaseKey;
use crate::error::{Error, Result};
use crate::film::FrameSums;
use crate::job::{CompiledShot, Shot};
use crate::loader::{LoadedScene, LoaderOptions};
use crate::protocol::{
    Assignment, Batch, BatchResult, Delivery, FrameLease, LeaseId, LeaseOutcome, LeasedFrames,
    SceneIndex, SceneSummary, WorkDone, WorkerId, WorkerMessage, WrittenFrame,
};
use crate::schedule::{Ledger, Speed};
use crate::sink::{FileSink, FrameRef, FrameSink, SinkEvent, Snapshot, sums_by_task};
use crate::tile::{Grid, TILE_SIDE, Task};

/// Batches are numbered from here, apart from the master's leases.
const FIRST_BATCH: u64 = 1 << 63;
/// Small frames are begun ahead while their sums fit in this, so that batches can be full.
const FILM_BYTES: u64 = 256 << 20;
const PROGRESS_SECONDS: f64 = 1.0;

pub(super) fn is_own_batch((_, id): LeaseKey) -> bool {
    id.0 >= FIRST_BATCH
}

/// It serves one job. Dropping it removes the parts that it has not delivered.
pub(super) struct FrameRenderer {
    /// For the worker to send.
    pub outbox: Vec<WorkerMessage>,
    /// The device is a GPU, so further loaders would not slow it.
    pub has_idle_cores: bool,
    leases: VecDeque<Held>,
    scenes: SceneSupply,
    /// The last that was loaded, with its index.
    latest: Option<(u32, CompiledShot, SceneSummary)>,
    grid: Grid,
    ledger: Ledger,
    /// Frames are known here by a *key*, since one may be lent twice.
    open: BTreeMap<u32, OpenFrame>,
    next_key: u32,
    /// Frames that are open, or being written.
    in_memory: u64,
    batches: BTreeMap<LeaseKey, Vec<Task>>,
    next_batch: u64,
    speed: Option<Speed>,
    sink: FileSink,
    has_seen_markers: bool,
    has_progressed: bool,
    reported_at: f64,
}

struct Held {
    lease: FrameLease,
    keys: Range<u32>,
    /// Nothing until its scene is loaded. Its outputs are staged.
    shot: Option<Arc<Shot>>,
    /// Nothing for the assigned scene, and once the frames are rendered.
    scene: Option<Arc<SharedScene>>,
    summary: SceneSummary,
    /// How many of its frames have been begun, and have all their samples.
    begun: u32,
    rendered: u32,
    written: BTreeMap<u32, Result<WrittenFrame>>,
    work: WorkDone,
}

struct OpenFrame {
    frame: FrameRef,
    sums: FrameSums,
    tiles_left: u32,
}

impl Held {
    fn is_rendered(&self) -> bool {
        self.rendered as usize == self.keys.len()
    }

    fn set_shot(&mut self, mut shot: Shot) {
        shot.outputs.stage = Some(self.lease.stage.clone());
        self.shot = Some(shot.into());
    }

    fn discard_parts(&self) {
        let shot = self.shot.iter();
        let files = shot.flat_map(|shot| (0..self.begun).flat_map(|place| shot.files(place)));
        files.for_each(|path| self.lease.stage.discard(&path));
    }
}

impl FrameRenderer {
    /// For the job of `lease`.
    pub fn new(lease: &FrameLease, loader_options: LoaderOptions) -> Self {
        let area = match &lease.frames {
            LeasedFrames::OfAssignedScene(shot) => shot.settings.area(),
            LeasedFrames::OfSource { recipe, .. } => recipe.settings.area(),
        };
        let grid = Grid { area, side: TILE_SIDE };
        Self {
            outbox: Vec::new(),
            leases: VecDeque::new(),
            has_idle_cores: false,
            scenes: SceneSupply::new(loader_options),
            latest: None,
            grid,
            ledger: Ledger::new(grid),
            open: BTreeMap::new(),
            next_key: 0,
            in_memory: 0,
            batches: BTreeMap::new(),
            next_batch: FIRST_BATCH,
            speed: None,
            sink: FileSink::new(lease.hashes_files),
            has_seen_markers: false,
            has_progressed: false,
            reported_at: 0.0,
        }
    }

    pub fn loaded(&self) -> Receiver<LoadedScene> {
        self.scenes.loaded()
    }

    pub fn written(&self) -> Receiver<SinkEvent> {
        self.sink.events()
    }

    pub fn on_lease(&mut self, lease: FrameLease) {
        let (count, shot) = match &lease.frames {
            LeasedFrames::OfAssignedScene(shot) => (shot.frames.len(), Some(Shot::clone(shot))),
            LeasedFrames::OfSource { places, .. } => (places.len(), None),
        };
        let keys = self.next_key..self.next_key + count as u32;
        self.next_key = keys.end;
        let missing = lease.markers.iter().find(|it| !self.has_seen_markers && !it.exists());
        let unseen = missing.map(|marker| crate::atomic_file::folder_of(marker).to_owned());
        let (scene, summary, begun, rendered, written, work) = Default::default();
        let mut held =
            Held { lease, keys, shot: None, scene, summary, begun, rendered, written, work };
        if let Some(folder) = unseen {
            let reason = format!("it does not see rank 0's folder {}", folder.display());
            return self.deliver(held, LeaseOutcome::Declined(reason));
        }
        self.has_seen_markers = true;
        shot.into_iter().for_each(|shot| held.set_shot(shot));
        self.leases.push_back(held);
        self.supply_scenes();
    }

    /// Gives leases the scene that was loaded last, and asks for the next ones that they need.
    fn supply_scenes(&mut self) {
        for held in self.leases.iter_mut().filter(|held| held.shot.is_none()) {
            if let LeasedFrames::OfSource { scene, places, .. } = &held.lease.frames
                && let Some((_, compiled, summary)) =
                    self.latest.as_ref().filter(|it| it.0 == *scene)
            {
                held.set_shot(compiled.shot.part(places.clone()));
                (held.scene, held.summary) = (Some(compiled.scene.clone()), summary.clone());
            }
        }
        let with_scenes =
            self.leases.iter().filter(|held| held.scene.is_some() || held.shot.is_none());
        for (earlier, held) in with_scenes.enumerate().filter(|(_, held)| held.shot.is_none()) {
            let LeasedFrames::OfSource { scene, recipe, source, .. } = &held.lease.frames else {
                unreachable!("the others come with their shot")
            };
            if !self.scenes.request(*scene, recipe, source, earlier) {
                return;
            }
            self.latest = None;
        }
    }

    pub fn on_loaded(&mut self, loaded: LoadedScene) {
        let Some(LoadedScene { scene: index, result, summary, seconds }) =
            self.scenes.accept(loaded)
        else {
            return self.supply_scenes();
        };
        let awaits = |held: &Held| {
            matches!(held.lease.frames, LeasedFrames::OfSource { scene, .. } if scene == index)
                && held.shot.is_none()
        };
        let at = self.leases.iter().position(awaits).expect("it asked");
        self.leases[at].work.load_seconds = seconds;
        match result {
            Ok(compiled) => self.latest = Some((index, compiled, summary)),
            Err(error) => {
                let held = self.leases.remove(at).expect("it is there");
                let outcome = match error {
                    Error::Input(_) => LeaseOutcome::Unloadable(error),
                    _ => LeaseOutcome::Declined(error.to_string()),
                };
                self.deliver(Held { summary, ..held }, outcome);
            }
        }
        self.supply_scenes();
    }

    /// The key of the frame that the next batch begins with. It begins a frame if none has work left.
    fn next_frame(&mut self) -> Option<u32> {
        if let Some(task) = self.ledger.peek() {
            return Some(task.frame);
        }
        self.begin_frame()
    }

    fn begin_frame(&mut self) -> Option<u32> {
        let held = self.leases.iter_mut().find(|it| (it.begun as usize) < it.keys.len())?;
        let (shot, place) = (held.shot.clone()?, held.begun);
        if self.in_memory >= (FILM_BYTES / shot.settings.frame_bytes()).clamp(3, 256) {
            return None;
        }
        (held.begun, self.in_memory) = (place + 1, self.in_memory + 1);
        let key = held.keys.start + place;
        self.ledger.open(key, Vec::new());
        self.ledger.start_pass(key, shot.settings.spp);
        let (sums, tiles_left) =
            (FrameSums::new(self.grid, &shot.settings), self.grid.tile_count());
        self.open.insert(
            key,
            OpenFrame { frame: FrameRef { index: key, shot, place }, sums, tiles_left },
        );
        Some(key)
    }

    fn lease_of(&mut self, key: u32) -> &mut Held {
        self.leases
            .iter_mut()
            .find(|held| held.keys.contains(&key))
            .expect("a lease outlasts its frames")
    }

    /// The scene that the next batch is of, if that was loaded here and is not `current`.
    pub fn next_scene(
        &mut self,
        current: Option<&Arc<SharedScene>>,
    ) -> Option<Assignment<Arc<SharedScene>>> {
        let key = self.next_frame()?;
        let held = self.lease_of(key);
        let scene =
            held.scene.clone().filter(|it| current.is_none_or(|now| !Arc::ptr_eq(now, it)))?;
        let probe = held.shot.as_ref()?.probe(key - held.keys.start);
        Some(Assignment { job: held.lease.job, index: SceneIndex::default(), scene, probe })
    }

    /// A batch of the `current` scene, with about how long that scene will be traced. `guess` is the
    /// device's speed, until it is measured.
    pub fn next_batch(
        &mut self,
        current: &Arc<SharedScene>,
        guess: f64,
    ) -> Option<(LeaseKey, Batch, f64)> {
        let (first, speed) = (self.next_frame()?, *self.speed.get_or_insert(Speed::guess(guess)));
        let held = self.lease_of(first);
        if held.scene.as_ref().is_some_and(|scene| !Arc::ptr_eq(scene, current)) {
            return None;
        }
        let (job, keys, shot) = (held.lease.job, held.keys.clone(), held.shot.clone()?);
        let samples = shot.settings.area().pixel_count() as f64 * f64::from(shot.settings.spp);
        let own_seconds =
            if speed.is_measured() { samples * keys.len() as f64 / speed.rate } else { 0.0 };
        let seconds_left = held.lease.seconds_left.max(own_seconds);

        let budget = speed.longest_lease_seconds() * speed.rate;
        let last = keys.end.min(first.saturating_add((budget / samples).max(1.0) as u32)) - 1;
        while self.lease_of(first).begun <= last - keys.start && self.begin_frame().is_some() {}
        let frame = |key: u32| &shot.frames[(key - keys.start) as usize];
        let exponent = frame(first).film_scale.get().exponent;
        let shares = |key| keys.contains(&key) && frame(key).film_scale.get().exponent == exponent;
        let (tasks, _) = self.ledger.lend_tasks(budget, shares);
        let mut batch = shot.empty_batch(first - keys.start);
        for task in &tasks {
            let (place, tile) = (task.frame - keys.start, self.grid.tile(task.tile));
            shot.push(&mut batch, place, tile, task.samples.clone());
        }
        self.next_batch += 1;
        let key = (job, LeaseId(self.next_batch));
        self.batches.insert(key, tasks);
        Some((key, batch, seconds_left))
    }

    /// The result has been verified.
    pub fn on_result(&mut self, key: LeaseKey, device_seconds: f64, result: BatchResult) {
        let Some(tasks) = self.batches.remove(&key) else { return };
        let samples = tasks.iter().map(|task| task.sample_count(&self.grid)).sum();
        self.speed.iter_mut().for_each(|speed| speed.measure(samples, device_seconds));
        self.has_progressed = true;
        let held = self.lease_of(tasks[0].frame);
        held.work.samples += samples;
        held.work.rays += result.counts.rays;
        held.work.non_finite_samples += u64::from(result.counts.non_finite);
        held.work.device_seconds += device_seconds;
        let settings = held.shot.as_ref().expect("it has been begun").settings;
        for (task, sums) in
            tasks.iter().zip(sums_by_task(result.sums, &tasks, self.grid, &settings))
        {
            self.ledger.recall(task);
            let open = self.open.get_mut(&task.frame).expect("a frame outlasts its batches");
            open.sums.add(task.tile, sums);
            if self.ledger.accept(task, WorkerId(0)) == Some(settings.spp) {
                self.sink.tile_done(&open.frame, task.tile, &open.sums);
                open.tiles_left -= 1;
                if open.tiles_left == 0 {
                    self.write(task.frame);
                }
            }
        }
    }

    fn write(&mut self, key: u32) {
        let OpenFrame { frame, sums, .. } = self.open.remove(&key).expect("it is open");
        self.ledger.close(key);
        let samples = vec![frame.shot.settings.spp; self.grid.tile_count() as usize];
        self.sink.frame_done(&frame, Snapshot { sums, samples });
        let held = self.lease_of(key);
        held.rendered += 1;
        if held.is_rendered() {
            held.scene = None;
            if let Some(loads) = held.work.loads_at_once().filter(|_| self.has_idle_cores) {
                self.scenes.want_at_once(loads);
            }
            self.supply_scenes();
        }
    }

    /// Its batches are rendered again, and all else is kept.
    pub fn on_device_lost(&mut self) {
        let lost = std::mem::take(&mut self.batches).into_values().flatten();
        lost.rev().for_each(|task| self.ledger.recall(&task));
    }

    pub fn on_written(&mut self, event: SinkEvent) {
        let SinkEvent::Written(key, written) = event else { return };
        self.in_memory -= 1;
        self.lease_of(key).written.insert(key, written);
        let is_whole = |held: &Held| held.written.len() == held.keys.len();
        let at = self.leases.iter().position(is_whole);
        let Some(mut held) = at.and_then(|at| self.leases.remove(at)) else { return };
        let written = std::mem::take(&mut held.written).into_values().collect();
        let outcome = match (held.lease.stage.check_awaited(), written) {
            (Ok(()), Ok(frames)) => LeaseOutcome::Staged(frames),
            (Ok(()), Err(error)) => LeaseOutcome::Declined(Error::to_string(&error)),
            (Err(error), _) => LeaseOutcome::Declined(error.to_string()),
        };
        if !matches!(outcome, LeaseOutcome::Staged(_)) {
            held.discard_parts();
        }
        self.deliver(held, outcome);
    }

    fn deliver(&mut self, Held { lease, summary, work, .. }: Held, outcome: LeaseOutcome) {
        let delivery = Box::new(Delivery { work, summary, outcome });
        self.outbox.push(WorkerMessage::Delivered { job: lease.job, lease: lease.id, delivery });
    }

    /// Called often. Tells the master that the first lease with work left is getting on.
    pub fn on_tick(&mut self, now: f64) {
        let Some(held) = self.leases.iter().find(|held| !held.is_rendered()) else { return };
        if now - self.reported_at >= PROGRESS_SECONDS
            && (self.has_progressed || held.shot.is_none())
        {
            let FrameLease { job, id, .. } = held.lease;
            self.outbox.push(WorkerMessage::FramesProgress { job, lease: id, done: held.work });
            (self.reported_at, self.has_progressed) = (now, false);
        }
    }
}

impl Drop for FrameRenderer {
    fn drop(&mut self) {
        self.sink.flush();
        self.leases.iter().for_each(Held::discard_parts);
    }
}
