//! Decides whether a scene gets kernels that are compiled for its features, or the general ones. Those
//! serve any scene more slowly, but the GPU stands still for seconds while kernels are compiled.

use std::collections::BTreeMap;

use crate::layout::{FEATURE_GENERAL, SHADING_FEATURES};

/// A process compiles kernels for no more sets of features than this, beside the general ones.
const MOST_COMPILED: u32 = 8;
/// Rendering for this long with the general kernels loses about what compiling takes.
const PAYBACK_SECONDS: f64 = 10.0;

#[derive(Default)]
pub(super) struct Variants {
    compiled: u32,
    /// The last scene's features, and when it came.
    last: Option<(u64, f64)>,
    /// How long the scenes with each set of features have lasted.
    seconds: BTreeMap<u64, f64>,
}

impl Variants {
    /// The features of the kernels for a scene that comes `now`. Kernels that `are_ready` need no compiling.
    pub fn choose(&mut self, features: u64, now: f64, are_ready: impl Fn(u64) -> bool) -> u64 {
        // A scene is taken to last as long as the one before, and as long as those like it have.
        let expected = match self.last.replace((features, now)) {
            Some((last, came_at)) => {
                *self.seconds.entry(last).or_default() += now - came_at;
                (now - came_at).max(self.seconds.get(&features).copied().unwrap_or(0.0))
            }
            None => f64::INFINITY,
        };
        let general = features | FEATURE_GENERAL | SHADING_FEATURES;
        if are_ready(features) {
            return features;
        } else if self.compiled == MOST_COMPILED || expected < PAYBACK_SECONDS && are_ready(general)
        {
            return general;
        }
        self.compiled += 1;
        features
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const GENERAL: u64 = FEATURE_GENERAL | SHADING_FEATURES;

    /// What is compiled for scenes with these features and lifetimes.
    fn compiled(cached: &[u64], scenes: impl IntoIterator<Item = (u64, f64)>) -> Vec<u64> {
        let (mut variants, mut ready) = (Variants::default(), BTreeSet::from_iter(cached.to_vec()));
        let (mut now, mut compiled) = (0.0, Vec::new());
        for (features, seconds) in scenes {
            let chosen = variants.choose(features, now, |it| ready.contains(&it));
            compiled.extend(ready.insert(chosen).then_some(chosen));
            now += seconds;
        }
        compiled
    }

    #[test]
    fn brief_scenes_wait_for_the_compiler_only_until_there_are_general_kernels() {
        let scenes = (1..100).map(|features| (features, 0.1));
        assert_eq!(compiled(&[], scenes.clone()), [1, 2, 3, 4, 5, 6, 7, 8, GENERAL]);
        assert_eq!(compiled(&[GENERAL], scenes), [1]);
    }

    #[test]
    fn long_scenes_and_features_that_keep_coming_get_their_own_kernels() {
        assert_eq!(compiled(&[GENERAL], [(1, 60.0), (2, 1.0), (3, 1.0)]), [1, 2]);
        let series = |steps| [(1, 1.0)].into_iter().chain(vec![(2, 1.0); steps]);
        assert_eq!(compiled(&[GENERAL], series(5)), [1]);
        assert_eq!(compiled(&[GENERAL], series(15)), [1, 2]);
    }
}
