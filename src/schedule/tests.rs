//! The scheduler among simulated workers that are slow, late, dead and wrong.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;

use super::*;
use crate::tile::Tile;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Crash,
    Hang,
    Pause,
    GiveUp,
    Lie,
}

struct Worker {
    speed: f64,
    faults: Vec<Fault>,
    /// When it has worked off what it holds.
    free_at: f64,
    is_lying: bool,
    is_dead: bool,
    /// Leases from before this are lost with the device.
    started_at: f64,
}

/// For each tile and sample, whether a liar gave it, once for each time it was added.
type Film = Vec<Vec<Vec<bool>>>;

struct World {
    rng: Rng,
    rules: Rules,
    scheduler: Scheduler,
    workers: Vec<Worker>,
    /// By their time in microseconds, then in the order in which they were made.
    events: BTreeMap<u64, VecDeque<Event>>,
    lies: Vec<LeaseId>,
    open: BTreeMap<u32, Film>,
    written: BTreeMap<u32, Film>,
    now: f64,
    stragglers: u32,
    strips: u32,
    /// When each frame was asked to be spooled.
    spools: Vec<(u32, f64)>,
}

fn rules(width: u32, height: u32, side: u32, spp: u32) -> Rules {
    Rules {
        grid: Grid { area: Tile { x: 0, y: 0, width, height }, side },
        spp,
        open_frames: 3,
        unwritten_frames: 2,
        pass_seconds: None,
        deadline: None,
        silence_seconds: Some(1.0),
    }
}

