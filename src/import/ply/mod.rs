//! PLY, as text or binary of either byte order.

mod header;
mod paint;
mod records;

use std::path::Path;

use glam::{DVec3, Vec2, Vec3};
use rayon::prelude::*;

use super::geometry::{self, finite_or_zero, uv_from_top};
use super::log::{Log, Tally, counted};
use super::polygon::Triangulator;
use super::{limits, text};
use crate::scene::{Mesh, Scene};
use header::{Element, Header, Role};
use records::{BatchResult, Body, Record, as_count};

const POSITION: [Role; 3] = [Role::X, Role::Y, Role::Z];
const NORMAL: [Role; 3] = [Role::NormalX, Role::NormalY, Role::NormalZ];
const COLOR: [Role; 3] = [Role::Red, Role::Green, Role::Blue];
const UV: [Role; 2] = [Role::U, Role::V];

/// Blocks are read this many at a time, which bounds the memory beyond the mesh itself.
const BLOCKS_A_WAVE: usize = 256;

/// Triangles, and whatever their faces give each of them.
#[derive(Default)]
struct Faces {
    triangles: Vec<[u32; 3]>,
    colors: Vec<[f32; 4]>,
    uvs: Vec<[Vec2; 3]>,
    textures: Vec<u32>,
}

struct Reader<'a> {
    body: Body<'a>,
    overlong: Tally,
}

pub(super) fn read(path: &Path, bytes: &[u8], log: &mut Log) -> Result<Scene, String> {
    let bytes = &text::decode(bytes)[..];
    let header = Header::parse(bytes)?;
    let body = Body { bytes, encoding: header.encoding };
    let (blocks, has_surplus) = body.blocks(&header)?;
    let find = |names: &[&str]| {
        let mut elements = header.elements.iter().zip(&blocks);
        elements.find(|(element, _)| element.count > 0 && names.contains(&element.name.as_str()))
    };
    let vertex = find(&["vertex"]).filter(|(vertex, _)| vertex.has(&POSITION));
    let (vertex, vertex_blocks) = vertex.ok_or("it has no `vertex` elements with x, y and z")?;
    let (face, face_blocks) = find(&["face", "tristrips"]).ok_or(geometry::POINT_CLOUD)?;
    if !face.has(&[Role::Corners]) {
        return Err("its faces have no `vertex_indices` list".into());
    }
    limits::check(vertex.count as u64, limits::VERTICES, "vertices")?;
    limits::check(face.count as u64, limits::TRIANGLES, "faces")?;

    let mut reader = Reader { body, overlong: Tally::default() };
    let (origin, mut mesh) = reader.vertices(vertex, vertex_blocks)?;
    let mut faces = reader.faces(face, face_blocks, &mesh.positions)?;
    limits::check(faces.triangles.len() as u64, limits::TRIANGLES, "triangles")?;
    if let Tally { count, first: Some(first) } = reader.overlong {
        let fault =
            format!("left out values that the header does not list, on {}", counted(count, "line"));
        log.warn(path, text::at_line(bytes, first, fault));
    }
    if has_surplus {
        log.warn(path, "left out the data after the last element that the header counts");
    }

    paint::linearise(&mut mesh.colors, vertex);
    paint::linearise(&mut faces.colors, face);
    let mut scene = Scene { origin, ..paint::scene(path, mesh, faces, &header.textures, log) };
    geometry::drop_unusable(&mut scene, path, log)?;
    Ok(scene)
}

