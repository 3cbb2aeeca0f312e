//! Decides which tree a prototype has: a quick one at first, and the SAH builder's once a render is
//! long enough to repay it. No pixel depends on which it is.

use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::prototype::Prototype;
use super::segment::{Segment, SegmentRef};
use super::tree_segment;
use crate::bvh::{self, Builder, Bvh, TreeInfo, Triangles};
use crate::error::{Error, Result};
use crate::memory::FreeMemory;

/// Names the one builder to use, for benchmarks.
pub(crate) const BUILDER_VARIABLE: &str = "RAYTRACE_TREE";
/// The SAH builder takes so few triangles in less time than a device needs to start.
const FEW_TRIANGLES: u32 = 1 << 14;
/// About how many times longer the SAH builder takes than the quick one.
const SAH_SLOWDOWN: f64 = 3.0;
/// A thread with this gets a tenth of a core that another one wants.
const IDLE_NICENESS: i32 = 10;

#[derive(Clone)]
pub(crate) struct Tree {
    pub segment: Arc<Segment>,
    pub info: TreeInfo,
}

/// Which cores a build beside a render gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Cores {
    /// Those that a GPU leaves idle, at a low priority.
    Idle,
    /// Those that render, at the same priority.
    Shared,
}

impl Cores {
    /// How many times longer than the build a render must be to repay it.
    fn payback(self) -> f64 {
        match self {
            Self::Idle => 2.0,
            // The CPU traces the SAH builder's tree only about 7% faster.
            Self::Shared => 15.0,
        }
    }
}

/// The best tree that a prototype has so far.
pub(crate) struct Trees {
    geometry: SegmentRef,
    /// Nothing where another rank builds the trees.
    prototype: Option<Arc<Prototype>>,
    /// The only builder to use.
    chosen: Option<Builder>,
    state: Mutex<State>,
}

struct State {
    best: Tree,
    /// Time that this process's devices have spent tracing it.
    used_seconds: f64,
    sah_request: Option<Cores>,
}

pub(super) fn builder_from_environment() -> Result<Option<Builder>> {
    let Some(name) = std::env::var_os(BUILDER_VARIABLE).filter(|name| !name.is_empty()) else {
        return Ok(None);
    };
    let builder = [Builder::Quick, Builder::Sah].into_iter().find(|it| name == it.name());
    let fault = || format!("{BUILDER_VARIABLE} is {name:?}; it may be quick or sah");
    builder.map(Some).ok_or_else(|| Error::Input(fault()))
}

impl Trees {
    /// Builds the first tree, which is the last if a builder is `chosen`. `rank` is this process's.
    pub(super) fn build(prototype: Prototype, chosen: Option<Builder>, rank: u32) -> Result<Self> {
        let geometry = prototype.geometry();
        let (count, started) = (geometry.count(), Instant::now());
        let first = if count <= FEW_TRIANGLES { Builder::Sah } else { Builder::Quick };
        let first = chosen.unwrap_or(first);
        let what = format_args!("building the tree of {count} triangles");
        FreeMemory::now().check(first.peak_bytes(count), what).map_err(Error::Input)?;
        let built = match (first == Builder::Quick).then(|| bvh::build_quick(&geometry)).flatten() {
            Some(bvh) => (bvh, Builder::Quick),
            None => (bvh::build_sah(&geometry, &|| false).expect("nobody cancels"), Builder::Sah),
        };
        let tree = finish(&prototype, built, rank, started)?;
        let shared = Self::built_elsewhere(prototype.segment().reference(), tree);
        Ok(Self { prototype: Some(Arc::new(prototype)), chosen, ..shared })
    }

    /// Of a geometry segment from another rank.
    pub fn of_received(geometry: Arc<Segment>, chosen: Option<Builder>, rank: u32) -> Result<Self> {
        Self::build(Prototype::from_segment(geometry), chosen, rank)
    }

    /// With a tree from another rank. That rank is to be told of [`Self::sah_request`].
    pub fn built_elsewhere(geometry: SegmentRef, best: Tree) -> Self {
        let state = Mutex::new(State { best, used_seconds: 0.0, sah_request: None });
        Self { geometry, prototype: None, chosen: None, state }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics with the lock")
    }

    pub(super) fn chosen_builder(&self) -> Option<Builder> {
        self.chosen
    }

    pub(super) fn geometry(&self) -> SegmentRef {
        self.geometry
    }

    pub(super) fn geometry_segment(&self) -> Option<&Arc<Segment>> {
        self.prototype.as_deref().map(Prototype::segment)
    }

    pub fn best(&self) -> Tree {
        self.state().best.clone()
    }

    /// `tree` must be of the same geometry.
    pub fn replace(&self, tree: Tree) {
        // The old one may take long to free, so it outlives the lock.
        let _old = std::mem::replace(&mut self.state().best, tree);
    }

    pub fn add_use(&self, seconds: f64) {
        self.state().used_seconds += seconds;
    }

    /// Asks for the SAH builder's tree if tracing for `seconds` more would repay it. What has been
    /// traced for long, as in many short jobs, is taken to be traced for as long again.
    pub fn expect_use(self: &Arc<Self>, seconds: f64, cores: Cores) {
        let (used_seconds, quick_seconds) = {
            let state = self.state();
            (state.used_seconds, state.best.info.seconds)
        };
        if seconds.max(used_seconds) > cores.payback() * SAH_SLOWDOWN * quick_seconds {
            self.request_sah(cores);
        }
    }

    pub fn sah_request(&self) -> Option<Cores> {
        self.state().sah_request
    }

    /// Returns at once. The quick tree stays if the build lacks memory or threads.
    pub fn request_sah(self: &Arc<Self>, cores: Cores) {
        let mut state = self.state();
        if self.chosen.is_some() || state.best.info.builder == Builder::Sah {
            return;
        }
        if let (None, Some(prototype)) = (state.sah_request.replace(cores), self.prototype.clone())
        {
            let (trees, quick) = (Arc::downgrade(self), state.best.info);
            let improve = move || improve(&trees, &prototype, quick, cores);
            _ = std::thread::Builder::new().spawn(improve);
        }
    }
}

/// Gives up when `trees` are dropped.
fn improve(
    trees: &Weak<Trees>,
    prototype: &Prototype,
    quick: TreeInfo,
    cores: Cores,
) -> Option<()> {
    let (geometry, started) = (prototype.geometry(), Instant::now());
    // As much again is left for the frames and for other processes.
    let needed = 2 * (Builder::Sah.peak_bytes(geometry.count()) + quick.bytes);
    if needed > FreeMemory::now().unused_bytes() {
        return None;
    }
    if cores == Cores::Idle {
        // Linux applies it to this thread and to those that it starts.
        _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), IDLE_NICENESS);
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads());
    let tree = pool.build().ok()?.install(|| {
        let bvh = bvh::build_sah(&geometry, &|| trees.strong_count() == 0)?;
        finish(prototype, (bvh, Builder::Sah), quick.rank, started).ok()
    })?;
    trees.upgrade().map(|trees| trees.replace(tree))
}

fn finish(
    prototype: &Prototype,
    (bvh, builder): (Bvh, Builder),
    rank: u32,
    started: Instant,
) -> Result<Tree> {
    let segment = Arc::new(tree_segment::write(prototype, &bvh)?);
    let (seconds, bytes) = (started.elapsed().as_secs_f64(), segment.reference().bytes);
    Ok(Tree { segment, info: TreeInfo { builder, rank, seconds, bytes } })
}
