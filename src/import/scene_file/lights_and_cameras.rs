//! A scene file's lights, environment and cameras.

use std::ops::Range;

use glam::{DVec3, Vec3};
use toml::Spanned;

use super::values::{Point, UnboundedColor};
use super::{SceneFile, schema};
use crate::import::context::Context;
use crate::import::images;
use crate::scene::sequence::KeyFrame;
use crate::scene::studio::studio;
use crate::scene::{
    Camera, DEFAULT_FOV_DEGREES, Environment, Falloff, Light, Material, Mesh, Projection,
    SUN_DIAMETER_DEGREES, Scene, Sky,
};

type NamedCameras = Vec<(String, Camera)>;

impl SceneFile<'_> {
    fn direction_to_target(
        &self,
        span: Range<usize>,
        position: Point,
        target: Point,
    ) -> Result<DVec3, String> {
        let direction = (target.0 - position.0).try_normalize();
        direction.ok_or_else(|| self.error_at(span, "`position` and `target` are the same point"))
    }

    pub(super) fn lights(&self) -> Result<Vec<Light>, String> {
        let tables = &self.tables.light;
        let mut lights = Vec::from_iter(tables.point.iter().map(|point| Light::Point {
            position: point.position.0,
            intensity: UnboundedColor::scaled(point.color, point.strength),
            range: None,
        }));
        for table in &tables.spot {
            let spot = table.get_ref();
            let outer_degrees = spot.outer_angle.map_or(45.0, |angle| angle.0);
            let inner_degrees = spot.inner_angle.map_or(0.8 * outer_degrees, |angle| angle.0);
            if inner_degrees > outer_degrees {
                return Err(
                    self.error_at(table.span(), "`inner_angle` is wider than `outer_angle`")
                );
            }
            lights.push(Light::Spot {
                position: spot.position.0,
                direction: self
                    .direction_to_target(table.span(), spot.position, spot.target)?
                    .as_vec3(),
                intensity: UnboundedColor::scaled(spot.color, spot.strength),
                range: None,
                inner_degrees,
                outer_degrees,
                falloff: Falloff::Squared,
            });
        }
        lights.extend(tables.sun.iter().map(|sun| Light::Sun {
            direction: sun.direction.0.normalize().as_vec3(),
            irradiance: UnboundedColor::scaled(sun.color, sun.strength),
            diameter_degrees: sun.diameter.map_or(SUN_DIAMETER_DEGREES, |angle| angle.0),
        }));
        Ok(lights)
    }

    /// One scene for each area light: an emissive rectangle whose first side is horizontal.
    pub(super) fn area_lights(&self) -> Result<Vec<Scene>, String> {
        let rectangle = |table: &Spanned<schema::AreaLight>| {
            let light = table.get_ref();
            let normal = self.direction_to_target(table.span(), light.position, light.target)?;
            let horizontal = |up: DVec3| up.cross(normal).try_normalize();
            let across = horizontal(self.up().unwrap_or(DVec3::Y))
                .or(horizontal(DVec3::Z))
                .unwrap_or(DVec3::X);
            let [x, y] = [across * light.size[0].0, normal.cross(across) * light.size[1].0];
            let mesh = Mesh {
                positions: [-x - y, x - y, x + y, y - x]
                    .map(|corner| (corner / 2.0).as_vec3())
                    .into(),
                triangles: vec![[0, 1, 2], [0, 2, 3]],
                ..Mesh::default()
            };
            let material = Material {
                name: "area light".into(),
                base_color: Vec3::ZERO,
                emission: UnboundedColor::scaled(light.color, light.strength),
                ..Material::default()
            };
            Ok(Scene {
                origin: light.position.0,
                meshes: vec![mesh],
                object_names: vec![material.name.clone()],
                materials: vec![material],
                ..Scene::default()
            })
        };
        self.tables.light.area.iter().map(rectangle).collect()
    }

    pub(super) fn environment(&self, context: &mut Context) -> Result<Option<Environment>, String> {
        let Some(table) = &self.tables.environment else { return Ok(None) };
        let keys = table.get_ref();
        let sky = match (&keys.file, keys.color) {
            (Some(_), Some(_)) => {
                return Err(self.error_at(table.span(), "give `file` or `color`, not both"));
            }
            (Some(name), None) => {
                let file = self.find(name, context)?;
                context.read(&file);
                images::environment(&file, &mut context.warnings)
                    .map_err(|fault| self.error_at(name.span(), fault))?
            }
            (None, Some(color)) => Sky::Constant(color.0),
            (None, None) => studio(),
        };
        Ok(Some(Environment {
            sky,
            strength: keys.strength.map_or(1.0, |strength| strength.0 as f32),
            rotation_degrees: keys.rotation.map_or(0.0, |rotation| rotation.0 as f32),
            up: self.up().map_or(Vec3::Y, |up| up.normalize().as_vec3()),
            orientation: None,
        }))
    }

    /// Named cameras and the first key frame inherit missing keys from `[camera]`. Each later key
    /// frame inherits from the one before.
    pub fn cameras(&self) -> Result<(NamedCameras, Vec<KeyFrame>), String> {
        let still = |table: &Spanned<schema::Camera>, base| match table.get_ref().frame {
            Some(_) => Err(self.error_at(table.span(), "`frame` belongs in a [[key_frame]]")),
            None => self.camera(table, base),
        };
        let main = self.tables.camera.as_ref().map(|table| still(table, None)).transpose()?;
        let mut cameras = Vec::from_iter(main.map(|camera| ("main".to_owned(), camera)));
        for (name, table) in &self.tables.cameras {
            cameras.push((name.clone(), still(table, main)?));
        }
        let mut keys = Vec::<KeyFrame>::new();
        for table in &self.tables.key_frame {
            let frame = table.get_ref().frame;
            let frame =
                frame.ok_or_else(|| self.error_at(table.span(), "the key \"frame\" is missing"))?;
            let camera = self.camera(table, keys.last().map(|key| key.camera).or(main))?;
            keys.push(KeyFrame { frame: frame.0, camera });
        }
        Ok((cameras, keys))
    }

    fn camera(
        &self,
        table: &Spanned<schema::Camera>,
        base: Option<Camera>,
    ) -> Result<Camera, String> {
        use schema::Projection as Kind;
        let keys = table.get_ref();
        let fault = |fault| self.error_at(table.span(), fault);
        let eye = keys.eye.map(|eye| eye.0).or(base.map(|base| base.eye));
        let eye = eye.ok_or_else(|| fault("the key \"eye\" is missing"))?;
        let up = self.up().unwrap_or(DVec3::Y);
        let base = base.unwrap_or(Camera::perspective(eye, DVec3::ZERO, up, DEFAULT_FOV_DEGREES));
        let projection = match (keys.projection, keys.fov, keys.height) {
            (None, None, None) => base.projection,
            (None | Some(Kind::Perspective), fov, None) => Projection::Perspective {
                fov_degrees: fov.map_or(DEFAULT_FOV_DEGREES, |fov| fov.0),
            },
            (None | Some(Kind::Orthographic), None, Some(height)) => {
                Projection::Orthographic { height: height.0 }
            }
            (Some(Kind::Equirectangular), None, None) => Projection::Equirectangular,
            _ => {
                return Err(fault(
                    "a perspective camera takes `fov`, and an orthographic one needs `height`",
                ));
            }
        };
        let camera = Camera {
            eye,
            target: keys.target.map_or(base.target, |target| target.0),
            up: keys.up.map_or(base.up, |up| up.0),
            projection,
            aperture_radius: keys.aperture.map_or(base.aperture_radius, |radius| radius.0),
            focus_distance: keys.focus_distance.map(|distance| distance.0).or(base.focus_distance),
            shift: keys.shift.map_or(base.shift, |shift| shift.map(|number| number.0)),
            is_mirrored: keys.mirrored.unwrap_or(base.is_mirrored),
            ..base
        };
        if (camera.target - eye).cross(camera.up).try_normalize().is_none() {
            return Err(fault("the camera is on its target or looks along `up`"));
        }
        Ok(camera)
    }
}
