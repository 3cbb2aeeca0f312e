//! glTF 2.0, as JSON or GLB.

mod accessor;
mod document;
mod material;
mod nodes;
mod primitive;
mod textures;

use std::collections::HashMap;
use std::path::Path;

use glam::DAffine3;
use indexmap::IndexSet;
use rayon::prelude::*;

use super::log::Log;
use super::{geometry, limits};
use crate::scene::studio::studio;
use crate::scene::{Environment, Material, Mesh, Scene, Slot};
use document::{Document, parse};
use material::Description;
use nodes::{Copies, Node};
use primitive::{Pose, Surface};

/// A node with a mesh.
struct Drawn<'a> {
    node: &'a Node<'a>,
    mesh: usize,
    copies: Copies<'a>,
}

pub(super) fn read(path: &Path, bytes: &[u8], log: &mut Log) -> Result<Scene, String> {
    let document = Document::open(path, bytes, log)?;
    let nodes = nodes::walk(&document)?;
    let (drawn, surfaces) = survey(path, &document, &nodes, log)?;

    let used = drawn.iter().flat_map(|drawn| &surfaces[&drawn.mesh]);
    let used: IndexSet<_> = used.map(|surface| surface.json.material.map(|m| m.value())).collect();
    let describe = |material: &Option<usize>| match *material {
        Some(index) => {
            parse(&document.json["materials"][index]).map_err(|e| format!("material {index}: {e}"))
        }
        None => Ok(Description::default()),
    };
    let descriptions = used.iter().map(describe).collect::<Result<Vec<_>, _>>()?;

    let worlds: HashMap<_, _> = nodes.iter().map(|node| (node.index, node.world)).collect();
    let posed = drawn.par_iter().map(|Drawn { node, mesh, .. }| {
        let joints = node.json.skin.map(|skin| primitive::joints(&document, skin, &worlds));
        let weights = node.json.weights.as_ref().or(document.root.meshes[*mesh].weights.as_ref());
        let pose = Pose {
            morph_weights: weights.map_or(&[], |weights| weights),
            joints: &joints.transpose()?.unwrap_or_default(),
        };
        let read = |surface: &Surface| {
            let material =
                used.get_index_of(&surface.json.material.map(|m| m.value())).unwrap_or(0);
            let part = surface.read(descriptions[material].uv_set(), &pose);
            let part = part.map_err(|fault| format!("mesh {mesh}: {fault}"))?;
            Ok(Mesh { material: material as u32, ..part })
        };
        surfaces[mesh].iter().map(read).collect::<Result<Vec<_>, String>>()
    });
    let posed = posed.collect::<Vec<_>>().into_iter().collect::<Result<_, _>>()?;
    let mut scene = instantiate(&drawn, posed);
    geometry::drop_unusable(&mut scene, path, log)?;

    (scene.materials, scene.images) = textures::materials(path, &document, &descriptions, log);
    if let Some(unnamed) = used.get_index_of(&None) {
        scene.materials[unnamed] = bare_material(&scene.meshes, unnamed as u32);
    }
    add_cameras_and_lights(path, &document, &nodes, &mut scene, log);
    Ok(scene)
}

/// The surfaces of each mesh in use.
type Surfaces<'a> = HashMap<usize, Vec<Surface<'a>>>;

