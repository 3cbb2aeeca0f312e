//! A simulated cluster around the real master's driver: ranks, one link into the master, the
//! master's time for each message, its cores, its loader and its disk.
//!
//! Where it is simpler than the real master, it is slower: files are saved one at a time, and
//! every message waits for the longest sleep of an MPI thread.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::Run;
use super::model::{Model, Simulation, Workload};
use super::rank::{FrameCosts, Rank, TileLease};
use super::server::Server;
use super::sink::{SimulatedSink, SinkWork};
use crate::checkpoint::Checkpoint;
use crate::device::streams;
use crate::heap::BLOCK_BYTES;
use crate::job::{Frame, Shot};
use crate::layout::KernelTask;
use crate::master::{COMMIT_THREADS, Driver, Options, Outline, Output, Ranks};
use crate::protocol::{
    Batch, Delivery, DeviceInfo, JobId, LeaseId, LeaseOutcome, MasterMessage, SceneIndex, WorkerId,
    WorkerMessage, WrittenFrame,
};
use crate::report::{MasterReport, Report, WorkerReport};
use crate::schedule::{Status, WholeFramePolicy};
use crate::tile::Grid;
use crate::transport::{CHECKSUM_THREADS, SLEEP_SECONDS};

const HEARTBEAT_SECONDS: f64 = 1.0;
/// The MPI thread and the master's loop have a core each.
const RESERVED_CORES: u32 = 2;
const JOB: JobId = JobId(1);
/// Of a delivery, for each frame.
const WRITTEN_FRAME_BYTES: u64 = 400;

/// From a worker, with the size that its payload would have.
struct Message {
    from: WorkerId,
    bytes: u64,
    content: WorkerMessage,
}

enum Event {
    Opens(WorkerId),
    LeaseArrives(WorkerId, TileLease),
    /// Void unless the worker's leases are still as they were at that count of changes.
    LeaseEnds(WorkerId, u64),
    Leaves(Message),
    /// A message's way through rank 0: the MPI thread, the checksum, the loop and the driver.
    Arrives(Message),
    Received(Message),
    Checked(Message),
    Handled(Message),
    Heartbeat(WorkerId),
    BlockPrefaulted,
    Resolved(u32),
    Written(u32),
    Committed(LeaseId),
    Fetched(SceneIndex),
}

struct Cluster<'a> {
    simulation: &'a Simulation,
    tile_seconds: &'a [f64],
    frame_costs: FrameCosts,
    /// Of every scene.
    shot: Arc<Shot>,
    loads_scenes: bool,
    grid: Grid,
    pixel_bytes: u64,
    driver: Driver<'a, SimulatedSink>,
    /// By the bits of their time, then in the order in which they were made.
    events: BTreeMap<(u64, u64), Event>,
    event_count: u64,
    now: f64,
    ranks: Vec<Rank>,
    link: Server,
    mpi_thread: Server,
    checksum_threads: [Server; CHECKSUM_THREADS as usize],
    master_loop: Server,
    cores: Vec<Server>,
    disk: Server,
    loader: Server,
    commit_threads: [Server; COMMIT_THREADS],
    /// When each frame's strips so far will be resolved.
    resolved_at: BTreeMap<u32, BTreeMap<u32, f64>>,
    /// How many strips of a frame are on the disk.
    saved_strips: BTreeMap<u32, u32>,
    /// Memory that the master has used before, and that is free again.
    spare_bytes: u64,
    master: MasterReport,
}

