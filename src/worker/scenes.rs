//! Loads a worker's scenes ahead of its device, with several loaders if one cannot keep up.

use std::collections::{BTreeMap, BTreeSet};

use crossbeam_channel::{Receiver, never};

use crate::job::{Recipe, Source};
use crate::loader::{LoadedScene, LoaderOptions, SceneLoader};
use crate::memory::FreeMemory;

/// Scenes that are loaded at once take no more than this together, nor more than this share of the
/// free memory, which the host's other ranks want too.
const MOST_BYTES: u64 = 1 << 30;
const MOST_OF_FREE_MEMORY: u64 = 32;
const CORES_PER_LOADER: usize = 2;

pub(super) struct SceneSupply {
    options: LoaderOptions,
    idle: Vec<SceneLoader>,
    /// By the scene's index, and with whether another has been loaded meanwhile.
    busy: BTreeMap<u32, (SceneLoader, bool)>,
    /// How many scenes of the last one's size there is room to load at once, and how many it takes
    /// to keep up.
    room: usize,
    wanted: usize,
    /// They have failed beside others, which may have taken the memory, and are tried again alone.
    retried: BTreeSet<u32>,
}

impl SceneSupply {
    pub fn new(options: LoaderOptions) -> Self {
        let (idle, busy, retried) = Default::default();
        Self { options, idle, busy, room: 0, wanted: 1, retried }
    }

    fn any_loader(&self) -> Option<&SceneLoader> {
        self.idle.iter().chain(self.busy.values().map(|(loader, _)| loader)).next()
    }

    pub fn loaded(&self) -> Receiver<LoadedScene> {
        self.any_loader().map_or(never(), |loader| loader.loaded.clone())
    }

    pub fn want_at_once(&mut self, loads: usize) {
        self.wanted = loads.min(rayon::current_num_threads() / CORES_PER_LOADER).max(1);
    }

    /// Has the scene loaded, unless it must wait. `earlier` leases hold their scenes or await them.
    /// Returns whether it is being loaded.
    pub fn request(
        &mut self,
        scene: u32,
        recipe: &Recipe,
        source: &Source,
        earlier: usize,
    ) -> bool {
        if self.busy.contains_key(&scene) {
            return true;
        }
        let is_retry = self.busy.keys().chain([&scene]).any(|it| self.retried.contains(it));
        let at_once = if is_retry { 1 } else { self.wanted.min(self.room).max(1) };
        // One is being rendered. If they are small, another is ready beside those being loaded.
        let most_earlier = at_once + usize::from(self.room > at_once);
        if self.busy.len() >= at_once || earlier > most_earlier {
            return false;
        }
        let loader = self.idle.pop().or_else(|| self.any_loader().map(SceneLoader::start_sibling));
        let loader = loader.unwrap_or_else(|| SceneLoader::start(self.options.clone()));
        loader.request(scene, recipe.clone(), source.clone());
        self.busy.values_mut().for_each(|(_, is_crowded)| *is_crowded = true);
        self.busy.insert(scene, (loader, !self.busy.is_empty()));
        true
    }

    /// Nothing if it is to be requested again.
    pub fn accept(&mut self, loaded: LoadedScene) -> Option<LoadedScene> {
        let (loader, is_crowded) = self.busy.remove(&loaded.scene).expect("it was requested");
        self.idle.push(loader);
        self.retried.remove(&loaded.scene);
        match &loaded.result {
            Ok(compiled) => {
                let bytes = MOST_BYTES.min(FreeMemory::now().bytes / MOST_OF_FREE_MEMORY);
                self.room = (bytes / compiled.scene.byte_count()) as usize;
            }
            Err(_) if is_crowded => {
                self.retried.insert(loaded.scene);
                return None;
            }
            Err(_) => {}
        }
        Some(loaded)
    }
}

#[cfg(test)]
mod tests {
    use std::fs::write;

    use super::*;
    use crate::job::{Destination, Plan, Series};
    use crate::spec::RenderSpec;

    struct Steps {
        supply: SceneSupply,
        series: Series,
        _folder: tempfile::TempDir,
    }

    impl Steps {
        /// Step 3 is broken. The first has been loaded, and three at once are wanted.
        fn new() -> Self {
            let folder = tempfile::tempdir().unwrap();
            for step in 0..6 {
                let text = format!("v 0 0 0\nv 1 0 0\nv 0 1 {step}\nf 1 2 3\n");
                write(folder.path().join(format!("{step}.obj")), text).unwrap();
            }
            let spec = RenderSpec::of(&format!("output={}/#.png", folder.path().display()));
            let plan = Plan::new(vec![folder.path().join("#.obj")], spec, Destination::Files);
            let series = plan.unwrap().load(&[]).unwrap().series.unwrap();
            write(folder.path().join("3.obj"), "f 1 2 3\n").unwrap();
            let options = LoaderOptions {
                executable: None,
                timeout_seconds: 300.0,
                builders: Default::default(),
            };
            let supply = SceneSupply { wanted: 3, ..SceneSupply::new(options) };
            let mut steps = Self { supply, series, _folder: folder };
            assert_eq!([steps.request(0, 0), steps.request(1, 1)], [true, false]);
            assert_eq!(steps.finish(), [(0, true)]);
            steps
        }

        fn request(&mut self, scene: u32, earlier: usize) -> bool {
            self.supply.request(scene, &self.series.recipe, &self.series.source(scene), earlier)
        }

        /// The scenes that are accepted, and whether each is sound.
        fn finish(&mut self) -> Vec<(u32, bool)> {
            let answers = Vec::from_iter(self.supply.loaded().iter().take(self.supply.busy.len()));
            let accepted = answers.into_iter().filter_map(|it| self.supply.accept(it));
            BTreeSet::from_iter(accepted.map(|it| (it.scene, it.result.is_ok())))
                .into_iter()
                .collect()
        }
    }

    #[test]
    fn scene_that_fails_beside_others_counts_as_failed_only_after_a_try_alone() {
        let mut steps = Steps::new();
        assert_eq!([1, 2, 3, 4].map(|it| steps.request(it, 0)), [true, true, true, false]);
        assert_eq!(steps.finish(), [(1, true), (2, true)]);
        assert_eq!([3, 4].map(|it| steps.request(it, 0)), [true, false]);
        assert_eq!(steps.finish(), [(3, false)]);
        assert_eq!([4, 5].map(|it| steps.request(it, 0)), [true, true]);
    }

    #[test]
    fn large_scenes_are_loaded_one_at_a_time_and_one_ahead() {
        let mut steps = Steps::new();
        steps.supply.room = 0;
        assert_eq!(
            [steps.request(1, 2), steps.request(1, 1), steps.request(2, 1)],
            [false, true, false]
        );
    }
}
