//! Loads the scenes of a series or a batch beside a render, one after another. Files are read in a
//! child process, so one that crashes or hangs its reader costs only its own frames.

mod serve;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, select, unbounded};
use serde::{Deserialize, Serialize};

use crate::child::{Attachment, Child, Ending};
use crate::clock::AwakeClock;
use crate::compile::{Builders, SceneSegments, Segment, SegmentRef, SharedScene, Trees};
use crate::error::{Error, Result, catch_panic};
use crate::file_stamp::FileStamp;
use crate::job::{CompiledShot, Recipe, Shot, Source};
use crate::protocol::{Message, SceneSummary};
pub(crate) use serve::serve_parent;

/// The argument that makes `raytrace` a loader process.
pub(crate) const LOADER_ARGUMENT: &str = "--serve-loader";
pub(crate) const LOAD_SECONDS: f64 = 300.0;
/// The clock must be read this often to tell a wait from a suspension.
const LONGEST_WAIT: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(crate) struct LoaderOptions {
    /// `raytrace`. Without it, files are read on a thread, which cannot be killed.
    pub executable: Option<PathBuf>,
    /// For reading one scene.
    pub timeout_seconds: f64,
    pub builders: Builders,
}

pub(crate) struct LoadedScene {
    /// Its index in its job.
    pub scene: u32,
    /// An [`Error::Input`] is the fault of the scene's files, and any other the machine's.
    pub result: Result<CompiledShot>,
    pub summary: SceneSummary,
    pub seconds: f64,
}

/// Its thread and its process end soon after it is dropped.
pub(crate) struct SceneLoader {
    requests: Sender<(u32, Recipe, Source)>,
    pub loaded: Receiver<LoadedScene>,
    shared: Shared,
    /// Nothing is sent. It closes with the loader.
    _open: Sender<()>,
}

/// What loaders that work side by side have in common.
#[derive(Clone)]
struct Shared {
    options: LoaderOptions,
    answers: Sender<LoadedScene>,
    /// Those of the last scene. In a rigid animation they serve the next too.
    trees: Arc<Mutex<Option<Arc<Trees>>>>,
}

#[derive(Serialize, Deserialize)]
enum Request {
    Load {
        recipe: Box<Recipe>,
        source: Box<Source>,
        threads: usize,
    },
    /// The last scene's segments have been opened.
    Release,
}

#[derive(Serialize, Deserialize)]
enum Reply {
    Segment(SegmentRef, Attachment),
    /// It follows the scene's segments.
    Loaded(Box<Result<(Shot, SceneSummary)>>),
}

impl Message for Request {
    fn payload(&mut self) -> Option<&mut Vec<u64>> {
        None
    }
}

impl Message for Reply {
    fn payload(&mut self) -> Option<&mut Vec<u64>> {
        if let Self::Segment(_, bytes) = self { Some(&mut bytes.words) } else { None }
    }
}

impl SceneLoader {
    pub fn start(options: LoaderOptions) -> Self {
        let (answers, loaded) = unbounded();
        Self::sharing(Shared { options, answers, trees: Arc::default() }, loaded)
    }

    /// Another one, which answers in the same `loaded`.
    pub fn start_sibling(&self) -> Self {
        Self::sharing(self.shared.clone(), self.loaded.clone())
    }

    fn sharing(shared: Shared, loaded: Receiver<LoadedScene>) -> Self {
        let ((requests, queue), (open, closed)) = (unbounded(), unbounded());
        let answers = shared.answers.clone();
        let mut thread = LoaderThread { shared: shared.clone(), process: None, closed };
        std::thread::spawn(move || {
            let mut queue = queue.iter();
            queue.try_for_each(|(scene, recipe, source)| {
                answers.send(thread.load(scene, recipe, source)).ok()
            })
        });
        Self { requests, loaded, shared, _open: open }
    }

    /// Answered in `loaded`, in order.
    pub fn request(&self, scene: u32, recipe: Recipe, source: Source) {
        _ = self.requests.send((scene, recipe, source));
    }
}

struct LoaderThread {
    shared: Shared,
    /// Nothing before the first scene, and after one that has cost its life.
    process: Option<Child<Request, Reply>>,
    closed: Receiver<()>,
}

impl LoaderThread {
    fn load(&mut self, scene: u32, recipe: Recipe, source: Source) -> LoadedScene {
        let (started, files) = (Instant::now(), source.files.clone());
        let inputs = files.iter().map(|file| FileStamp::of(file)).collect();
        let mut summary = SceneSummary { inputs, ..Default::default() };
        let result = catch_panic(|| {
            let (segments, shot, read) = self.read(recipe, source)?;
            summary = read;
            let Shared { options, trees, .. } = &self.shared;
            let latest = || trees.lock().expect("nothing panics with the lock");
            // Others are let go before the new ones are built.
            drop(latest().take_if(|trees| !segments.has_geometry_of(trees)));
            let earlier = latest().clone();
            let scene = SharedScene::with_first_tree(segments, &options.builders, earlier)?;
            *latest() = Some(scene.trees().clone());
            Ok(CompiledShot::new(scene, shot))
        });
        LoadedScene { scene, result, summary, seconds: started.elapsed().as_secs_f64() }
    }

    fn read(
        &mut self,
        recipe: Recipe,
        source: Source,
    ) -> Result<(SceneSegments, Shot, SceneSummary)> {
        // One that has died since the last scene says nothing about this one.
        let mut process = match self.process.take().filter(|process| process.replies.is_empty()) {
            Some(process) => process,
            None => {
                Child::spawn(self.shared.options.executable.as_deref(), LOADER_ARGUMENT, |socket| {
                    serve::serve(socket, || ())
                })
                .map_err(|error| Error::Failed(format!("a loader cannot be started: {error}")))?
            }
        };
        let names = Vec::from_iter(source.files.iter().map(|file| file.display().to_string()));
        let blame = |fault: String| Error::in_file(names.join(", ").as_ref(), fault);
        let threads = rayon::current_num_threads();
        process.send(Request::Load { recipe: recipe.into(), source: source.into(), threads });
        let (mut clock, mut segments) = (AwakeClock::start(), Vec::new());
        let limit = self.shared.options.timeout_seconds;
        while clock.now() < limit {
            let reply = select! {
                recv(process.replies) -> reply => reply.expect("the last reply is an error"),
                recv(self.closed) -> _ => return Err(Error::Cancelled),
                default(LONGEST_WAIT) => continue,
            };
            match reply {
                Ok(Reply::Segment(segment, bytes)) => {
                    segments.push(Arc::new(Segment::received(segment, bytes.open()?)?))
                }
                Ok(Reply::Loaded(loaded)) => {
                    process.send(Request::Release);
                    self.process = Some(process);
                    let (shot, summary) = (*loaded)?;
                    return Ok((SceneSegments::received(segments)?, shot, summary));
                }
                Err(_) => {
                    let ending = process.ending();
                    let message = ending.describe("its loader");
                    let is_our_fault = matches!(ending, Ending::OtherBuild);
                    return Err(if is_our_fault { Error::Failed(message) } else { blame(message) });
                }
            }
        }
        Err(blame(format!("it was not read within {limit} s (--load-timeout)")))
    }
}
