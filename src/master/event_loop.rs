//! The master's loop: it waits for workers, the sink and the clock, and does the driver's I/O.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::Scope;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, never, select_biased, unbounded};

use super::commits::Commits;
use super::{Driver, Notice, Options, Outcome, Outline, Output};
use crate::checkpoint::Checkpoint;
use crate::compile::SharedScene;
use crate::error::{Error, Result, catch_panic};
use crate::job::Job;
use crate::loader::{LoadedScene, LoaderOptions, SceneLoader};
use crate::protocol::{FrameLease, JobId, MasterMessage, SceneIndex, WorkerId, WorkerMessage};
use crate::schedule::Status;
use crate::sink::{FrameSink, SinkEvent};
use crate::transport::{Endpoint, Envelope};
use crate::{host, memory};

/// What a job has of the session around it.
pub(crate) struct Context<'a> {
    pub id: JobId,
    pub endpoint: &'a Endpoint,
    /// What the workers said in earlier jobs that this one must know too.
    pub replay: Vec<(WorkerId, WorkerMessage)>,
    /// Sees every message that arrives. It returns what `replay` has left out of its sender.
    pub observe: &'a mut dyn FnMut(WorkerId, &WorkerMessage) -> Vec<WorkerMessage>,
    /// Called as soon as the job needs no worker any more, and again at its end.
    pub release_workers: &'a dyn Fn(),
    pub notify: &'a mut dyn FnMut(Notice),
    /// All times count from here.
    pub started: Instant,
    /// Set to end the job with [`Error::Stopped`].
    pub stop: &'a AtomicBool,
    /// A message ends the job with [`Error::Cancelled`], without the wait for a tick.
    pub cancel: Receiver<()>,
    pub checkpoint_path: Option<&'a Path>,
    pub loader: LoaderOptions,
    /// As in [`FrameLease`].
    pub markers: &'a [PathBuf],
}

/// Renders the job, carrying on from `checkpoint`.
pub(crate) fn run(
    job: &Job,
    options: Options,
    checkpoint: Checkpoint,
    sink: &mut dyn FrameSink,
    context: Context,
) -> Outcome {
    // Sums that grow in passes, or from a checkpoint, do not stay in their messages.
    if let Options {
        ranks: Some(ranks),
        preview_seconds: None,
        deadline: None,
        whole_frames: None,
        ..
    } = &options
        && checkpoint.partial.is_empty()
    {
        let (remote, all) = (u64::from(ranks.workers.end - 1), ranks.workers.len() as u64);
        context.endpoint.prefault(job.settings().frame_bytes() * remote / all);
    }
    // The loop would otherwise stand still until the film scales have caught up with a checkpoint.
    let finished = job
        .one_scene()
        .and_then(|it| it.shot.frames.iter().take(checkpoint.finished.len()).next_back());
    finished.inspect(|frame| _ = frame.film_scale.get());
    let now = context.started.elapsed().as_secs_f64();
    let driver = Driver::new(now, context.id, Outline::of(job), options, checkpoint, sink);
    let scenes = BTreeMap::from_iter(job.one_scene().map(|it| (SceneIndex(0), it.scene.clone())));
    let loader = scenes.is_empty().then(|| SceneLoader::start(context.loader.clone()));
    let commits = Commits::new(job, context.markers.into());
    let mut master = EventLoop {
        job,
        driver,
        context,
        scenes,
        loader,
        commits,
        busy_seconds: 0.0,
        early_save_seconds: 0.0,
        load_seconds: 0.0,
    };
    // The scope waits for a save under way, which must not land on top of the last.
    let result = std::thread::scope(|scope| {
        let result = master.render(scope);
        (master.context.release_workers)();
        master.commits.close();
        result
    });
    master.finish(result)
}

struct EventLoop<'a, 'context, S: ?Sized> {
    job: &'a Job,
    driver: Driver<'a, S>,
    context: Context<'context>,
    /// Those that workers may be sent.
    scenes: BTreeMap<SceneIndex, Arc<SharedScene>>,
    /// Nothing for a job of one scene.
    loader: Option<SceneLoader>,
    commits: Commits<'a>,
    busy_seconds: f64,
    early_save_seconds: f64,
    load_seconds: f64,
}

