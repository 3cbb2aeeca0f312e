//! A simulated cluster around the real master's driver: devices, one link into the master, the
//! master's time for each message, its cores and its disk.
//!
//! Where it is simpler than the real master, it is slower: files are saved one at a time, and
//! every message waits for the longest sleep of an MPI thread.

use std::collections::{BTreeMap, VecDeque};

use super::sink::{SimulatedSink, SinkWork};
use super::{Model, Run, Simulation};
use crate::checkpoint::Checkpoint;
use crate::heap::BLOCK_BYTES;
use crate::job::Frame;
use crate::layout::KernelTask;
use crate::master::{Driver, Options, Output, Ranks, streams};
use crate::protocol::{Batch, DeviceInfo, JobId, LeaseId, MasterMessage, WorkerId, WorkerMessage};
use crate::report::{MasterReport, Report};
use crate::schedule::Status;
use crate::settings::ImageSettings;
use crate::sink::WrittenFrame;
use crate::tile::Grid;
use crate::transport::{CHECKSUM_THREADS, SLEEP_SECONDS};

const HEARTBEAT_SECONDS: f64 = 1.0;
/// The MPI thread and the master's loop have a core each.
const RESERVED_CORES: u32 = 2;
const JOB: JobId = JobId(1);

struct Lease {
    id: LeaseId,
    seconds: f64,
    seconds_left: f64,
    result_bytes: u64,
}

/// From a worker, with the size that its payload would have.
struct Message {
    from: WorkerId,
    bytes: u64,
    content: WorkerMessage,
}

enum Event {
    LeaseArrives(WorkerId, Lease),
    /// Void unless the worker's leases are still as they were at that count of changes.
    LeaseEnds(WorkerId, u64),
    ResultLeaves(Message),
    /// A message's way through rank 0: the MPI thread, the checksum, the loop and the driver.
    Arrives(Message),
    Received(Message),
    Checked(Message),
    Handled(Message),
    Heartbeat(WorkerId),
    BlockPrefaulted,
    Resolved(u32),
    Written(u32),
}

#[derive(Default)]
struct Device {
    /// The first few share the device evenly.
    leases: VecDeque<Lease>,
    changed_at: f64,
    changes: u64,
}

/// Serves one at a time, and is free from the time that it holds.
#[derive(Clone, Copy, Default)]
struct Server(f64);

impl Server {
    /// Returns when it has done.
    fn serve(&mut self, now: f64, seconds: f64) -> f64 {
        self.0 = self.0.max(now) + seconds;
        self.0
    }
}

struct Cluster<'a> {
    simulation: &'a Simulation,
    tile_seconds: &'a [f64],
    grid: Grid,
    pixel_bytes: u64,
    driver: Driver<'a, SimulatedSink>,
    /// By the bits of their time, then in the order in which they were made.
    events: BTreeMap<(u64, u64), Event>,
    event_count: u64,
    now: f64,
    devices: Vec<Device>,
    link: Server,
    mpi_thread: Server,
    checksum_threads: [Server; CHECKSUM_THREADS as usize],
    master_loop: Server,
    cores: Vec<Server>,
    disk: Server,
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
    settings: &ImageSettings,
    tile_seconds: &[f64],
    workers: u32,
) -> Run {
    let (frames, mut sink) =
        (vec![Frame::default(); simulation.frames as usize], SimulatedSink::default());
    let ranks = Some(Ranks::never_silent(0..workers));
    let options = Options { ranks, is_simulated: true, ..Default::default() };
    let checkpoint = Checkpoint::empty(simulation.tile_side);
    let cores = simulation.model.master_cores.saturating_sub(RESERVED_CORES).max(1);
    let mut cluster = Cluster {
        simulation,
        tile_seconds,
        grid: Grid { area: settings.area(), side: simulation.tile_side },
        pixel_bytes: settings.channels() as u64 * 8,
        driver: Driver::new(0.0, JOB, (&frames, *settings), options, checkpoint, &mut sink),
        events: BTreeMap::new(),
        event_count: 0,
        now: 0.0,
        devices: (0..workers).map(|_| Device::default()).collect(),
        link: Server::default(),
        mpi_thread: Server::default(),
        checksum_threads: Default::default(),
        master_loop: Server::default(),
        cores: vec![Server::default(); cores as usize],
        disk: Server::default(),
        resolved_at: BTreeMap::new(),
        saved_strips: BTreeMap::new(),
        spare_bytes: 0,
        master: MasterReport::default(),
    };
    let (name, threads) = (simulation.device().device.clone(), simulation.device().threads);
    let device = DeviceInfo { name, threads, ..Default::default() };
    for worker in (0..workers).map(WorkerId) {
        for message in
            [WorkerMessage::Hello(Default::default()), WorkerMessage::Opened(device.clone())]
        {
            cluster.driver.on_message(0.0, worker, 0.0, message);
        }
        cluster.at(HEARTBEAT_SECONDS, Event::Heartbeat(worker));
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
        frames: simulation.frames,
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
            Event::LeaseArrives(worker, lease) => self.advance(worker, Some(lease)),
            Event::LeaseEnds(worker, changes) => {
                if self.devices[worker.0 as usize].changes == changes {
                    self.advance(worker, None);
                }
            }
            Event::ResultLeaves(message) => {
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
        let core = self.cores.iter_mut().min_by(|a, b| a.0.total_cmp(&b.0));
        core.expect("the master has a core").serve(self.now, seconds)
    }

    /// Brings a device up to now, when it gets a lease or else finishes one.
    fn advance(&mut self, worker: WorkerId, arrival: Option<Lease>) {
        let streams = streams(self.simulation.device().threads);
        let device = &mut self.devices[worker.0 as usize];
        let each = (self.now - device.changed_at) / device.leases.len().clamp(1, streams) as f64;
        device.leases.iter_mut().take(streams).for_each(|lease| lease.seconds_left -= each);
        (device.changed_at, device.changes) = (self.now, device.changes + 1);
        let shortest = |leases: &VecDeque<Lease>| {
            let running = leases.iter().take(streams).map(|lease| lease.seconds_left.max(0.0));
            running.enumerate().min_by(|a, b| a.1.total_cmp(&b.1))
        };
        let ended = shortest(&device.leases).filter(|_| arrival.is_none());
        let ended = ended.and_then(|(index, _)| device.leases.remove(index));
        device.leases.extend(arrival);
        if let Some((_, seconds)) = shortest(&device.leases) {
            let end = self.now + seconds * device.leases.len().min(streams) as f64;
            let event = Event::LeaseEnds(worker, device.changes);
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
            self.at(self.now + handling, Event::ResultLeaves(message));
        }
    }

    fn lend(&mut self, worker: WorkerId, id: LeaseId, batch: &Batch) {
        let (model, side) = (self.simulation.model, self.grid.side);
        let is_slow = worker.0 > 0 && worker.0 as usize + 1 == self.devices.len();
        let cost = |task: &KernelTask| {
            let tile = task.y / side * self.grid.columns() + task.x / side;
            f64::from(task.pixel_count)
                * f64::from(task.sample_count)
                * self.tile_seconds[tile as usize]
        };
        let seconds = (model.per_lease + batch.tasks.iter().map(cost).sum::<f64>())
            / model.slow_worker.filter(|_| is_slow).unwrap_or(1.0);
        let result_bytes = u64::from(batch.pixel_count) * self.pixel_bytes;
        let lease = Lease { id, seconds, seconds_left: seconds, result_bytes };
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
                    self.receive(Message { from, bytes: 0, content });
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