pub(super) fn run(
    simulation: &Simulation,
    work: Workload,
    tile_seconds: &[f64],
    workers: u32,
) -> Run {
    let (Workload { settings, frames_per_scene, scenes }, model) = (work, simulation.model);
    let frames = vec![Frame::default(); frames_per_scene as usize];
    let shot = Arc::new(Shot { frames, settings, ..Default::default() });
    let outline = match scenes {
        None => Outline::of_shot(shot.clone()),
        Some(_) => Outline {
            settings,
            numbers: (0..work.frame_count()).collect(),
            frames_per_scene: Some(frames_per_scene),
            shot: None,
        },
    };
    let grid = Grid { area: settings.area(), side: simulation.tile_side };
    let frame_costs = simulation.frame_costs(work, grid, tile_seconds);
    let policy = WholeFramePolicy { longest_seconds: f64::MAX, load_seconds: frame_costs.load };
    let whole_frames = (model.has_shared_files && work.frame_count() > 1).then_some(policy);
    let ranks = Some(Ranks::never_silent(0..workers));
    let options = Options { ranks, whole_frames, is_simulated: true, ..Default::default() };
    let (checkpoint, mut sink) =
        (Checkpoint::empty(simulation.tile_side), SimulatedSink::default());
    let cores = model.master_cores.saturating_sub(RESERVED_CORES).max(1);
    let [load_seconds, bvh_seconds] = simulation.seconds_before_job(work);
    let began_at = model.launch + load_seconds + bvh_seconds;
    let mut cluster = Cluster {
        simulation,
        tile_seconds,
        frame_costs,
        shot,
        loads_scenes: scenes.is_some(),
        grid,
        pixel_bytes: settings.channels() as u64 * 8,
        driver: Driver::new(began_at, JOB, outline, options, checkpoint, &mut sink),
        events: BTreeMap::new(),
        event_count: 0,
        now: began_at,
        ranks: (0..workers).map(|_| Rank::default()).collect(),
        link: Server::default(),
        mpi_thread: Server::default(),
        checksum_threads: Default::default(),
        master_loop: Server::default(),
        cores: vec![Server::default(); cores as usize],
        disk: Server::default(),
        loader: Server::default(),
        commit_threads: Default::default(),
        resolved_at: BTreeMap::new(),
        saved_strips: BTreeMap::new(),
        spare_bytes: 0,
        master: MasterReport::default(),
    };
    for worker in (0..workers).map(WorkerId) {
        cluster.driver.on_message(
            began_at,
            worker,
            began_at,
            WorkerMessage::Hello(Default::default()),
        );
        cluster.at(began_at.max(simulation.opened_at()), Event::Opens(worker));
        cluster.at(began_at + HEARTBEAT_SECONDS, Event::Heartbeat(worker));
    }
    // The real master starts on this earlier, while the scene is spread and the devices load it.
    for _ in 0..settings.frame_bytes() / BLOCK_BYTES {
        let done = cluster.use_core(BLOCK_BYTES as f64 * simulation.model.per_fresh_byte);
        cluster.at(done, Event::BlockPrefaulted);
    }
    while cluster.driver.status() != Status::Done {
        cluster.carry_out();
        cluster.step();
    }
    let measured = &simulation.costs.report;
    let mut report = Report {
        scene: measured.scene.clone(),
        triangles: measured.triangles,
        max_bounces: measured.max_bounces,
        width: settings.size[0],
        height: settings.size[1],
        spp: settings.spp,
        frames: work.frame_count(),
        scenes: scenes.unwrap_or(1),
        load_seconds,
        bvh_seconds,
        ranks: workers,
        master: cluster.master,
        ..cluster.driver.finish(cluster.now, Ok(())).report
    };
    report.derive();
    Run { report, end_to_end_seconds: cluster.now }
}

