//! What a library's caller asks of a picture.

use std::collections::BTreeMap;
use std::ffi::OsString;

/// How to frame, light and sample a scene.
///
/// What is not set comes from the scene file's `[render]` table, or else has the command's default.
/// [`Scene::load`](crate::Scene::load) checks the values.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct Settings {
    pub(super) flags: BTreeMap<String, OsString>,
}

impl Settings {
    /// With nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// The frame's size in pixels.
    pub fn size(self, width: u32, height: u32) -> Self {
        self.flag("size", format!("{width}x{height}"))
    }

    /// Samples per pixel.
    pub fn spp(self, spp: u32) -> Self {
        self.flag("spp", spp.to_string())
    }

    /// Chooses the noise. The same seed gives the same bits.
    pub fn seed(self, seed: u64) -> Self {
        self.flag("seed", seed.to_string())
    }

    /// Scattering events on a path: 0 shows emitters only, 1 is direct light.
    pub fn max_bounces(self, count: u32) -> Self {
        self.flag("max-bounces", count.to_string())
    }

    /// Places the camera, in the files' coordinates.
    pub fn look_at(self, eye: [f64; 3], target: [f64; 3]) -> Self {
        let list = |[x, y, z]: [f64; 3]| format!("{x},{y},{z}");
        self.flag("eye", list(eye)).flag("target", list(target))
    }

    /// Sets any flag of the command that shapes the picture, by its long name without the dashes:
    /// `flag("env", "sky.hdr")`, `flag("floor", "true")`. A later value replaces an earlier one.
    pub fn flag(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.flags.insert(name.replace('_', "-"), value.into());
        self
    }
}
