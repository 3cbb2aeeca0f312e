//! Materials as the kernels read them, and the features that they call for.

use std::borrow::Cow;

use glam::Vec3;
use indexmap::IndexSet;

use super::albedo_tables;
use super::bits::bit;
use super::bsdfs::Bsdfs;
use super::media::{media_needed, path_medium};
use super::memory::SharedBytesMut;
use super::sections::{MaterialsHeader, SectionWriter};
use super::space::Space;
use super::textures::Textures;
use crate::error::Result;
use crate::layout::{self, NONE};
use crate::scene::color::srgb_to_linear;
use crate::scene::{AlphaMode, Culling, Instanced, Material, Mesh, Scene, Slot};

pub(super) struct Materials {
    /// One for each of the scene's. Those that no mesh uses are blank, and so are further ones, which
    /// let any instance's first material be added to any triangle's.
    pub records: Vec<layout::Material>,
    /// For each, its highest emitted radiance, with that of its texture.
    pub peak_emissions: Vec<f32>,
    pub textures: Textures,
    albedo_tables: Vec<[f32; 2]>,
    bsdfs: Bsdfs,
    pub features: u64,
}

/// The linear value of each byte.
pub(super) fn srgb_table() -> [f32; 256] {
    std::array::from_fn(|byte| srgb_to_linear(byte as f32 / 255.0))
}

impl Materials {
    pub fn new(scene: &Scene, space: &Space) -> Self {
        let mut is_used = vec![false; scene.materials.len()];
        scene.used_materials().for_each(|material| is_used[material as usize] = true);
        let (mut textures, mut features) = (Textures::default(), 0);
        let mut bsdfs = Bsdfs::new();
        // The bits of each index of rough glass. Their tables follow that of reflection.
        let mut glass_iors = IndexSet::new();
        let blank = Material::default();
        let (mut records, mut peak_emissions) = (Vec::new(), Vec::new());
        for (material, is_used) in scene.materials.iter().zip(is_used) {
            let material = &*without_unused_lobes(if is_used { material } else { &blank });
            let mut record = record_of(material, space);
            if let Some(mut bsdf) = material.bsdf.clone() {
                record.bsdf = bsdfs.add(&mut bsdf, scene, space, &mut textures);
            }
            for (&slot, texture) in &material.textures {
                record.textures[slot as usize] = textures.add(scene, slot.is_color(), texture);
            }
            if material.is_solid_glass() && may_be_rough(material) {
                record.glass_table = 1 + glass_iors.insert_full(record.ior.to_bits()).0 as u32;
            }
            features |= features_of(material, &record);
            let emission = material.textures.get(&Slot::Emission);
            let texel = emission.map_or(1.0, |texture| textures.peak(scene, texture.image));
            peak_emissions.push(Vec3::from(record.emission).max_element() * texel);
            records.push(record);
        }
        let instances = scene.instanced.iter().flat_map(Instanced::instances);
        let spare = instances.map(|instance| instance.first_material).max().unwrap_or(0);
        records.resize(records.len() + spare as usize, record_of(&blank, space));
        let reflection = (features & layout::FEATURE_GLOSSY != 0).then(albedo_tables::reflection);
        let glasses = glass_iors.into_iter().map(f32::from_bits).map(albedo_tables::glass);
        let mut albedo_tables = Vec::from_iter(reflection.into_iter().chain(glasses).flatten());
        let mut add_tables = |feature: u64, tables: fn() -> Vec<[f32; 2]>| {
            let first = albedo_tables.len() as u32 / layout::TABLE_SIZE.pow(2);
            albedo_tables.extend((features & feature != 0).then(tables).into_iter().flatten());
            bit(features & feature != 0, first)
        };
        let sheen = add_tables(layout::FEATURE_CLOTH, albedo_tables::sheen);
        let anisotropy =
            add_tables(layout::FEATURE_ANISOTROPY, albedo_tables::anisotropic_reflection);
        records
            .iter_mut()
            .for_each(|it| (it.sheen_table, it.anisotropy_table) = (sheen, anisotropy));
        features |= bsdfs.features;
        Self { records, peak_emissions, textures, albedo_tables, bsdfs, features }
    }

