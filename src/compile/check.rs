//! Checks every index in a compiled scene, and the depth of its tree. The kernels check nothing.

use bytemuck::Pod;
use rayon::prelude::*;

use super::section;
use crate::error::{Error, Result};
use crate::layout::{self, LIGHT_LAMP, LIGHT_LEAF, NONE, SceneHeader, Section, TABLE_SIZE};

type Checked<T = ()> = Result<T, &'static str>;

pub(super) fn check(bytes: &[u8]) -> Result<()> {
    let parts = || {
        let header = &array::<SceneHeader>(bytes, Section { start: 0, count: 1 })?[0];
        check_tree(bytes, header)?;
        check_triangles(bytes, header)?;
        check_materials(bytes, header)?;
        check_lights(bytes, header)
    };
    parts().map_err(|part| Error::Failed(format!("the compiled scene is damaged in its {part}")))
}

fn array<T: Pod>(bytes: &[u8], at: Section) -> Checked<&[T]> {
    section(bytes, at).ok_or("layout")
}

fn require(holds: bool, part: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(part) }
}

/// Each level's children are the next level, so the levels can be counted.
fn check_tree(bytes: &[u8], header: &SceneHeader) -> Checked {
    let nodes = array::<layout::Node>(bytes, header.nodes)?;
    let mut level = 0..1;
    for _ in 0..layout::MAX_TREE_DEPTH {
        let end_of_children = |node: &layout::Node| {
            let triangles =
                u64::from(node.first_triangle) + u64::from((node.contents >> 8).count_ones());
            let first = node.first_child as usize;
            let is_sound = triangles <= header.triangles.count.into()
                && (first >= level.end || node.contents & 0xff == 0);
            if is_sound { first + (node.contents & 0xff).count_ones() as usize } else { usize::MAX }
        };
        let of_level = nodes.get(level.clone()).ok_or("tree")?.par_iter().with_min_len(4096);
        level = level.end..of_level.map(end_of_children).max().unwrap_or(0);
        if level.is_empty() {
            return Ok(());
        }
    }
    Err("tree's depth")
}

fn check_triangles(bytes: &[u8], header: &SceneHeader) -> Checked {
    let triangles = array::<layout::Triangle>(bytes, header.triangles)?;
    let has =
        |feature: u32, records: usize| header.features & feature == 0 || records == triangles.len();
    let is_sound = |triangle: &layout::Triangle| {
        triangle.material & !layout::TRIANGLE_HAS_ALPHA < header.materials.count
            && (triangle.emitter == NONE || triangle.emitter < header.emitters.count)
    };
    require(
        has(
            layout::FEATURE_NORMALS,
            array::<layout::TriangleNormals>(bytes, header.normals)?.len(),
        ) && has(layout::FEATURE_TEXTURES, array::<layout::TriangleUvs>(bytes, header.uvs)?.len())
            && has(
                layout::FEATURE_COLORS,
                array::<layout::TriangleColors>(bytes, header.colors)?.len(),
            )
            && (triangles.is_empty()
                || !array::<layout::ObjectRun>(bytes, header.objects)?.is_empty())
            && triangles.par_iter().with_min_len(4096).all(is_sound),
        "triangles",
    )
}

fn check_materials(bytes: &[u8], header: &SceneHeader) -> Checked {
    let blocks = array::<[u32; 4]>(bytes, header.texels)?.len() as u64;
    let fits = |texture: &layout::Texture| {
        let texels = u64::from(texture.width) * u64::from(texture.height);
        let needed =
            if texture.format == layout::TEXELS_FLOATS { texels } else { texels.div_ceil(4) };
        (1..=1 << 32).contains(&texels) && u64::from(texture.offset) + needed <= blocks
    };
    require(array(bytes, header.textures)?.iter().all(fits), "textures")?;
    require(array::<f32>(bytes, header.srgb_table)?.len() == 256, "textures")?;
    let tables = array::<[f32; 2]>(bytes, header.albedo_tables)?.len() as u32 / TABLE_SIZE.pow(2);
    let is_sound = |material: &layout::Material| {
        material.textures.iter().all(|&texture| texture == NONE || texture < header.textures.count)
            && (material.flags & layout::MATERIAL_GLOSSY == 0 || material.glass_table < tables)
            && [material.roughness, material.clearcoat_roughness]
                .iter()
                .all(|r| (0.0..=1.0).contains(r))
    };
    require(array(bytes, header.materials)?.iter().all(is_sound), "materials")
}

