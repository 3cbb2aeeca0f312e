//! A simulated cluster around the real scheduler: devices, one link into the master, the master's
//! time for each message, its cores and its disk.
//!
//! Where it is simpler than the real master, it is slower: files are saved one at a time, and
//! every message waits out a whole nap of a pump.

use std::collections::{BTreeMap, VecDeque};

use super::{Model, Run, Simulation};
use crate::heap::PIECE_BYTES;
use crate::layout::KernelTask;
use crate::master::{frame_bytes, lanes, plain_rules, ready};
use crate::protocol::{LeaseId, WorkerId};
use crate::report::{Report, WorkerReport};
use crate::schedule::{Action, Event, Scheduler, Status};
use crate::settings::ImageSettings;
use crate::tile::{Grid, Task};
use crate::transport::{INSPECTORS, NAP_SECONDS};

const HEARTBEAT_SECONDS: f64 = 1.0;
/// The MPI thread and the master's loop have a core each.
const RESERVED_CORES: u32 = 2;

struct Lease {
    id: LeaseId,
    seconds: f64,
    seconds_left: f64,
    result_bytes: u64,
}

enum Happening {
    LeaseArrives(WorkerId, Lease),
    /// Void unless the worker's leases are still as they were at that count of changes.
    LeaseEnds(WorkerId, u64),
    ResultLeaves(WorkerId, Lease),
    ResultArrives(WorkerId, Lease),
    Heartbeat(WorkerId),
    PiecePrepared,
    Developed(u32),
    Received(WorkerId, u64, Event),
    Checked(u64, Event),
    MasterLearns(Event),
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
    scheduler: Scheduler,
    /// By the bits of their time, then in the order in which they were planned.
    agenda: BTreeMap<(u64, u64), Happening>,
    planned: u64,
    now: f64,
    devices: Vec<Device>,
    link: Server,
    mpi_thread: Server,
    inspectors: [Server; INSPECTORS as usize],
    master_loop: Server,
    cores: Vec<Server>,
    disk: Server,
    /// When each frame's strips so far will be developed.
    developed_at: BTreeMap<u32, BTreeMap<u32, f64>>,
    /// How many strips of a frame have been spooled.
    spooled: BTreeMap<u32, u32>,
    /// Memory that the master has used before, and that is free again.
    spare_bytes: u64,
    report: Report,
}

pub(super) fn run(
    simulation: &Simulation,
    settings: &ImageSettings,
    tile_seconds: &[f64],
    workers: u32,
) -> Run {
    let (rules, frames) = (plain_rules(settings, simulation.tile_side), simulation.frames);
    let (measured, device) = (&simulation.costs.report, simulation.device());
    let worker = |rank| WorkerReport { rank, device: device.device.clone(), ..Default::default() };
    let cores = simulation.model.master_cores.saturating_sub(RESERVED_CORES).max(1);
    let mut cluster = Cluster {
        simulation,
        tile_seconds,
        grid: rules.grid,
        pixel_bytes: u64::from(settings.sampling().channels) * 8,
        scheduler: Scheduler::new(rules, (0..frames).collect(), BTreeMap::new()),
        agenda: BTreeMap::new(),
        planned: 0,
        now: 0.0,
        devices: (0..workers).map(|_| Device::default()).collect(),
        link: Server::default(),
        mpi_thread: Server::default(),
        inspectors: Default::default(),
        master_loop: Server::default(),
        cores: vec![Server::default(); cores as usize],
        disk: Server::default(),
        developed_at: BTreeMap::new(),
        spooled: BTreeMap::new(),
        spare_bytes: 0,
        report: Report {
            complete: true,
            scene: measured.scene.clone(),
            triangles: measured.triangles,
            max_bounces: measured.max_bounces,
            width: settings.size[0],
            height: settings.size[1],
            spp: settings.spp,
            frames,
            ranks: workers,
            workers: (0..workers).map(worker).collect(),
            ..Default::default()
        },
    };
    for worker in (0..workers).map(WorkerId) {
        cluster.tell(Event::Heard(worker));
        cluster.send_to_master(worker, 0, ready(worker, device.threads));
        cluster.plan(HEARTBEAT_SECONDS, Happening::Heartbeat(worker));
    }
    // The real master starts on this earlier, while the scene is spread and the devices load it.
    for _ in 0..frame_bytes(settings) / PIECE_BYTES {
        let done = cluster.use_core(PIECE_BYTES as f64 * simulation.model.per_fresh_byte);
        cluster.plan(done, Happening::PiecePrepared);
    }
    while cluster.scheduler.status() != Status::Done {
        cluster.step();
    }
    cluster.report.derive();
    Run { report: cluster.report, end_to_end_seconds: cluster.now }
}