    /// Their segment.
    pub fn write(&self) -> Result<SharedBytesMut> {
        let srgb_table = srgb_table();
        let mut writer = SectionWriter::new();
        let header = MaterialsHeader {
            materials: writer.copy(&self.records),
            textures: writer.copy(&self.textures.records),
            albedo_tables: writer.copy(&self.albedo_tables),
            srgb_table: writer.copy(&srgb_table),
            bsdf_nodes: writer.copy(&self.bsdfs.nodes),
            bsdf_parameters: writer.copy(&self.bsdfs.parameters),
            transmittances: writer.copy(&self.bsdfs.transmittances),
            media_needed: self.records.iter().flat_map(|it| it.media).fold(0, media_needed),
            texels_needed: self.textures.texel_blocks as u32,
            uv_planes_needed: self.uv_planes(),
        };
        writer.allocate(&header)
    }

    /// How many planes of texture coordinates they read.
    pub fn uv_planes(&self) -> u32 {
        let planes = self.textures.records.iter().map(|texture| texture.uv_plane + 1);
        planes.fold(u32::from(self.features & layout::FEATURE_TEXTURES != 0), u32::max)
    }
}

/// The `TRIANGLE_` flags of `mesh`, if its material counts from any of `firsts`.
pub(super) fn triangle_flags(scene: &Scene, mesh: &Mesh, firsts: &[u32]) -> u32 {
    let mut materials =
        firsts.iter().map(|first| &scene.materials[(first + mesh.material) as usize]);
    let mut blending = materials.clone().filter(|it| it.alpha_mode != AlphaMode::Opaque).peekable();
    let has_alpha = blending.peek().is_some()
        && (blending.any(material_has_alpha) || mesh.colors.iter().any(|color| color[3] < 1.0));
    bit(has_alpha || materials.clone().any(Material::is_sheet), layout::TRIANGLE_HAS_ALPHA)
        | bit(materials.any(|it| may_be_pane(it) || it.is_sheet()), layout::TRIANGLE_IS_PANE)
        | bit(mesh.culling == Culling::CameraRays, layout::TRIANGLE_CULLED_FOR_CAMERA)
        | bit(mesh.culling == Culling::AllRays, layout::TRIANGLE_CULLED_FOR_ALL)
}

/// The lobes of a material with a tagged BSDF are not rendered.
fn without_unused_lobes(material: &Material) -> Cow<'_, Material> {
    match material.bsdf {
        None => Cow::Borrowed(material),
        Some(_) => Cow::Owned(Material {
            metallic: 0.0,
            specular: 0.0,
            transmission: 0.0,
            clearcoat: 0.0,
            ..material.clone()
        }),
    }
}

/// Whether it is thin glass that is perfectly smooth somewhere.
fn may_be_pane(material: &Material) -> bool {
    // The kernels' own limit lies just under this.
    const SMOOTH_ROUGHNESS: f32 = 0.032;
    material.thin
        && material.bsdf.is_none()
        && material.transmission > 0.0
        && !material.is_unlit
        && (material.roughness < SMOOTH_ROUGHNESS
            || material.ior == 1.0
            || material.textures.contains_key(&Slot::Roughness))
}

/// Whether rays may pass through it where its vertices are opaque.
pub(super) fn material_has_alpha(material: &Material) -> bool {
    material.alpha_mode != AlphaMode::Opaque
        && (material.alpha < 1.0
            || matches!(material.alpha_mode, AlphaMode::Mask { cutoff } if cutoff > 1.0)
            || material.textures.contains_key(&Slot::Alpha))
}

fn may_be_rough(material: &Material) -> bool {
    material.roughness > 0.0
        || material.anisotropy > 0.0
        || material.textures.contains_key(&Slot::Glossiness)
}

fn is_cloth(material: &Material) -> bool {
    material.sheen_color.max_element() > 0.0 || material.diffuse_transmission > 0.0
}