impl World {
    fn new(seed: u64, rules: Rules, frames: u32) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            scheduler: Scheduler::new(rules.clone(), (0..frames).collect(), BTreeMap::new()),
            rules,
            workers: Vec::new(),
            events: BTreeMap::new(),
            lies: Vec::new(),
            open: BTreeMap::new(),
            written: BTreeMap::new(),
            now: 0.0,
            stragglers: 0,
            strips: 0,
            spools: Vec::new(),
        }
    }

    fn at(&mut self, time: f64, event: Event) {
        self.events.entry((time * 1e6).ceil() as u64).or_default().push_back(event);
    }

    /// It claims to have the speed `guess`.
    fn hire(&mut self, speed: f64, guess: f64, ready_at: f64, faults: Vec<Fault>) {
        let worker = WorkerId(self.workers.len() as u32);
        self.workers.push(Worker {
            speed,
            faults,
            free_at: 0.0,
            is_lying: false,
            is_dead: false,
            started_at: 0.0,
        });
        self.at(0.0, Event::Heard(worker));
        self.at(ready_at, Event::Ready { worker, speed: guess, slots: 2 });
    }

    fn lend(&mut self, id: WorkerId, lease: LeaseId, tasks: &[Task]) {
        let worker = &mut self.workers[id.0 as usize];
        if worker.is_dead || self.now < worker.started_at {
            return;
        }
        let samples: u64 = tasks.iter().map(|task| task.sample_count(&self.rules.grid)).sum();
        let device_seconds = samples as f64 / worker.speed;
        let fault = if self.rng.u32(..4) == 0 { worker.faults.pop() } else { None };
        let pause = if fault == Some(Fault::Pause) { self.rng.f64() * 3.0 } else { 0.0 };
        worker.free_at = worker.free_at.max(self.now) + device_seconds + pause;
        worker.is_lying |= fault == Some(Fault::Lie);
        let (end, speed) = (worker.free_at, worker.speed);
        // A liar is caught before its honest results would be all that remains.
        let is_caught = worker.is_lying && fault != Some(Fault::Lie);
        match fault {
            _ if is_caught => {
                worker.is_dead = true;
                self.at(end, Event::Wrong(id));
            }
            Some(Fault::Hang) => worker.is_dead = true,
            Some(Fault::GiveUp) => {
                worker.is_dead = true;
                self.at(end, Event::Retired(id));
            }
            Some(Fault::Crash) => {
                worker.started_at = end + 0.1;
                self.at(end, Event::Lost(id));
                self.at(end + 0.1, Event::Ready { worker: id, speed, slots: 2 });
            }
            _ => {
                self.lies.extend(worker.is_lying.then_some(lease));
                self.at(end, Event::Result { worker: id, lease, device_seconds });
            }
        }
    }

    fn perform(&mut self, action: Action, is_lie: bool) {
        let blank = vec![Vec::new(); self.rules.spp as usize];
        match action {
            Action::Open(frame) => {
                assert!(
                    self.open
                        .insert(frame, vec![blank; self.rules.grid.tile_count() as usize])
                        .is_none()
                );
                assert!(self.open.len() <= self.rules.open_frames);
            }
            Action::Lend { worker, lease, tasks } => self.lend(worker, lease, &tasks),
            Action::Take(tasks) => {
                for (task, _) in tasks.into_iter().filter(|(_, is_new)| *is_new) {
                    let tile = &mut self.open.get_mut(&task.frame).unwrap()[task.tile as usize];
                    task.samples.for_each(|sample| tile[sample as usize].push(is_lie));
                }
            }
            Action::Reset { frame, tile } => {
                self.open.get_mut(&frame).unwrap()[tile as usize] = blank
            }
            Action::Develop { frame, strip } => {
                let mut tiles = self.rules.grid.tiles_of_strip(strip);
                let film = &self.open[&frame];
                assert!(tiles.all(|tile| film[tile as usize].iter().all(|by| by.len() == 1)));
                self.strips += 1;
            }
            Action::Spool(frame) => self.spools.push((frame, self.now)),
            Action::Write(frame) => {
                self.written.insert(frame, self.open[&frame].clone());
                let delay = self.rng.f64() * 0.01;
                self.at(self.now + delay, Event::Written(frame));
            }
            Action::Close(frame) => assert!(self.open.remove(&frame).is_some()),
            Action::Straggling(_) => self.stragglers += 1,
            Action::Dropped(_) => {}
        }
    }

    /// Returns whether the job was finished, and which workers were caught lying.
    fn run(&mut self) -> (bool, usize) {
        let (mut caught, mut heartbeat_at) = (0, 0.0);
        loop {
            let next = self
                .events
                .first_entry()
                .filter(|next| (*next.key() as f64) < self.scheduler.next_tick() * 1e6);
            let (time, event) = match next {
                Some(next) if next.get().len() == 1 => (*next.key() as f64 / 1e6, next.remove()[0]),
                Some(mut next) => (*next.key() as f64 / 1e6, next.get_mut().pop_front().unwrap()),
                None => (self.scheduler.next_tick(), Event::Tick),
            };
            self.now = self.now.max(time);
            assert!(self.now < 1000.0, "the job never ends");
            if self.now > heartbeat_at {
                heartbeat_at = self.now + 0.3;
                let alive: Vec<_> =
                    (0..self.workers.len()).filter(|&id| !self.workers[id].is_dead).collect();
                alive
                    .into_iter()
                    .for_each(|id| self.at(self.now, Event::Heard(WorkerId(id as u32))));
            }
            caught += usize::from(matches!(event, Event::Wrong(_)));
            let is_lie = matches!(event, Event::Result { lease, .. } if self.lies.contains(&lease));
            for action in self.scheduler.on_event(self.now, event) {
                self.perform(action, is_lie);
            }
            match self.scheduler.status() {
                Status::Done => return (true, caught),
                Status::Deserted => return (false, caught),
                _ => {}
            }
        }
    }

    fn samples_per_tile(&self, frame: u32) -> Vec<usize> {
        self.written[&frame].iter().map(|tile| tile.iter().flatten().count()).collect()
    }
}