fn check_lights(bytes: &[u8], header: &SceneHeader) -> Checked {
    let nodes = array::<layout::LightNode>(bytes, header.light_nodes)?;
    let emitters = array::<layout::Emitter>(bytes, header.emitters)?;
    let lamps = array::<layout::Lamp>(bytes, header.lamps)?;
    array::<layout::Sun>(bytes, header.suns)?;
    let leads_on = |(index, node): (usize, &layout::LightNode)| {
        let child = (node.child & !(LIGHT_LEAF | LIGHT_LAMP)) as usize;
        match (node.child & LIGHT_LEAF != 0, node.child & LIGHT_LAMP != 0) {
            (true, true) => child < lamps.len(),
            (true, false) => child < emitters.len(),
            (false, is_lamp) => !is_lamp && index < child && child + 1 < nodes.len(),
        }
    };
    let needs_tree = header.features & (layout::FEATURE_EMITTERS | layout::FEATURE_LAMPS) != 0;
    require(
        needs_tree != nodes.is_empty()
            && nodes.iter().enumerate().all(leads_on)
            && emitters.iter().all(|emitter| emitter.triangle < header.triangles.count),
        "lights",
    )?;
    if header.features & layout::FEATURE_ENVIRONMENT_MAP == 0 {
        return Ok(());
    }
    let textures = array::<layout::Texture>(bytes, header.textures)?;
    let map = textures.get(header.environment.texture as usize).ok_or("environment")?;
    let sums = map.height as usize * (map.width as usize + 2) + 1;
    require(array::<f32>(bytes, header.environment_sums)?.len() == sums, "environment")
}

#[cfg(test)]
mod tests {
    use glam::Vec3;

    use super::*;
    use crate::compile::{CompiledScene, section_mut};
    use crate::scene::{Material, Mesh, Scene};

    #[test]
    fn stray_indices_and_missing_bytes_are_refused() {
        let mesh =
            Mesh { positions: Vec3::AXES.into(), triangles: vec![[0, 1, 2]], ..Default::default() };
        let materials = vec![Material { emission: Vec3::ONE, ..Default::default() }];
        let scene =
            CompiledScene::new(&Scene { meshes: vec![mesh], materials, ..Default::default() })
                .unwrap();
        let header = scene.header();
        let refuses = |damage: &dyn Fn(&mut [u8])| {
            let mut bytes = crate::compile::SharedBytesMut::zeroed(scene.bytes().len()).unwrap();
            bytes.copy_from_slice(scene.bytes());
            damage(&mut bytes);
            check(&bytes).is_err()
        };
        assert!(!refuses(&|_| ()));
        assert!(refuses(
            &|bytes| section_mut::<layout::Node>(bytes, header.nodes)[0].contents |= 0x80
        ));
        assert!(refuses(
            &|bytes| section_mut::<layout::Node>(bytes, header.nodes)[0].first_triangle = 1
        ));
        assert!(refuses(
            &|bytes| section_mut::<layout::Triangle>(bytes, header.triangles)[0].material = 1
        ));
        assert!(refuses(
            &|bytes| section_mut::<layout::Material>(bytes, header.materials)[0].textures[3] = 0
        ));
        assert!(refuses(
            &|bytes| section_mut::<layout::Emitter>(bytes, header.emitters)[0].triangle = 1
        ));
        assert!(check(&scene.bytes()[..1024]).is_err());
    }
}
