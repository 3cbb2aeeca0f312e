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

use super::context::Context;
use super::{geometry, limits};
use crate::scene::studio::studio;
use crate::scene::{Environment, Material, Mesh, Scene, Slot};
use document::{Document, parse};
use material::GltfMaterial;
use nodes::{Instances, Node};
use primitive::{Pose, TrianglePrimitive};

/// A node with a mesh.
struct MeshNode<'a> {
    node: &'a Node<'a>,
    mesh: usize,
    instances: Instances<'a>,
}

pub(super) fn read(path: &Path, bytes: &[u8], context: &mut Context) -> Result<Scene, String> {
    let document = Document::open(path, bytes, context)?;
    let nodes = nodes::walk(&document)?;
    let (mesh_nodes, primitives) = collect_mesh_nodes(path, &document, &nodes, context)?;

    let used = mesh_nodes.iter().flat_map(|node| &primitives[&node.mesh]);
    let used: IndexSet<_> =
        used.map(|primitive| primitive.json.material.map(|m| m.value())).collect();
    let parse_material = |material: &Option<usize>| match *material {
        Some(index) => {
            parse(&document.json["materials"][index]).map_err(|e| format!("material {index}: {e}"))
        }
        None => Ok(GltfMaterial::default()),
    };
    let gltf_materials = used.iter().map(parse_material).collect::<Result<Vec<_>, _>>()?;

    let world_transforms: HashMap<_, _> =
        nodes.iter().map(|node| (node.index, node.world)).collect();
    let posed = mesh_nodes.par_iter().map(|MeshNode { node, mesh, .. }| {
        let joints =
            node.json.skin.map(|skin| primitive::joints(&document, skin, &world_transforms));
        let weights = node.json.weights.as_ref().or(document.root.meshes[*mesh].weights.as_ref());
        let pose = Pose {
            morph_weights: weights.map_or(&[], |weights| weights),
            joints: &joints.transpose()?.unwrap_or_default(),
        };
        let read = |primitive: &TrianglePrimitive| {
            let material =
                used.get_index_of(&primitive.json.material.map(|m| m.value())).unwrap_or(0);
            let part = primitive.read(gltf_materials[material].uv_set(), &pose);
            let part = part.map_err(|fault| format!("mesh {mesh}: {fault}"))?;
            Ok(Mesh { material: material as u32, ..part })
        };
        primitives[mesh].iter().map(read).collect::<Result<Vec<_>, String>>()
    });
    let posed = posed.collect::<Vec<_>>().into_iter().collect::<Result<_, _>>()?;
    let mut scene = instantiate(&mesh_nodes, posed);
    geometry::drop_unusable(&mut scene, path, context)?;

    (scene.materials, scene.images) =
        textures::materials(path, &document, &gltf_materials, context);
    if let Some(unnamed) = used.get_index_of(&None) {
        scene.materials[unnamed] = default_material(&scene.meshes, unnamed as u32);
    }
    add_cameras_and_lights(path, &document, &nodes, &mut scene, context);
    Ok(scene)
}

/// The triangle primitives of each mesh in use, by mesh index.
type PrimitivesByMesh<'a> = HashMap<usize, Vec<TrianglePrimitive<'a>>>;