impl<'context, S: FrameSink + ?Sized> EventLoop<'_, 'context, S> {
    fn seconds_at(&self, instant: Instant) -> f64 {
        (instant - self.context.started).as_secs_f64()
    }

    fn now(&self) -> f64 {
        self.seconds_at(Instant::now())
    }

    fn render<'scope>(&mut self, scope: &'scope Scope<'scope, '_>) -> Result<()>
    where
        'context: 'scope,
    {
        for (worker, message) in std::mem::take(&mut self.context.replay) {
            self.driver.on_message(self.now(), worker, self.now(), message);
        }
        let (sink_events, (saved, saves)) = (self.driver.sink.events(), unbounded());
        let (mut inbox, mut woken_at) = (self.context.endpoint.master_inbox().clone(), self.now());
        let loaded = self.loader.as_ref().map_or(never(), |loader| loader.loaded.clone());
        let (committed, cancel) = (self.commits.answers(), self.context.cancel.clone());
        loop {
            if self.now() >= self.driver.next_tick() {
                self.driver.on_tick(self.now());
            }
            self.carry_out(scope, &saved);
            self.busy_seconds += self.now() - woken_at;
            match self.driver.status() {
                Status::Done => return Ok(()),
                Status::NoWorkers => return Err(self.driver.no_workers_error()),
                Status::Writing => {
                    // A later message could reopen a frame that no worker is left to render.
                    inbox = never();
                    (self.context.release_workers)();
                }
                Status::Rendering if self.context.stop.load(Ordering::Relaxed) => {
                    return Err(Error::Stopped("stopped".into()));
                }
                Status::Rendering => {}
            }
            let timeout = Duration::from_secs_f64((self.driver.next_tick() - self.now()).max(0.0));
            select_biased! {
                recv(sink_events) -> event => {
                    woken_at = self.now();
                    self.on_sink_event(event.expect("the sink is open"))?;
                }
                recv(cancel) -> _ => return Err(Error::Cancelled),
                recv(saves) -> result => {
                    woken_at = self.now();
                    self.driver.on_saved(woken_at, result.expect("this loop has a sender"));
                }
                recv(committed) -> answer => {
                    woken_at = self.now();
                    let (lease, result) = answer.expect("the commits have a sender");
                    self.driver.on_committed(woken_at, lease, result);
                }
                recv(loaded) -> scene => {
                    woken_at = self.now();
                    self.on_loaded(scene.expect("the loader answers every request"));
                }
                recv(inbox) -> envelope => {
                    woken_at = self.now();
                    self.on_envelope(envelope.expect("the endpoint has a sender"));
                }
                default(timeout) => woken_at = self.now(),
            }
        }
    }

    fn on_envelope(&mut self, Envelope { from, arrived_at, message }: Envelope) {
        for earlier in (self.context.observe)(from, &message) {
            self.driver.on_message(self.now(), from, self.now(), earlier);
        }
        if matches!(message, WorkerMessage::Interrupted) {
            return self.context.stop.store(true, Ordering::Relaxed);
        }
        self.driver.on_message(self.now(), from, self.seconds_at(arrived_at), message);
    }

    fn on_loaded(&mut self, LoadedScene { scene, result, summary, seconds }: LoadedScene) {
        self.load_seconds += seconds;
        let shot = result.map(|compiled| {
            self.scenes.insert(SceneIndex(scene), compiled.scene);
            compiled.shot
        });
        self.driver.on_fetched(self.now(), SceneIndex(scene), shot, summary);
    }

    fn on_sink_event(&mut self, event: SinkEvent) -> Result<()> {
        match event {
            SinkEvent::Written(frame, written) => {
                self.driver.on_written(self.now(), frame, written?)
            }
            SinkEvent::Previewed(result) => self.driver.on_previewed(self.now(), result),
            SinkEvent::WrittenEarly { seconds } => self.early_save_seconds += seconds,
        }
        Ok(())
    }

    fn carry_out<'scope>(&mut self, scope: &'scope Scope<'scope, '_>, saved: &Sender<Result<()>>)
    where
        'context: 'scope,
    {
        for output in self.driver.take_outputs() {
            match output {
                Output::Send(worker, message) => {
                    let message = message.map_scene(|index, ()| self.scenes[&index].clone());
                    self.context.endpoint.send_to_worker(worker, message);
                }
                Output::LendFrames { worker, lease, frames, seconds_left } => {
                    let Context { id, checkpoint_path, endpoint, .. } = self.context;
                    let lease = self.commits.lend((id, lease), frames);
                    let lease = FrameLease {
                        seconds_left,
                        hashes_files: checkpoint_path.is_some(),
                        ..lease
                    };
                    endpoint.send_to_worker(worker, MasterMessage::Frames(lease.into()));
                }
                Output::Commit(lease, order) => self.commits.submit(lease, order, scope),
                Output::Fetch(SceneIndex(scene)) => {
                    let (Job::Series(series), Some(loader)) = (self.job, &self.loader) else {
                        unreachable!("the one scene is loaded already")
                    };
                    loader.request(scene, series.recipe.clone(), series.source(scene));
                }
                Output::Release(scene) => _ = self.scenes.remove(&scene),
                Output::Save(checkpoint) => {
                    let path = self.context.checkpoint_path.expect("saves were asked for");
                    let saved = saved.clone();
                    scope.spawn(move || _ = saved.send(catch_panic(|| checkpoint.save(path))));
                }
                Output::Notify(notice) => (self.context.notify)(notice),
            }
        }
    }

    fn finish(self, mut result: Result<()>) -> Outcome {
        // Frames that are being written stay open in the checkpoint.
        self.driver.sink.flush();
        if let Some(path) = self.context.checkpoint_path {
            match (self.driver.checkpoint().save(path), &mut result) {
                (Ok(()), Err(Error::Stopped(message))) => {
                    *message =
                        format!("stopped; the same command carries on from {}", path.display())
                }
                (Ok(()), _) => {}
                (Err(error), Err(Error::Stopped(_))) => result = Err(error),
                (Err(error), _) => (self.context.notify)(Notice::Warning(error.to_string())),
            }
        }
        if result.is_ok() {
            (self.context.notify)(Notice::Progress(self.driver.progress()));
        }
        let now = self.now();
        let mut outcome = self.driver.finish(now, result);
        let master = &mut outcome.report.master;
        [master.receive_seconds, master.check_seconds] = self.context.endpoint.take_work_seconds();
        (master.busy_seconds, master.load_seconds) = (self.busy_seconds, self.load_seconds);
        master.save_seconds += self.early_save_seconds;
        master.cores = host::allowed_cores().len() as u32;
        master.peak_memory_bytes = memory::peak_bytes();
        outcome
    }
}