impl Cluster<'_> {
    fn plan(&mut self, time: f64, happening: Happening) {
        self.planned += 1;
        self.agenda.insert((time.to_bits(), self.planned), happening);
    }

    fn step(&mut self) {
        let (model, tick) = (self.simulation.model, self.scheduler.next_tick().max(self.now));
        let Some(next) = self.agenda.first_entry().filter(|next| next.key().0 <= tick.to_bits())
        else {
            self.now = tick;
            return self.tell(Event::Tick);
        };
        let now = f64::from_bits(next.key().0);
        self.now = now;
        match next.remove() {
            Happening::LeaseArrives(worker, lease) => self.advance(worker, Some(lease)),
            Happening::LeaseEnds(worker, changes) => {
                if self.devices[worker.0 as usize].changes == changes {
                    self.advance(worker, None);
                }
            }
            Happening::ResultLeaves(worker, lease) => {
                let sent = self.link.serve(now, lease.result_bytes as f64 / model.bytes_per_second);
                self.plan(
                    sent + model.latency + NAP_SECONDS[1],
                    Happening::ResultArrives(worker, lease),
                );
            }
            Happening::ResultArrives(worker, Lease { id, seconds, result_bytes, .. }) => {
                self.report.workers[worker.0 as usize].busy_seconds += seconds;
                let result = Event::Result { worker, lease: id, device_seconds: seconds };
                self.send_to_master(worker, result_bytes, result);
            }
            Happening::Heartbeat(worker) => {
                self.send_to_master(worker, 0, Event::Heard(worker));
                self.plan(now + HEARTBEAT_SECONDS, Happening::Heartbeat(worker));
            }
            Happening::PiecePrepared => self.spare_bytes += PIECE_BYTES,
            Happening::Developed(frame) => {
                let saved = self.save(frame, self.grid.strip_count());
                self.spooled.remove(&frame);
                self.plan(saved, Happening::MasterLearns(Event::Written(frame)));
            }
            Happening::Received(worker, bytes, event) => {
                // An inspector need not queue behind the strips, but takes its time from them.
                let seconds = bytes as f64 * model.per_checked_byte;
                self.use_core(seconds);
                let done = self.inspectors[(worker.0 % INSPECTORS) as usize].serve(now, seconds);
                self.plan(done, Happening::Checked(bytes, event));
            }
            Happening::Checked(bytes, event) => {
                let seconds = model.handling_seconds(bytes)[1];
                self.report.master.busy_seconds += seconds;
                let done = self.master_loop.serve(now, seconds);
                self.plan(done, Happening::MasterLearns(event));
            }
            Happening::MasterLearns(event) => self.tell(event),
        }
    }

    fn send_to_master(&mut self, worker: WorkerId, bytes: u64, event: Event) {
        let (model, fresh) = (self.simulation.model, bytes.saturating_sub(self.spare_bytes));
        self.spare_bytes -= bytes - fresh;
        let seconds = model.handling_seconds(bytes)[0] + fresh as f64 * model.per_fresh_byte;
        self.report.master.receive_seconds += seconds;
        self.report.master.bytes_received += bytes;
        let done = self.mpi_thread.serve(self.now, seconds);
        self.plan(done, Happening::Received(worker, bytes, event));
    }

    fn strip_pixels(&self, strip: u32) -> f64 {
        self.grid.rows_of_strip(strip).len() as f64 * f64::from(self.grid.area.width)
    }

    /// Puts a frame's strips up to `end` on the disk, and returns when they are there.
    fn save(&mut self, frame: u32, end: u32) -> f64 {
        let strips = self.spooled.insert(frame, end).unwrap_or(0)..end;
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
        let lanes = lanes(self.simulation.device().threads);
        let device = &mut self.devices[worker.0 as usize];
        let each = (self.now - device.changed_at) / device.leases.len().clamp(1, lanes) as f64;
        device.leases.iter_mut().take(lanes).for_each(|lease| lease.seconds_left -= each);
        (device.changed_at, device.changes) = (self.now, device.changes + 1);
        let shortest = |leases: &VecDeque<Lease>| {
            let running = leases.iter().take(lanes).map(|lease| lease.seconds_left.max(0.0));
            running.enumerate().min_by(|a, b| a.1.total_cmp(&b.1))
        };
        let ended = shortest(&device.leases).filter(|_| arrival.is_none());
        let ended = ended.and_then(|(index, _)| device.leases.remove(index));
        device.leases.extend(arrival);
        if let Some((_, seconds)) = shortest(&device.leases) {
            let end = self.now + seconds * device.leases.len().min(lanes) as f64;
            let happening = Happening::LeaseEnds(worker, device.changes);
            self.plan(end, happening);
        }
        if let Some(lease) = ended {
            // The device process and then its rank handle the bytes much as the master will.
            let Model { per_byte, per_checked_byte, .. } = self.simulation.model;
            let handling = 2.0 * lease.result_bytes as f64 * (per_byte[0] + per_checked_byte);
            self.plan(self.now + handling, Happening::ResultLeaves(worker, lease));
        }
    }

    fn lend(&mut self, worker: WorkerId, id: LeaseId, tasks: &[Task]) {
        let model = self.simulation.model;
        let is_slow = worker.0 > 0 && worker.0 + 1 == self.report.ranks;
        let cost = |task: &Task| {
            task.sample_count(&self.grid) as f64 * self.tile_seconds[task.tile as usize]
        };
        let seconds = (model.per_lease + tasks.iter().map(cost).sum::<f64>())
            / model.slow_worker.filter(|_| is_slow).unwrap_or(1.0);
        let pixels: u64 = tasks.iter().map(|task| self.grid.tile(task.tile).pixel_count()).sum();
        let lease =
            Lease { id, seconds, seconds_left: seconds, result_bytes: pixels * self.pixel_bytes };
        let sending = (tasks.len() * size_of::<KernelTask>()) as f64 / model.bytes_per_second;
        let arrival = self.now + sending + model.latency + NAP_SECONDS[1];
        self.plan(arrival, Happening::LeaseArrives(worker, lease));
    }

    fn tell(&mut self, event: Event) {
        for action in self.scheduler.on_event(self.now, event) {
            match action {
                Action::Lend { worker, lease, tasks } => self.lend(worker, lease, &tasks),
                Action::Take(tasks) => {
                    for (task, _) in tasks.iter().filter(|(_, is_new)| *is_new) {
                        self.report.samples += task.sample_count(&self.grid);
                        self.report.render_seconds = self.now;
                    }
                }
                Action::Develop { frame, strip } => {
                    let pixels = self.strip_pixels(strip);
                    let done = self.use_core(pixels * self.simulation.pixel_seconds()[0]);
                    self.developed_at.entry(frame).or_default().insert(strip, done);
                }
                Action::Spool(frame) => {
                    let strips = self.developed_at.get(&frame).into_iter().flatten().zip(0..);
                    let ready =
                        strips.take_while(|&((&strip, &at), next)| strip == next && at <= self.now);
                    let end = ready.count() as u32;
                    if end > self.spooled.get(&frame).copied().unwrap_or(0) {
                        self.save(frame, end);
                    }
                }
                Action::Write(frame) => {
                    let strips = self.developed_at.remove(&frame).unwrap_or_default();
                    let developed = strips.into_values().fold(self.now, f64::max);
                    self.plan(developed, Happening::Developed(frame));
                }
                Action::Close(_) => {
                    self.spare_bytes += self.grid.area.pixel_count() * self.pixel_bytes
                }
                Action::Open(_)
                | Action::Reset { .. }
                | Action::Straggling(_)
                | Action::Dropped(_) => {}
            }
        }
    }
}