/// Finds the nodes that have triangles, and checks the size limits before any vertex is read.
fn collect_mesh_nodes<'a>(
    path: &Path,
    document: &'a Document,
    nodes: &'a [Node],
    context: &mut Context,
) -> Result<(Vec<MeshNode<'a>>, PrimitivesByMesh<'a>), String> {
    let (mut mesh_nodes, mut primitives) = (Vec::new(), PrimitivesByMesh::new());
    let (mut triangles, mut instance_count, mut skipped) = (0u64, 0u64, false);
    for node in nodes {
        let Some(index) = node.json.mesh else { continue };
        let (json_primitives, mesh) = (&document.get(index, "mesh")?.primitives, index.value());
        if let std::collections::hash_map::Entry::Vacant(entry) = primitives.entry(mesh) {
            let open = json_primitives
                .iter()
                .filter_map(|json| TrianglePrimitive::open(document, json).transpose());
            let mut open =
                open.collect::<Result<Vec<_>, _>>().map_err(|e| format!("mesh {mesh}: {e}"))?;
            skipped |= open.len() < json_primitives.len();
            open.retain(|primitive| primitive.triangle_count() > 0);
            entry.insert(open);
        }
        let instances = node.instances(document)?;
        for primitive in &primitives[&mesh] {
            let added = (primitive.triangle_count() as u64).saturating_mul(instances.count as u64);
            triangles = triangles.saturating_add(added);
            instance_count += instances.count as u64;
        }
        context.budget.check_triangles(triangles, "triangles after instancing")?;
        limits::check(instance_count, limits::INSTANCES, "instances")?;
        if instances.count > 0 && !primitives[&mesh].is_empty() {
            mesh_nodes.push(MeshNode { node, mesh, instances });
        }
    }
    match (skipped, triangles) {
        (true, 0) => return Err(geometry::POINT_CLOUD.into()),
        (true, _) => context.warn(path, "left out points and lines (only surfaces are drawn)"),
        _ => {}
    }
    Ok((mesh_nodes, primitives))
}

/// Flattens instancing: transforms a copy of each node's `posed` meshes for each of its instances,
/// as an object of its own.
fn instantiate(mesh_nodes: &[MeshNode], posed: Vec<Vec<Mesh>>) -> Scene {
    let mut placed = Vec::new();
    let mut object = 0;
    for (MeshNode { node, instances, .. }, mut meshes) in mesh_nodes.iter().zip(posed) {
        for instance in 0..instances.count {
            // A skinned mesh is already in world space.
            let world = if node.json.skin.is_some() { DAffine3::IDENTITY } else { node.world };
            let transform = world * instances.transform(instance);
            let meshes = if instance + 1 == instances.count {
                std::mem::take(&mut meshes)
            } else {
                meshes.clone()
            };
            placed.extend(meshes.into_iter().map(|mesh| (Mesh { object, ..mesh }, transform)));
            object += 1;
        }
    }
    const SAMPLES_PER_MESH: usize = 16;
    let origin = geometry::choose_origin(placed.len() * SAMPLES_PER_MESH, |sample| {
        let (Mesh { positions, .. }, transform) = &placed[sample / SAMPLES_PER_MESH];
        let position = positions[sample % SAMPLES_PER_MESH * positions.len() / SAMPLES_PER_MESH];
        transform.transform_point3(position.as_dvec3())
    });
    let meshes = placed.into_par_iter().map(|(mut mesh, transform)| {
        geometry::transform(&mut mesh, DAffine3::from_translation(-origin) * transform);
        mesh
    });
    Scene { origin, meshes: meshes.collect(), ..Scene::default() }
}

/// A primitive without a material looks as it would in any other format, and not like the rough
/// white metal that glTF prescribes.
fn default_material(meshes: &[Mesh], index: u32) -> Material {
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
    context: &mut Context,
) {
    let mut center = scene.origin;
    if nodes.iter().any(|node| node.json.camera.is_some()) {
        let [low, high] = scene.bounds();
        center += low.midpoint(high).as_dvec3();
    }
    for node in nodes {
        let index = node.index;
        match node.camera(document, center) {
            Ok(camera) => scene.cameras.extend(camera),
            Err(fault) => {
                context.warn(path, format!("left out the camera of node {index}: {fault}"))
            }
        }
        match node.light(document) {
            Ok(light) => scene.lights.extend(light),
            Err(fault) => {
                context.warn(path, format!("left out the light of node {index}: {fault}"))
            }
        }
    }
    // Emissive textures usually show displays and indicator lamps, which are too dim to light the
    // model. If nothing else emits, add the default environment.
    let mut emitters = scene.materials.iter().filter(|material| material.emits()).peekable();
    if scene.lights.is_empty()
        && emitters.peek().is_some()
        && emitters.all(|material| material.textures.contains_key(&Slot::Emission))
    {
        scene.environment = Some(Environment::new(studio()));
    }
}