impl Reader<'_> {
    /// Reads each block into a `Part` of its own, and hands those to `append` a wave at a time.
    fn each_block<Part: Default + Send>(
        &mut self,
        element: &Element,
        blocks: &[BatchResult],
        add: impl Fn(&mut Part, &Record) -> Result<(), String> + Sync,
        mut append: impl FnMut(&[Part]),
    ) -> Result<(), String> {
        let body = self.body;
        for wave in blocks.chunks(BLOCKS_A_WAVE) {
            let parts = wave.par_iter().map(|block| {
                let mut part = Part::default();
                body.read(element, block, |record| add(&mut part, record))
                    .map(|tally| (part, tally))
            });
            let mut sound = Vec::new();
            for outcome in parts.collect::<Vec<_>>() {
                let (part, overlong) = outcome.map_err(|fault| body.describe(element, fault))?;
                self.overlong = self.overlong.followed_by(overlong);
                sound.push(part);
            }
            append(&sound);
        }
        Ok(())
    }

    fn vertices(
        &mut self,
        element: &Element,
        blocks: &[BatchResult],
    ) -> Result<(DVec3, Mesh), String> {
        // A few blocks from all over the file place the origin. Their faults come up again below.
        let mut samples = Vec::new();
        for block in blocks.iter().step_by(blocks.len().div_ceil(8)) {
            let _ = self.body.read(element, block, |record| {
                samples.push(DVec3::from(record.get(POSITION)));
                Ok(())
            });
        }
        let origin = geometry::choose_origin(samples.len(), |sample| samples[sample]);

        let [normals, uvs, colors] = [&NORMAL[..], &UV, &COLOR].map(|roles| element.has(roles));
        let add = |part: &mut Mesh, record: &Record| {
            part.positions.push((DVec3::from(record.get(POSITION)) - origin).as_vec3());
            if normals {
                part.normals.push(DVec3::from(record.get(NORMAL)).as_vec3());
            }
            if uvs {
                part.uvs.push(uv_from_top(record.get(UV)));
            }
            if colors {
                part.colors.push(color(record));
            }
            Ok(())
        };
        let mut mesh = Mesh { positions: Vec::with_capacity(element.count), ..Mesh::default() };
        self.each_block(element, blocks, add, |parts| {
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
        blocks: &[BatchResult],
        positions: &[Vec3],
    ) -> Result<Faces, String> {
        let strips = element.name == "tristrips";
        let (colors, uvs) = (element.has(&COLOR), element.has(&[Role::CornerUvs]));
        let add = |(part, triangulator): &mut (Faces, Triangulator), record: &Record| {
            let corners = &record.corners;
            let names_a_vertex =
                |&corner: &f64| as_count(corner).is_some_and(|v| v < positions.len());
            if let Some(wrong) =
                corners.iter().find(|&c| !(names_a_vertex(c) || strips && *c == -1.0))
            {
                let count = positions.len();
                return Err(format!(
                    "it names vertex {wrong}, but there are {count}, counted from 0"
                ));
            }
            if strips {
                part.triangles.extend(corners.split(|&corner| corner == -1.0).flat_map(|strip| {
                    geometry::strip(strip.len()).map(|triangle| triangle.map(|c| strip[c] as u32))
                }));
                return Ok(());
            }
            let points = corners.iter().map(|&corner| positions[corner as usize].as_dvec3());
            for triangle in triangulator.split(points)? {
                part.triangles.push(triangle.map(|corner| corners[corner as usize] as u32));
                if colors {
                    part.colors.push(color(record));
                }
                if uvs {
                    let (pairs, _) = record.corner_uvs.as_chunks::<2>();
                    let corner_uv =
                        |c: u32| pairs.get(c as usize).map_or(Vec2::ZERO, |&p| uv_from_top(p));
                    part.uvs.push(triangle.map(corner_uv));
                    part.textures.push(record.get([Role::TextureNumber])[0] as u32);
                }
            }
            Ok(())
        };
        let mut faces = Faces { triangles: Vec::with_capacity(element.count), ..Faces::default() };
        self.each_block(element, blocks, add, |parts| {
            extend(&mut faces.triangles, parts, |(part, _)| &part.triangles);
            extend(&mut faces.colors, parts, |(part, _)| &part.colors);
            extend(&mut faces.uvs, parts, |(part, _)| &part.uvs);
            extend(&mut faces.textures, parts, |(part, _)| &part.textures);
        })?;
        Ok(faces)
    }
}

/// Appends one list of each part. It takes all cores, since touching new memory is slow.
fn extend<Part, T: Copy + Default + Send + Sync>(
    whole: &mut Vec<T>,
    parts: &[Part],
    list: impl Fn(&Part) -> &Vec<T>,
) {
    let (old, new) = (whole.len(), parts.iter().map(|part| list(part).len()).sum());
    whole.par_extend(rayon::iter::repeat_n(T::default(), new));
    let mut rest = &mut whole[old..];
    let pairs = parts.iter().map(list).filter_map(|l| Some((rest.split_off_mut(..l.len())?, l)));
    Vec::from_iter(pairs).into_par_iter().for_each(|(place, list)| place.copy_from_slice(list));
}

/// On the file's own scale.
fn color(record: &Record) -> [f32; 4] {
    let [red, green, blue] = record.get(COLOR).map(|value| finite_or_zero(value as f32));
    [red, green, blue, 1.0]
}