/// Returns whether the job was finished, and whether a lie was undone in it.
fn fault_history(seed: u64) -> (bool, bool) {
    let mut rng = Rng::with_seed(seed);
    let mut rules = rules(rng.u32(1..12), rng.u32(1..48), rng.u32(4..16), rng.u32(1..20));
    rules.pass_seconds = rng.bool().then_some(0.1);
    let frames = rng.u32(1..6);
    let total = (rules.grid.area.pixel_count() * u64::from(rules.spp * frames)) as f64;
    let mut world = World::new(seed, rules, frames);
    let has_sound_worker = rng.bool();
    for index in 0..rng.u32(1..6) {
        let kinds = [Fault::Crash, Fault::Pause, Fault::Hang, Fault::GiveUp, Fault::Lie];
        let kinds = &kinds[..if has_sound_worker && index == 0 { 2 } else { 5 }];
        let faults = (0..rng.u32(..4)).map(|_| kinds[rng.usize(..kinds.len())]).collect();
        let speed = total * (0.2 + rng.f64() * 2.0);
        world.hire(speed, speed * (0.1 + rng.f64() * 5.0), rng.f64() * 0.5, faults);
    }
    let (is_finished, caught) = world.run();
    assert!(is_finished || !has_sound_worker);
    let all_caught = caught == world.workers.iter().filter(|worker| worker.is_lying).count();
    if is_finished {
        assert_eq!(world.written.len(), frames as usize);
        assert!(world.strips >= frames * world.rules.grid.strip_count());
        for givers in world.written.values().flatten().flatten() {
            assert_eq!(givers.len(), 1, "a sample was not accepted exactly once");
            assert!(!(givers[0] && all_caught), "the work of a liar who was caught was kept");
        }
    }
    (is_finished, is_finished && all_caught && caught > 0)
}

#[test]
fn every_sample_counts_once_or_the_job_fails_in_ten_thousand_fault_histories() {
    let run = |seed| {
        std::panic::catch_unwind(|| fault_history(seed)).unwrap_or_else(|_| panic!("seed {seed}"))
    };
    let outcomes: Vec<_> = (0..10_000).map(run).collect();
    let finished = outcomes.iter().filter(|outcome| outcome.0).count();
    assert!((7000..9900).contains(&finished), "{finished} jobs were finished");
    assert!(outcomes.iter().filter(|outcome| outcome.1).count() > 300);
}

#[test]
fn unequal_workers_finish_together() {
    let mut world = World::new(0, rules(256, 256, 16, 64), 1);
    for speed in [1e6, 1e6, 3e5, 1e5] {
        world.hire(speed, 1e6, 0.0, Vec::new());
    }
    assert!(world.run().0);
    let ideal = 256.0 * 256.0 * 64.0 / 2.4e6;
    assert!(world.now < 1.03 * ideal, "{} s for an ideal {ideal} s", world.now);
    assert_eq!(world.stragglers, 0);
}

#[test]
fn late_result_is_counted_once_and_not_waited_for() {
    let mut world = World::new(0, rules(64, 64, 16, 16), 1);
    world.hire(1e5, 1e5, 0.0, Vec::new());
    world.hire(10.0, 1e5, 0.0, Vec::new());
    assert!(world.run().0);
    assert!(world.stragglers > 0 && world.now < 1.0);
    assert_eq!(world.samples_per_tile(0), [16; 16]);
}

#[test]
fn time_limit_is_kept_and_used_with_even_frames() {
    for frames in [1, 5] {
        let mut world =
            World::new(0, Rules { deadline: Some(2.0), ..rules(64, 64, 16, 1000) }, frames);
        world.hire(4e5, 4e6, 0.0, Vec::new());
        world.hire(1e5, 4e6, 0.2, Vec::new());
        assert!(world.run().0);
        assert!((1.6..2.02).contains(&world.now), "ended at {}", world.now);
        for frame in 0..frames {
            let samples = world.samples_per_tile(frame);
            assert!(
                samples.iter().all(|&count| count == samples[0] && count > 100 / frames as usize),
                "{samples:?}"
            );
        }
    }
}

#[test]
fn only_a_large_last_frame_is_spooled_and_only_in_the_last_second() {
    for (side, is_spooled) in [(2048, true), (1024, false)] {
        let mut world = World::new(0, rules(side, side, 128, 1), 2);
        let speed = f64::from(side * side) / 3.0;
        world.hire(speed, speed, 0.0, Vec::new());
        assert!(world.run().0);
        assert_eq!(!world.spools.is_empty(), is_spooled);
        assert!(world.spools.iter().all(|&(frame, at)| frame == 1 && at > world.now - 1.2));
    }
}