impl Cluster<'_> {
    fn at(&mut self, time: f64, event: Event) {
        self.event_count += 1;
        self.events.insert((time.to_bits(), self.event_count), event);
    }

    fn step(&mut self) {
        let (model, tick) = (self.simulation.model, self.driver.next_tick().max(self.now));
        let Some(next) = self.events.first_entry().filter(|next| next.key().0 <= tick.to_bits())
        else {
            self.now = tick;
            return self.driver.on_tick(tick);
        };
        let now = f64::from_bits(next.key().0);
        self.now = now;
        match next.remove() {
            Event::Opens(worker) => {
                let WorkerReport { device, threads, .. } = self.simulation.device();
                let device =
                    DeviceInfo { name: device.clone(), threads: *threads, ..Default::default() };
                self.driver.on_message(now, worker, now, WorkerMessage::Opened(device));
            }
            Event::LeaseArrives(worker, lease) => self.advance(worker, Some(lease)),
            Event::LeaseEnds(worker, changes) => {
                if self.ranks[worker.0 as usize].changes == changes {
                    self.advance(worker, None);
                }
            }
            Event::Leaves(message) => {
                let sent = self.link.serve(now, message.bytes as f64 / model.bytes_per_second);
                self.at(sent + model.latency + SLEEP_SECONDS[1], Event::Arrives(message));
            }
            Event::Arrives(message) => self.receive(message),
            Event::Received(message) => {
                // A checksum need not queue behind the strips, but takes its time from them.
                let seconds = message.bytes as f64 * model.per_checked_byte;
                self.use_core(seconds);
                let done = self.checksum_threads[(message.from.0 % CHECKSUM_THREADS) as usize]
                    .serve(now, seconds);
                self.at(done, Event::Checked(message));
            }
            Event::Checked(message) => {
                let seconds = model.handling_seconds(message.bytes)[1];
                self.master.busy_seconds += seconds;
                let done = self.master_loop.serve(now, seconds);
                self.at(done, Event::Handled(message));
            }
            Event::Handled(message) => {
                self.driver.on_message(now, message.from, now, message.content)
            }
            Event::Heartbeat(from) => {
                self.receive(Message { from, bytes: 0, content: WorkerMessage::Heartbeat });
                if let Some((lease, done)) = self.ranks[from.0 as usize].progress(now) {
                    let content = WorkerMessage::FramesProgress { job: JOB, lease, done };
                    self.receive(Message { from, bytes: 0, content });
                }
                self.at(now + HEARTBEAT_SECONDS, Event::Heartbeat(from));
            }
            Event::BlockPrefaulted => self.spare_bytes += BLOCK_BYTES,
            Event::Resolved(frame) => {
                let saved = self.save(frame, self.grid.strip_count());
                self.saved_strips.remove(&frame);
                self.at(saved, Event::Written(frame));
            }
            Event::Written(frame) => {
                self.spare_bytes += self.grid.area.pixel_count() * self.pixel_bytes;
                self.driver.on_written(now, frame, WrittenFrame::default());
            }
            Event::Committed(lease) => self.driver.on_committed(now, lease, Ok(())),
            Event::Fetched(scene) => {
                self.driver.on_fetched(now, scene, Ok(self.shot.clone()), Default::default())
            }
        }
    }

    fn receive(&mut self, message: Message) {
        let (model, fresh) =
            (self.simulation.model, message.bytes.saturating_sub(self.spare_bytes));
        self.spare_bytes -= message.bytes - fresh;
        let seconds =
            model.handling_seconds(message.bytes)[0] + fresh as f64 * model.per_fresh_byte;
        self.master.receive_seconds += seconds;
        self.master.bytes_received += message.bytes;
        let done = self.mpi_thread.serve(self.now, seconds);
        self.at(done, Event::Received(message));
    }

    fn strip_pixels(&self, strip: u32) -> f64 {
        self.grid.rows_of_strip(strip).len() as f64 * f64::from(self.grid.area.width)
    }

    /// Puts a frame's strips up to `end` on the disk, and returns when they are there.
    fn save(&mut self, frame: u32, end: u32) -> f64 {
        let strips = self.saved_strips.insert(frame, end).unwrap_or(0)..end;
        let pixels: f64 = strips.map(|strip| self.strip_pixels(strip)).sum();
        let seconds = pixels * self.simulation.pixel_seconds()[1];
        let start = self.use_core(seconds) - seconds;
        self.disk.serve(start, seconds + self.simulation.model.per_sync)
    }

    /// Returns when the first core to be free has done.
    fn use_core(&mut self, seconds: f64) -> f64 {
        Server::first_free(&mut self.cores).serve(self.now, seconds)
    }

    /// When a device gets a lease, or else finishes one.
    fn advance(&mut self, worker: WorkerId, arrival: Option<TileLease>) {
        let (rank, device) = (&mut self.ranks[worker.0 as usize], self.simulation.device());
        let (ended, next_end) = rank.advance(self.now, streams(device.threads), arrival);
        if let Some(end) = next_end {
            let event = Event::LeaseEnds(worker, rank.changes);
            self.at(end, event);
        }
        if let Some(lease) = ended {
            // The device process and then its rank handle the bytes much as the master will.
            let Model { per_byte, per_checked_byte, .. } = self.simulation.model;
            let handling = 2.0 * lease.result_bytes as f64 * (per_byte[0] + per_checked_byte);
            let content = WorkerMessage::Result {
                job: JOB,
                lease: lease.id,
                device_seconds: lease.seconds,
                result: Default::default(),
            };
            let message = Message { from: worker, bytes: lease.result_bytes, content };
            self.at(self.now + handling, Event::Leaves(message));
        }
    }

    /// As a share of the others'.
    fn speed_of(&self, worker: WorkerId) -> f64 {
        let is_slow = worker.0 > 0 && worker.0 as usize + 1 == self.ranks.len();
        self.simulation.model.slow_worker.filter(|_| is_slow).unwrap_or(1.0)
    }

    fn lend_frames(&mut self, from: WorkerId, lease: LeaseId, frames: Range<u32>) {
        let scene = self.loads_scenes.then(|| frames.start / self.shot.frames.len() as u32);
        let render = self.frame_costs.render / self.speed_of(from);
        let Simulation { model, .. } = self.simulation;
        let compiled_at = model.launch + self.simulation.load_seconds().iter().sum::<f64>();
        let probed_at = compiled_at + self.simulation.probe_seconds(frames.end, model.master_cores);
        let leaves_at = if self.loads_scenes { self.now } else { self.now.max(probed_at) };
        let arrives_at = leaves_at + model.latency + SLEEP_SECONDS[1];
        let (written_at, work) = self.ranks[from.0 as usize].take_frames(
            arrives_at,
            (lease, frames.len()),
            scene,
            FrameCosts { render, ..self.frame_costs },
        );
        let written = WrittenFrame { paths: vec![Default::default()], ..Default::default() };
        let outcome = LeaseOutcome::Staged(vec![written; frames.len()]);
        let delivery = Delivery { work, summary: Default::default(), outcome }.into();
        let content = WorkerMessage::Delivered { job: JOB, lease, delivery };
        let bytes = WRITTEN_FRAME_BYTES * frames.len() as u64;
        self.at(written_at, Event::Leaves(Message { from, bytes, content }));
    }

    fn lend(&mut self, worker: WorkerId, id: LeaseId, batch: &Batch) {
        let (model, side) = (self.simulation.model, self.grid.side);
        let cost = |task: &KernelTask| {
            let tile = task.y / side * self.grid.columns() + task.x / side;
            f64::from(task.pixel_count)
                * f64::from(task.sample_count)
                * self.tile_seconds[tile as usize]
        };
        let seconds =
            (model.per_lease + batch.tasks.iter().map(cost).sum::<f64>()) / self.speed_of(worker);
        let result_bytes = u64::from(batch.pixel_count) * self.pixel_bytes;
        let lease = TileLease { id, seconds, seconds_left: seconds, result_bytes };
        let sending = size_of_val(&*batch.tasks) as f64 / model.bytes_per_second;
        self.at(
            self.now + sending + model.latency + SLEEP_SECONDS[1],
            Event::LeaseArrives(worker, lease),
        );
    }

    /// Does what the driver has asked of the workers and of the sink.
    fn carry_out(&mut self) {
        for output in self.driver.take_outputs() {
            match output {
                Output::Send(worker, MasterMessage::Lease { id, batch, .. }) => {
                    self.lend(worker, id, &batch)
                }
                Output::Send(from, MasterMessage::Load(assignment)) => {
                    let content = WorkerMessage::Ready { job: JOB, scene: assignment.index };
                    let ready_at = self.simulation.ready_at(self.now, from.0, self.loads_scenes);
                    self.at(ready_at, Event::Leaves(Message { from, bytes: 0, content }));
                }
                Output::LendFrames { worker, lease, frames, .. } => {
                    self.lend_frames(worker, lease, frames)
                }
                Output::Commit(lease, order) => {
                    // A scene that a rank has loaded is taken to be one file.
                    let calls =
                        order.commit.len() + order.discard.len() + usize::from(self.loads_scenes);
                    let seconds = calls as f64 * self.simulation.model.per_rename;
                    let done =
                        Server::first_free(&mut self.commit_threads).serve(self.now, seconds);
                    self.at(done, Event::Committed(lease));
                }
                Output::Fetch(scene) => {
                    let done = self.loader.serve(self.now, self.frame_costs.load);
                    self.at(done, Event::Fetched(scene));
                }
                _ => {}
            }
        }
        for work in std::mem::take(&mut self.driver.sink.work) {
            match work {
                SinkWork::Resolve { frame, strip } => {
                    let done = self
                        .use_core(self.strip_pixels(strip) * self.simulation.pixel_seconds()[0]);
                    self.resolved_at.entry(frame).or_default().insert(strip, done);
                }
                SinkWork::WriteTop(frame) => {
                    let strips = self.resolved_at.get(&frame).into_iter().flatten().zip(0..);
                    let ready =
                        strips.take_while(|&((&strip, &at), next)| strip == next && at <= self.now);
                    let end = ready.count() as u32;
                    if end > self.saved_strips.get(&frame).copied().unwrap_or(0) {
                        self.save(frame, end);
                    }
                }
                SinkWork::Write(frame) => {
                    let strips = self.resolved_at.remove(&frame).unwrap_or_default();
                    self.at(strips.into_values().fold(self.now, f64::max), Event::Resolved(frame));
                }
            }
        }
    }
}