/// Finds what is drawn, and checks its size before any of it is read.
fn survey<'a>(
    path: &Path,
    document: &'a Document,
    nodes: &'a [Node],
    log: &mut Log,
) -> Result<(Vec<Drawn<'a>>, Surfaces<'a>), String> {
    let (mut drawn, mut surfaces) = (Vec::new(), Surfaces::new());
    let (mut triangles, mut instances, mut skipped) = (0u64, 0u64, false);
    for node in nodes {
        let Some(index) = node.json.mesh else { continue };
        let (primitives, mesh) = (&document.get(index, "mesh")?.primitives, index.value());
        if let std::collections::hash_map::Entry::Vacant(entry) = surfaces.entry(mesh) {
            let open =
                primitives.iter().filter_map(|json| Surface::open(document, json).transpose());
            let mut open =
                open.collect::<Result<Vec<_>, _>>().map_err(|e| format!("mesh {mesh}: {e}"))?;
            skipped |= open.len() < primitives.len();
            open.retain(|surface| surface.triangle_count() > 0);
            entry.insert(open);
        }
        let copies = node.copies(document)?;
        for surface in &surfaces[&mesh] {
            let added = (surface.triangle_count() as u64).saturating_mul(copies.count as u64);
            triangles = triangles.saturating_add(added);
            instances += copies.count as u64;
        }
        limits::check(triangles, limits::TRIANGLES, "triangles after instancing")?;
        limits::check(instances, limits::INSTANCES, "instances")?;
        if copies.count > 0 && !surfaces[&mesh].is_empty() {
            drawn.push(Drawn { node, mesh, copies });
        }
    }
    match (skipped, triangles) {
        (true, 0) => return Err(geometry::POINT_CLOUD.into()),
        (true, _) => log.warn(path, "left out points and lines (only surfaces are drawn)"),
        _ => {}
    }
    Ok((drawn, surfaces))
}

/// Puts each copy of the `posed` meshes of each node in its place, as an object of its own.
fn instantiate(drawn: &[Drawn], posed: Vec<Vec<Mesh>>) -> Scene {
    let mut instances = Vec::new();
    let mut object = 0;
    for (Drawn { node, copies, .. }, mut meshes) in drawn.iter().zip(posed) {
        for copy in 0..copies.count {
            // A skin has already put its mesh into the world.
            let world = if node.json.skin.is_some() { DAffine3::IDENTITY } else { node.world };
            let transform = world * copies.transform(copy);
            let meshes =
                if copy + 1 == copies.count { std::mem::take(&mut meshes) } else { meshes.clone() };
            instances.extend(meshes.into_iter().map(|mesh| (Mesh { object, ..mesh }, transform)));
            object += 1;
        }
    }
    const SAMPLES_A_MESH: usize = 16;
    let origin = geometry::choose_origin(instances.len() * SAMPLES_A_MESH, |sample| {
        let (Mesh { positions, .. }, transform) = &instances[sample / SAMPLES_A_MESH];
        let position = positions[sample % SAMPLES_A_MESH * positions.len() / SAMPLES_A_MESH];
        transform.transform_point3(position.as_dvec3())
    });
    let meshes = instances.into_par_iter().map(|(mut mesh, transform)| {
        geometry::transform(&mut mesh, DAffine3::from_translation(-origin) * transform);
        mesh
    });
    Scene { origin, meshes: meshes.collect(), ..Scene::default() }
}

/// A primitive without a material looks as it would in any other format, and not like the rough
/// white metal that glTF prescribes.
fn bare_material(meshes: &[Mesh], index: u32) -> Material {
    let mut material = Material::default();
    if meshes.iter().any(|mesh| mesh.material == index && !mesh.colors.is_empty()) {
        material.base_color = glam::Vec3::ONE;
    }
    material
}

fn add_cameras_and_lights(
    path: &Path,
    document: &Document,
    nodes: &[Node],
    scene: &mut Scene,
    log: &mut Log,
) {
    let mut middle = scene.origin;
    if nodes.iter().any(|node| node.json.camera.is_some()) {
        let [low, high] = scene.bounds();
        middle += low.midpoint(high).as_dvec3();
    }
    for node in nodes {
        let index = node.index;
        match node.camera(document, middle) {
            Ok(camera) => scene.cameras.extend(camera),
            Err(fault) => log.warn(path, format!("left out the camera of node {index}: {fault}")),
        }
        match node.light(document) {
            Ok(light) => scene.lights.extend(light),
            Err(fault) => log.warn(path, format!("left out the light of node {index}: {fault}")),
        }
    }
    // An emissive map draws a model's displays and indicator lamps. It is not meant to light it.
    let mut emitters = scene.materials.iter().filter(|material| material.emits()).peekable();
    if scene.lights.is_empty()
        && emitters.peek().is_some()
        && emitters.all(|material| material.textures.contains_key(&Slot::Emission))
    {
        scene.environment = Some(Environment::new(studio()));
    }
}
