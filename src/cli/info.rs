//! `raytrace info`: what a scene holds, without rendering it.

use std::path::PathBuf;
use std::time::Instant;

use clap::{Args, ValueHint};
use glam::{DVec3, Vec3};
use indicatif::{HumanBytes, HumanCount};

use super::terminal::{print_lines, warn};
use crate::bvh::TreeInfo;
use crate::compile::SharedScene;
use crate::error::{Result, printable};
use crate::import::{self, Loaded, Preamble};
use crate::job::as_flags;
use crate::scene::framing::{FramingRequest, find_camera};
use crate::scene::{AlphaMode, Light, Material, Scene, Sky, Slot};
use crate::settings::ImageSettings;
use crate::spec::RenderSpec;

/// A longer list is cut off, unless `--all` is given.
const MOST_LISTED: usize = 12;

#[derive(Args)]
pub(crate) struct InfoFlags {
    /// Meshes or a scene file, as for a render
    #[arg(value_name = "SCENE", required = true, value_hint = ValueHint::FilePath)]
    scenes: Vec<PathBuf>,
    /// List every material, light, camera and file, however many there are
    #[arg(long)]
    all: bool,
}

/// A heading, a summary beside it, and a list under it.
type Section = (&'static str, String, Vec<String>);

pub(crate) fn run(flags: InfoFlags) -> Result<()> {
    let started = Instant::now();
    let preamble = import::preamble(&flags.scenes)?;
    let mut spec = RenderSpec::default();
    spec.fill_from_render_tables(&preamble.settings)?;
    spec.check()?;
    let Loaded { scene, warnings, files } = import::load(&flags.scenes)?;
    let seconds = started.elapsed().as_secs_f64();
    warnings.iter().for_each(warn);

    let files = Vec::from_iter(files.iter().map(|file| file.display().to_string()));
    let mut sections = vec![("files", format!("{}, read in {seconds:.2} s", files.len()), files)];
    sections.extend(geometry(&scene));
    sections.extend([materials(&scene), textures(&scene), lights(&scene)]);
    sections.push(cameras(&scene, &preamble));
    sections.extend(compiled(&SharedScene::new(scene)?));
    sections.push(("warnings", warnings.len().to_string(), Vec::new()));

    let mut text = String::new();
    for (heading, summary, mut items) in sections {
        if !flags.all && items.len() > MOST_LISTED {
            let more = items.split_off(MOST_LISTED - 1).len();
            items.push(format!("and {more} more (--all lists them)"));
        }
        text += &format!("{heading:<12}{summary}\n");
        for item in items {
            text += &format!("{:<14}{}\n", "", printable(item));
        }
    }
    print_lines(text)
}

/// As a flag takes it, to a thousandth of `scale` or better.
fn point(point: DVec3, scale: f64) -> String {
    let decimals = (3.0 - libm::log10(scale).floor()).clamp(0.0, 30.0) as usize;
    let short = |value: f64| format!("{value:.decimals$}").parse().unwrap_or(value) + 0.0;
    format!("{},{},{}", short(point.x), short(point.y), short(point.z))
}

fn color(color: Vec3) -> String {
    point(color.as_dvec3(), color.max_element().max(1e-9).into())
}

fn geometry(scene: &Scene) -> [Section; 3] {
    let count = |count: usize| HumanCount(count as u64).to_string();
    let objects = scene.meshes.iter().map(|mesh| mesh.object + 1).max().unwrap_or(0);
    let [low, high] = scene.bounds().map(|corner| scene.origin + corner.as_dvec3());
    let [low, high, size] = [low, high, high - low].map(|p| point(p, low.distance(high)));
    [
        ("triangles", count(scene.triangle_count()), Vec::new()),
        ("objects", count(objects as usize), Vec::new()),
        ("bounds", format!("{low} to {high} (size {size})"), Vec::new()),
    ]
}

fn compiled(scene: &SharedScene) -> [Section; 2] {
    let (compiled, TreeInfo { builder, seconds, bytes, .. }) = scene.with_best_tree();
    let (builder, threads) = (builder.name(), rayon::current_num_threads());
    let tree = format!(
        "{builder}, {}, built on {threads} CPU threads in {seconds:.2} s",
        HumanBytes(bytes)
    );
    let [on_gpu, on_host] =
        [0, scene.manifest()[0].bytes].map(|geometry| HumanBytes(compiled.byte_count() + geometry));
    let memory =
        format!("{on_gpu} on each GPU, besides the paths in flight; {on_host} on each host");
    [("tree", tree, Vec::new()), ("memory", memory, Vec::new())]
}

fn materials(scene: &Scene) -> Section {
    let describe = |material: &Material| {
        let name = if material.name.is_empty() { "(unnamed)" } else { &material.name };
        let kind = match material {
            _ if material.textures.contains_key(&Slot::Metallic) => "metallic-roughness",
            _ if material.metallic >= 0.5 => "metal",
            _ if material.transmission >= 0.5 => "glass",
            _ if material.specular > 0.0 || material.metallic > 0.0 => "glossy",
            _ => "matte",
        };
        let mut text = format!("{name}: {kind} {}", color(material.base_color));
        if material.emits() {
            text += &format!(", emits {}", color(material.emission));
        }
        if material.alpha_mode != AlphaMode::Opaque {
            text += ", alpha";
        }
        if !material.textures.is_empty() {
            text += &format!(", maps {:?}", Vec::from_iter(material.textures.keys()));
        }
        text
    };
    ("materials", scene.materials.len().to_string(), scene.materials.iter().map(describe).collect())
}

fn textures(scene: &Scene) -> Section {
    let mut summary = scene.images.len().to_string();
    if let Some(largest) = scene.images.iter().max_by_key(|image| image.as_bytes().len()) {
        let bytes = scene.images.iter().map(|image| image.as_bytes().len() as u64).sum();
        let (width, height) = (largest.width(), largest.height());
        summary += &format!(", {} of texels, the largest {width}x{height}", HumanBytes(bytes));
    }
    ("textures", summary, Vec::new())
}

fn lights(scene: &Scene) -> Section {
    let emitting = scene.meshes.iter().filter(|m| scene.materials[m.material as usize].emits());
    let emitting: usize = emitting.map(|mesh| mesh.triangles.len()).sum();
    let environment = match scene.environment.as_ref().map(|environment| &environment.sky) {
        Some(Sky::Constant(radiance)) => format!("environment {}", color(*radiance)),
        Some(Sky::Map(map)) => format!("a {}x{} environment", map.width(), map.height()),
        None if scene.has_lights() => "no environment".into(),
        None => "so the built-in studio lights it".into(),
    };
    let describe = |light: &Light| match *light {
        Light::Point { position, intensity } => {
            format!("point at {}: {}", point(position, 1.0), color(intensity))
        }
        Light::Spot { position, intensity, .. } => {
            format!("spot at {}: {}", point(position, 1.0), color(intensity))
        }
        Light::Sun { direction, irradiance, .. } => {
            format!("sun from {}: {}", point(-direction.as_dvec3(), 1.0), color(irradiance))
        }
    };
    let (emitting, others) = (HumanCount(emitting as u64), scene.lights.len());
    let summary = format!("{emitting} emissive triangles, {others} others, {environment}");
    ("lights", summary, scene.lights.iter().map(describe).collect())
}

fn cameras(scene: &Scene, preamble: &Preamble) -> Section {
    let [width, height] = ImageSettings::default().size.map(f64::from);
    let up = preamble.up.unwrap_or(DVec3::Y);
    let request = FramingRequest { aspect: width / height, up, fov_degrees: None, turning: false };
    let found = ("auto".to_owned(), find_camera(scene, request));
    let all = scene.cameras.iter().chain([&found]);
    let items = all.map(|(name, camera)| format!("{name}: {}", as_flags(camera, camera.up)));
    let mut summary = scene.cameras.len().to_string();
    if let Some(last) = preamble.key_frames.iter().map(|key| key.frame).max() {
        summary += &format!(", and key frames for a sequence of {} frames", last + 1);
    }
    ("cameras", summary, items.collect())
}
