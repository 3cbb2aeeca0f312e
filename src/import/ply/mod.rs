//! PLY, as text or binary of either byte order.

mod header;
mod materials;
mod records;

use std::path::Path;

use glam::{DVec3, Vec2, Vec3};
use rayon::prelude::*;

use super::context::Context;
use super::geometry::{self, finite_or_zero, flip_v};
use super::polygon::Triangulator;
use super::warnings::{Occurrences, pluralize};
use super::{limits, text};
use crate::scene::{Mesh, Scene};
use header::{Element, Header, Semantic};
use records::{Block, Body, Record, as_count};

const POSITION: [Semantic; 3] = [Semantic::X, Semantic::Y, Semantic::Z];
const NORMAL: [Semantic; 3] = [Semantic::NormalX, Semantic::NormalY, Semantic::NormalZ];
const COLOR: [Semantic; 3] = [Semantic::Red, Semantic::Green, Semantic::Blue];
const UV: [Semantic; 2] = [Semantic::U, Semantic::V];

/// Blocks are read this many at a time, which bounds the memory beyond the mesh itself.
const BLOCKS_PER_GROUP: usize = 256;

/// Triangles and their per-face attributes. An attribute that the file lacks is empty.
#[derive(Default)]
struct Faces {
    triangles: Vec<[u32; 3]>,
    colors: Vec<[f32; 4]>,
    uvs: Vec<[Vec2; 3]>,
    textures: Vec<u32>,
}

struct Reader<'a> {
    body: Body<'a>,
    extra_values: Occurrences,
}

pub(super) fn read(path: &Path, bytes: &[u8], context: &mut Context) -> Result<Scene, String> {
    let bytes = &text::decode(bytes)[..];
    let header = Header::parse(bytes)?;
    let body = Body { bytes, encoding: header.encoding };
    let (blocks, has_trailing_data) = body.blocks(&header)?;
    let find = |names: &[&str]| {
        let mut elements = header.elements.iter().zip(&blocks);
        elements.find(|(element, _)| element.count > 0 && names.contains(&element.name.as_str()))
    };
    let vertex = find(&["vertex"]).filter(|(vertex, _)| vertex.has(&POSITION));
    let (vertex, vertex_blocks) = vertex.ok_or("it has no `vertex` elements with x, y and z")?;
    let (face, face_blocks) = find(&["face", "tristrips"]).ok_or(geometry::POINT_CLOUD)?;
    if !face.has(&[Semantic::Corners]) {
        return Err("its faces have no `vertex_indices` list".into());
    }
    limits::check(vertex.count as u64, limits::VERTICES, "vertices")?;
    context.budget.check_triangles(face.count as u64, "faces")?;

    let mut reader = Reader { body, extra_values: Occurrences::default() };
    let (origin, mut mesh) = reader.vertices(vertex, vertex_blocks)?;
    let mut faces = reader.faces(face, face_blocks, &mesh.positions)?;
    context.budget.check_triangles(faces.triangles.len() as u64, "triangles")?;
    if let Occurrences { count, first: Some(first) } = reader.extra_values {
        let fault = format!(
            "left out values that the header does not list, on {}",
            pluralize(count, "line")
        );
        context.warn(path, text::at_line(bytes, first, fault));
    }
    if has_trailing_data {
        context.warn(path, "left out the data after the last element that the header counts");
    }

    materials::colors_to_linear(&mut mesh.colors, vertex);
    materials::colors_to_linear(&mut faces.colors, face);
    let mut scene =
        Scene { origin, ..materials::build_scene(path, mesh, faces, &header.textures, context) };
    geometry::drop_unusable(&mut scene, path, context)?;
    Ok(scene)
}

