//! Dresses and lights a loaded scene as the flags ask.

use glam::{DVec3, Vec3};
use serde_json::json;

use super::flags::SetFlags;
use super::values::Env;
use crate::error::Result;
use crate::import::{self, Loaded};
use crate::scene::material_presets::override_materials;
use crate::scene::studio::studio;
use crate::scene::{Environment, Light, SUN_DIAMETER_DEGREES, Scene, Sky};

/// A white surface that faces such a sun is about as bright as a display's white.
const SUN_IRRADIANCE: f32 = 3.0;

impl SetFlags {
    /// All but the floor, which has to wait until the camera has been found.
    pub fn apply(&self, loaded: &mut Loaded, up: DVec3) -> Result<()> {
        let Loaded { scene, warnings, files } = loaded;
        override_materials(scene, self.material.as_ref(), self.color);
        scene.environment = self.environment(scene)?;
        if let Some(Env::File(path)) = &self.env {
            files.push(path.clone());
        }
        if let Some(environment) = &mut scene.environment {
            environment.up = up.normalize().as_vec3();
            environment.strength = self.env_strength.map_or(environment.strength, |s| s as f32);
            environment.rotation_degrees =
                self.env_rotation.map_or(environment.rotation_degrees, |degrees| degrees as f32);
        } else if self.env_strength.or(self.env_rotation).is_some() {
            warnings.push("there is no environment to turn or strengthen; add --env".into());
        }
        if self.sun.is_none() && (self.sun_strength.is_some() || self.sun_diameter.is_some()) {
            warnings.push("there is no sun to change; add --sun X,Y,Z".into());
        }
        scene.lights.extend(self.sun.map(|toward| Light::Sun {
            direction: -toward.normalize().as_vec3(),
            irradiance: self.sun_strength.map_or(Vec3::splat(SUN_IRRADIANCE), |color| color.0),
            diameter_degrees: self.sun_diameter.map_or(SUN_DIAMETER_DEGREES, |d| d as f32),
        }));
        Ok(())
    }

    fn environment(&self, scene: &mut Scene) -> Result<Option<Environment>> {
        let sky = match &self.env {
            None if scene.environment.is_some() || scene.has_lights() => {
                return Ok(scene.environment.take());
            }
            Some(Env::None) => return Ok(None),
            None | Some(Env::Studio) => studio(),
            Some(Env::Color(radiance)) => Sky::Constant(*radiance),
            Some(Env::File(path)) => import::environment(path)?,
        };
        Ok(Some(Environment::new(sky)))
    }

    /// Everything that these flags change, whatever the files are called. Checkpoints hold a hash
    /// of it, so it names only the flags that are given, and its wording must not change.
    pub fn describe(&self, up: DVec3) -> String {
        let Self {
            env,
            env_rotation,
            env_strength,
            sun,
            sun_strength,
            sun_diameter,
            floor,
            color,
            material,
        } = self;
        let env = env.as_ref().map(|env| match env {
            Env::None => json!("none"),
            Env::Studio => json!("studio"),
            Env::Color(color) => json!(color),
            Env::File(_) => json!("file"),
        });
        let flags = [
            ("up", json!(up)),
            ("env", json!(env)),
            ("env-rotation", json!(env_rotation)),
            ("env-strength", json!(env_strength)),
            ("sun", json!(sun)),
            ("sun-strength", json!(sun_strength.map(|color| color.0))),
            ("sun-diameter", json!(sun_diameter)),
            ("floor", json!(floor.filter(|&floor| floor))),
            ("color", json!(color)),
            ("material", json!(material.as_ref().map(|material| &material.name))),
        ];
        let given = flags.iter().filter(|(_, value)| !value.is_null());
        given.map(|(name, value)| format!("{name}={value} ")).collect()
    }
}