fn record_of(material: &Material, space: &Space) -> layout::Material {
    let m = material;
    let is_glossy = [m.metallic, m.specular, m.transmission, m.clearcoat].iter().any(|&v| v > 0.0)
        || is_cloth(m);
    let cutoff = match m.alpha_mode {
        AlphaMode::Mask { cutoff } => Some(cutoff),
        // Another instance of its triangles may have alpha, and then it is looked up for all.
        AlphaMode::Opaque => Some(0.0),
        AlphaMode::Blend => None,
    };
    // Nearer to 1, the density of rough refraction is lost in rounding. The kernels make glass of
    // index 1 smooth, unless it shares its roughness with a metal.
    const LEAST_ROUGH_IOR: f32 = 1.01;
    let refracts_roughly =
        m.is_solid_glass() && may_be_rough(m) && (m.ior > 1.0 || m.metallic > 0.0);
    let unit = |value: f32| value.clamp(0.0, 1.0);
    layout::Material {
        base_color: m.base_color.clamp(Vec3::ZERO, Vec3::ONE).into(),
        flags: bit(is_glossy, layout::MATERIAL_GLOSSY)
            | bit(m.is_unlit, layout::MATERIAL_UNLIT)
            | bit(m.is_shadow_catcher, layout::MATERIAL_SHADOW_CATCHER)
            | bit(m.media.is_some(), layout::MATERIAL_BOUNDS_MEDIA)
            | bit(m.is_sheet(), layout::MATERIAL_SHEET)
            | bit(m.thin, layout::MATERIAL_THIN)
            | bit(cutoff.is_some(), layout::MATERIAL_MASK)
            | bit(m.emits_both_sides, layout::MATERIAL_EMITS_BOTH_SIDES)
            | bit(m.is_solid_glass() && m.absorption.max_element() > 0.0, layout::MATERIAL_ABSORBS),
        metallic: unit(m.metallic),
        roughness: unit(m.roughness),
        specular: unit(m.specular),
        ior: if refracts_roughly { m.ior.max(LEAST_ROUGH_IOR) } else { m.ior },
        specular_color: m.specular_color.into(),
        transmission: unit(m.transmission),
        emission: m.emission.max(Vec3::ZERO).into(),
        alpha: unit(m.alpha),
        absorption: (m.absorption * space.unit_length as f32).min(Vec3::splat(1e30)).into(),
        alpha_cutoff: cutoff.unwrap_or(0.0),
        clearcoat: unit(m.clearcoat),
        clearcoat_roughness: unit(m.clearcoat_roughness),
        textures: [NONE; _],
        bsdf: NONE,
        media: m.media.map_or([None; 2], |it| [it.interior, it.exterior]).map(path_medium),
        sheen_color: m.sheen_color.into(),
        sheen_roughness: unit(m.sheen_roughness),
        diffuse_transmission_color: m.diffuse_transmission_color.into(),
        diffuse_transmission: unit(m.diffuse_transmission),
        anisotropy: unit(m.anisotropy),
        anisotropy_direction: [libm::cosf, libm::sinf].map(|part| part(m.anisotropy_radians)),
        iridescence: unit(m.iridescence),
        iridescence_ior: m.iridescence_ior,
        iridescence_nanometers: m.iridescence_nanometers,
        ..Default::default()
    }
}

fn features_of(material: &Material, record: &layout::Material) -> u64 {
    let of_slot = |slot: &Slot| match slot {
        Slot::BaseColor => 0,
        Slot::Emission => layout::FEATURE_EMISSION_TEXTURES,
        Slot::Normal | Slot::Bump | Slot::ClearcoatNormal => layout::FEATURE_BUMPS,
        _ => layout::FEATURE_DATA_TEXTURES,
    };
    material.textures.keys().fold(0, |all, slot| all | layout::FEATURE_TEXTURES | of_slot(slot))
        | bit(record.flags & layout::MATERIAL_GLOSSY != 0, layout::FEATURE_GLOSSY)
        | bit(record.flags & layout::MATERIAL_ABSORBS != 0, layout::FEATURE_ABSORPTION)
        | bit(material.is_solid_glass(), layout::FEATURE_GLASS)
        | bit(material.transmission > 0.0 && material.thin, layout::FEATURE_THIN)
        | bit(material.clearcoat > 0.0, layout::FEATURE_CLEARCOAT)
        | bit(is_cloth(material), layout::FEATURE_CLOTH)
        // Its tangents come from the texture coordinates.
        | bit(material.anisotropy > 0.0, layout::FEATURE_ANISOTROPY | layout::FEATURE_TEXTURES)
        | bit(material.iridescence > 0.0, layout::FEATURE_IRIDESCENCE)
        | bit(material.is_sheet(), layout::FEATURE_SHEETS)
        | bit(material.is_unlit, layout::FEATURE_UNLIT)
        | bit(material.is_shadow_catcher, layout::FEATURE_SHADOW_CATCHER)
}