impl Reader<'_> {
    /// Reads blocks in parallel, each into its own `Part`, and passes the parts to `append` in
    /// groups of `BLOCKS_PER_GROUP`.
    fn read_blocks<Part: Default + Send>(
        &mut self,
        element: &Element,
        blocks: &[Block],
        add: impl Fn(&mut Part, &Record) -> Result<(), String> + Sync,
        mut append: impl FnMut(&[Part]),
    ) -> Result<(), String> {
        let body = self.body;
        for group in blocks.chunks(BLOCKS_PER_GROUP) {
            let parts = group.par_iter().map(|block| {
                let mut part = Part::default();
                body.read(element, block, |record| add(&mut part, record))
                    .map(|occurrences| (part, occurrences))
            });
            let mut parsed = Vec::new();
            for outcome in parts.collect::<Vec<_>>() {
                let (part, extra_values) =
                    outcome.map_err(|fault| body.format_error(element, fault))?;
                self.extra_values = self.extra_values.merge(extra_values);
                parsed.push(part);
            }
            append(&parsed);
        }
        Ok(())
    }

    fn vertices(&mut self, element: &Element, blocks: &[Block]) -> Result<(DVec3, Mesh), String> {
        // Choose the origin from a few evenly spaced blocks. The full read below reports any
        // errors.
        let mut samples = Vec::new();
        for block in blocks.iter().step_by(blocks.len().div_ceil(8)) {
            let _ = self.body.read(element, block, |record| {
                samples.push(DVec3::from(record.get(POSITION)));
                Ok(())
            });
        }
        let origin = geometry::choose_origin(samples.len(), |sample| samples[sample]);

        let [normals, uvs, colors] =
            [&NORMAL[..], &UV, &COLOR].map(|semantics| element.has(semantics));
        let add = |part: &mut Mesh, record: &Record| {
            part.positions.push((DVec3::from(record.get(POSITION)) - origin).as_vec3());
            if normals {
                part.normals.push(DVec3::from(record.get(NORMAL)).as_vec3());
            }
            if uvs {
                part.uvs.push(flip_v(record.get(UV)));
            }
            if colors {
                part.colors.push(color(record));
            }
            Ok(())
        };
        let mut mesh = Mesh { positions: Vec::with_capacity(element.count), ..Mesh::default() };
        self.read_blocks(element, blocks, add, |parts| {
            extend(&mut mesh.positions, parts, |part| &part.positions);
            extend(&mut mesh.normals, parts, |part| &part.normals);
            extend(&mut mesh.uvs, parts, |part| &part.uvs);
            extend(&mut mesh.colors, parts, |part| &part.colors);
        })?;
        Ok((origin, mesh))
    }

    fn faces(
        &mut self,
        element: &Element,
        blocks: &[Block],
        positions: &[Vec3],
    ) -> Result<Faces, String> {
        let strips = element.name == "tristrips";
        let (colors, uvs) = (element.has(&COLOR), element.has(&[Semantic::CornerUvs]));
        let add = |(part, triangulator): &mut (Faces, Triangulator), record: &Record| {
            let corners = &record.corners;
            let is_vertex_index =
                |&corner: &f64| as_count(corner).is_some_and(|v| v < positions.len());
            if let Some(wrong) =
                corners.iter().find(|&c| !(is_vertex_index(c) || strips && *c == -1.0))
            {
                let count = positions.len();
                return Err(format!(
                    "it names vertex {wrong}, but there are {count}, counted from 0"
                ));
            }
            if strips {
                part.triangles.extend(corners.split(|&corner| corner == -1.0).flat_map(|strip| {
                    geometry::triangle_strip(strip.len())
                        .map(|triangle| triangle.map(|c| strip[c] as u32))
                }));
                return Ok(());
            }
            let points = corners.iter().map(|&corner| positions[corner as usize].as_dvec3());
            for triangle in triangulator.triangulate(points)? {
                part.triangles.push(triangle.map(|corner| corners[corner as usize] as u32));
                if colors {
                    part.colors.push(color(record));
                }
                if uvs {
                    let (pairs, _) = record.corner_uvs.as_chunks::<2>();
                    let corner_uv =
                        |c: u32| pairs.get(c as usize).map_or(Vec2::ZERO, |&p| flip_v(p));
                    part.uvs.push(triangle.map(corner_uv));
                    part.textures.push(record.get([Semantic::TextureNumber])[0] as u32);
                }
            }
            Ok(())
        };
        let mut faces = Faces { triangles: Vec::with_capacity(element.count), ..Faces::default() };
        self.read_blocks(element, blocks, add, |parts| {
            extend(&mut faces.triangles, parts, |(part, _)| &part.triangles);
            extend(&mut faces.colors, parts, |(part, _)| &part.colors);
            extend(&mut faces.uvs, parts, |(part, _)| &part.uvs);
            extend(&mut faces.textures, parts, |(part, _)| &part.textures);
        })?;
        Ok(faces)
    }
}

/// Appends `list` of each part to `whole`. It runs in parallel, since the page faults of new memory
/// are slow.
fn extend<Part, T: Copy + Default + Send + Sync>(
    whole: &mut Vec<T>,
    parts: &[Part],
    list: impl Fn(&Part) -> &Vec<T>,
) {
    let (old, new) = (whole.len(), parts.iter().map(|part| list(part).len()).sum());
    whole.par_extend(rayon::iter::repeat_n(T::default(), new));
    let mut rest = &mut whole[old..];
    let pairs = parts.iter().map(list).filter_map(|l| Some((rest.split_off_mut(..l.len())?, l)));
    Vec::from_iter(pairs).into_par_iter().for_each(|(target, list)| target.copy_from_slice(list));
}

/// The record's colour as stored, before scaling and sRGB decoding.
fn color(record: &Record) -> [f32; 4] {
    let [red, green, blue] = record.get(COLOR).map(|value| finite_or_zero(value as f32));
    [red, green, blue, 1.0]
}
