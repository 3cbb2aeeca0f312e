//! The data and entry points that Rust and the kernels share. `build.rs` writes the matching C++
//! header from them.
//!
//! No struct has padding, which `Pod` enforces. Those aligned to 16 bytes are read by the GPU in wide
//! loads. Lengths are in *render units*: the scene is moved to its origin and scaled by a power of
//! two to lie within ±1, so that no product of lengths overflows or underflows.

pub(crate) mod bsdfs;
pub(crate) mod build;
pub(crate) mod camera;
pub(crate) mod data;
pub(crate) mod features;
pub(crate) mod guide;
#[cfg(test)]
pub(crate) mod header;
#[allow(dead_code, reason = "the descriptions are read by build.rs")]
pub(crate) mod macros;
pub(crate) mod media;
pub(crate) mod paging;
pub(crate) mod shading;

use std::marker::PhantomData;

use bsdfs::{BsdfNode, Bsdfs};
use bytemuck::{Pod, Zeroable};
pub(crate) use camera::View;
use data::{Shapes, Volumes};
pub(crate) use features::*;
use guide::{Guides, Training};
use macros::{entry_points, gpu_kernels, shared};
use media::Media;
use paging::PageCache;
use serde::{Deserialize, Serialize};
pub(crate) use shading::*;

/// The address of `T`s in the memory of the processor that runs the kernels.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub(crate) struct Pointer<T>(u64, PhantomData<T>);

/// The kernels may write through it.
pub(crate) type PointerMut<T> = Pointer<T>;

impl<T> Pointer<T> {
    pub fn new(address: u64) -> Self {
        Self(address, PhantomData)
    }

    pub fn offset(self, items: usize) -> Self {
        Self::new(self.0 + (items * size_of::<T>()) as u64)
    }

    pub fn cast<U>(self) -> Pointer<U> {
        Pointer::new(self.0)
    }
}

// Types that the kernels define, in `compat.h` and `vector.h`.
pub(crate) type Words = [u32; 4];
pub(crate) type Vec2 = [f32; 2];
pub(crate) type Vec3 = [f32; 3];
type Float4 = [f32; 4];
type Float2 = [f32; 2];
type Uint2 = [u32; 2];

shared! {
    /// An index that refers to nothing.
    const NONE = u32::MAX;
    /// Threads in a block of the GPU's kernels, and in one of those that sort and shade hits.
    const BLOCK_THREADS = 128;
    const SHADE_THREADS = 448;
    /// A block sorts so many hits. Twice as many gain nothing.
    const SORTED_PATHS = 9 * SHADE_THREADS;
    /// Each array of a segment starts at a multiple of this many bytes.
    const SECTION_ALIGNMENT = 256;
    /// The traversal stack's size, and so the deepest tree allowed.
    const MAX_TREE_DEPTH = 64;
    /// Of the tree over the instances, whose nodes lie on the stack under a prototype's.
    const MAX_INSTANCE_TREE_DEPTH = 32;
    /// Set in a node's `first_child` in that tree.
    const INSTANCE_NODE = 1 << 31;
    /// A path keeps its sample number, its bounce and a flag in one word.
    const SAMPLE_BITS = 20;
    const BOUNCE_BITS = 11;
    /// A pixel's sums of colour saturate at 2^this.
    const SUM_BITS = 62;
    /// A device's sums start with this in every byte, so that a black pixel differs from memory
    /// that was never written or copied.
    const SUM_MARK_BYTE = 0x55;
    /// Alpha, albedo and normals count in units of 2^-this.
    const LAYER_BITS = 24;

    /// Set in a triangle's material word when rays may pass through it.
    const TRIANGLE_HAS_ALPHA = 1 << 31;
    /// Camera rays pass through it from behind; any ray does.
    const TRIANGLE_CULLED_FOR_CAMERA = 1 << 30;
    const TRIANGLE_CULLED_FOR_ALL = 1 << 29;
    const TRIANGLE_IS_PANE = 1 << 28;
    /// The rest of that word is the material's index.
    const MATERIAL_INDEX_MASK = TRIANGLE_IS_PANE - 1;

    const FILTER_BOX = 0;
    const FILTER_GAUSSIAN = 1;
    const FILTER_TENT = 2;
    const FILTER_WIDE_GAUSSIAN = 3;

    // How a spot light fades, as in `scene::Falloff`.
    const FALLOFF_SQUARED = 0;
    const FALLOFF_LINEAR_IN_ANGLE = 1;
    const FALLOFF_SMOOTHSTEP = 2;
    const FALLOFF_LINEAR = 3;

    // How light is found. All reach the same mean; tests hold them against each other.
    const STRATEGY_BOTH = 0;
    const STRATEGY_LIGHTS = 1;
    const STRATEGY_MATERIALS = 2;

    ---

    /// Eight children of the BVH, their boxes rounded outward to a grid of 255 steps.
    #[repr(align(16))]
    struct Node {
        origin: [f32; 3],
        /// Read as a float, the grid's step in x. Shifted left by 16 bits, its step in y.
        step_xy: u32,
        first_child: u32,
        first_triangle: u32,
        /// Bit i: child i is a node. Bits 8 + 3i to 10 + 3i: child i's triangles. Nodes and
        /// triangles are stored in the order of their bits. In the tree over the instances, bit
        /// 8 + i says instead that an `InstanceLeaf` stands in the place of node i.
        child_masks: u32,
        step_z: f32,
        /// For each axis eight bytes of low planes, then eight of high planes.
        planes: [u32; 12],
    }

    /// Into a prototype's space: it takes `translation` away, and then multiplies by `rows`.
    #[repr(align(16))]
    struct RayTransform {
        rows: [f32; 9],
        translation: [f32; 3],
    }

    /// What traversal needs of an instance.
    #[repr(align(16))]
    struct InstanceLeaf {
        to_prototype: RayTransform,
        /// Its prototype's, among the scene's nodes.
        root: u32,
        instance: u32,
        /// Makes it as large as a node.
        unused: [u32; 6],
    }

    #[repr(align(16))]
    struct Instance {
        to_prototype: RayTransform,
        /// The inverse of that matrix.
        columns: [f32; 9],
        /// As in `scene::Instance`.
        first_material: u32,
        first_object: u32,
        is_one_object: u32,
    }

    /// One row for each axis, so that a ray permutes the axes by the order in which it loads them.
    #[repr(align(16))]
    struct Triangle {
        x: [f32; 3],
        /// Its place in the input, which settles ties between equally distant hits.
        id: u32,
        y: [f32; 3],
        material: u32,
        z: [f32; 3],
        emitter: u32,
    }

    /// Octahedral, 16 bits a coordinate. A flat triangle has zeros.
    struct TriangleNormals {
        corners: [u32; 3],
    }

    /// In the plane of tangents, the two halves of an octahedral direction. The first has the
    /// bitangent's sign. A corner without a tangent has zeros.
    struct TriangleUvs {
        u: [f32; 3],
        v: [f32; 3],
    }

    /// Linear, 16 bits a channel.
    struct TriangleColors {
        red_green: [u32; 3],
        blue_alpha: [u32; 3],
    }

    /// A run of input triangles that belong to one object.
    struct ObjectRun {
        first_triangle_id: u32,
        object: u32,
    }

    /// A compiled scene, with the addresses of its segments' arrays.
    struct Scene {
        /// The segment that holds the nodes and the triangles.
        tree: Pointer<Words>,
        normals: Pointer<TriangleNormals>,
        uvs: Pointer<TriangleUvs>,
        colors: Pointer<TriangleColors>,
        objects: Pointer<ObjectRun>,
        /// For each emitter, its index among the triangles.
        emitter_triangles: Pointer<u32>,

        texels: Pointer<Words>,

        srgb_table: Pointer<f32>,
        materials: Pointer<Material>,
        textures: Pointer<Texture>,
        /// See `kernels/material/albedo_table.h`.
        albedo_tables: Pointer<Vec2>,

        environment_map: Pointer<Texture>,
        environment_texels: Pointer<Words>,
        /// The map's marginal CDF over rows, then each row's conditional CDF.
        environment_cdfs: Pointer<f32>,

        light_nodes: Pointer<LightNode>,
        /// For each emitter, the turns that lead to it from the light tree's root, lowest bit first.
        emitter_bit_trails: Pointer<u32>,
        lamps: Pointer<Lamp>,
        suns: Pointer<Sun>,

        /// With `FEATURE_PAGES`, for each page: what to add to an address in it, and a count of reads.
        page_offsets: Pointer<u64>,
        page_uses: PointerMut<u32>,
        /// Reads are counted by so many threads of a block, and not in the first pages, which stay.
        counting_threads: u32,
        pinned_pages: u32,

        /// Both in `tree`, in units of `SECTION_ALIGNMENT`. See `tree_array` before moving them.
        triangles_start: u32,
        nodes_start: u32,
        triangle_count: u32,
        object_count: u32,
        sun_count: u32,
        /// As `Path::medium`.
        camera_medium: u32,
        /// The chance that a light sample goes to the light tree.
        tree_chance: f32,
        /// Scene units in one render unit: a power of two.
        unit_length: f32,
        environment: Environment,

        /// A ray pads the boxes over instances by this share of its origin's largest coordinate.
        instance_padding: f32,
        instance_nodes: Pointer<Node>,
        /// Counted from 1. The meshes that are not instanced are number 0.
        instances: Pointer<Instance>,

        shapes: Shapes,
        volumes: Volumes,
        bsdfs: Bsdfs,
        media: Media,
        features: u64,
    }

    /// What is the same for every sample of a render.
    #[derive(Serialize, Deserialize)]
    struct Sampling {
        /// The whole frame's size, also when only a part of it is rendered.
        width: u32,
        height: u32,
        seed: [u32; 2],
        max_bounces: u32,
        filter: u32,
        strategy: u32,
        /// The most that light which bounced more than once may add to a sample; zero for no limit.
        clamp: f32,
        /// Fixed-point units in one unit of radiance: a power of two.
        film_scale: f32,
        /// Sums in a pixel: three of colour, then the layers, each at its channel or `NONE`.
        channels: u32,
        alpha_channel: u32,
        albedo_channel: u32,
        normal_channel: u32,
        /// Depth as the bits of a float, then the object's number.
        center_channel: u32,
        /// These come from the centre ray too, so they need `center_channel`. The first is the bits
        /// of a float.
        planar_depth_channel: u32,
        world_normal_channel: u32,
        camera_normal_channel: u32,
        /// Has the CPU lift rays through walls, to find out whether that changes a picture.
        ignores_blocked_lifts: u32,
    }

    /// A task as the kernels see it.
    #[derive(Serialize, Deserialize)]
    struct KernelTask {
        view: View,
        x: u32,
        y: u32,
        width: u32,
        pixel_count: u32,
        first_sample: u32,
        sample_count: u32,
        /// `sample_count`, and one more if this task owes each pixel a ray through its centre.
        paths_per_pixel: u32,
        /// How many pixels and paths the lease's earlier tasks have.
        first_pixel: u32,
        first_path: u32,
        /// Whether its samples follow the guides of its view.
        is_guided: u32,
    }

    /// What the GPU counts during a wave.
    struct WaveCounters {
        surviving_paths: u32,
        shadow_rays: u32,
        next_path: u32,
        next_shadow_ray: u32,
        non_finite: u32,
        /// In an array, the first two must make an aligned 64-bit word.
        unused: u32,
    }

    /// Paths on the GPU, an array for each field, so that a warp reads and writes whole lines.
    struct Paths {
        origins: PointerMut<Float4>,
        directions: PointerMut<Float4>,
        throughputs: PointerMut<Float4>,
        contexts: PointerMut<Uint2>,
        media: PointerMut<u32>,
        /// Only in waves with guides, and not of camera rays.
        importances: PointerMut<f32>,
    }

    struct ShadowRays {
        origins: PointerMut<Float4>,
        to_lights: PointerMut<Float4>,
        radiances: PointerMut<Float2>,
        /// Only of rays that are lifted.
        bases: PointerMut<Vec3>,
        /// Only with `FEATURE_MEDIA`.
        media: PointerMut<u32>,
    }

    /// The argument of the GPU's path-tracing kernels.
    struct Wave {
        paths: Paths,
        survivors: Paths,
        /// As those of shadow rays. Tracing reads the paths', and then shading writes the survivors'.
        path_bases: PointerMut<Vec3>,
        shadows: ShadowRays,
        /// Each path's triangle; with `FEATURE_INSTANCES` or `DATA_FEATURES`, its instance after it.
        hits: PointerMut<u32>,
        /// The indices of the paths, as `sort_hits` leaves them.
        shading_order: PointerMut<u32>,
        sums: PointerMut<u64>,
        /// For each pixel; null unless the batch counts rays.
        ray_counts: PointerMut<u64>,
        tasks: Pointer<KernelTask>,
        counters: PointerMut<WaveCounters>,
        /// Those of the last wave, if the host has not read them. Its survivors are then all the paths.
        last_counters: Pointer<WaveCounters>,
        scene: Scene,
        sampling: Sampling,
        guides: Guides,
        training: Training,
        task_count: u32,
        /// The pool holds this many paths, or with `last_counters` at most so many.
        path_count: u32,
        /// The last of them are generated in this wave, numbered from `first_new_path`.
        new_paths: u32,
        first_new_path: u32,
    }

    struct WordRange {
        words: Pointer<u64>,
        count: u64,
        /// The first word's place in a longer run, whose checksum is the sum of its parts'.
        first_index: u64,
    }

    /// The checksum of each range is to be added to its place in `sums`.
    struct ChecksumRanges {
        ranges: [WordRange; 10],
        range_count: u64,
        sums: PointerMut<u64>,
    }

    /// What the paths of some pixels counted.
    #[derive(Serialize, Deserialize)]
    struct RayCounts {
        rays: u64,
        non_finite: u32,
        unused: u32,
    }
}

/// What a device's sums start from.
pub(crate) const SUM_MARK: u64 = u64::from_ne_bytes([SUM_MARK_BYTE as u8; 8]);
/// A sum of colour, without the mark, that has saturated. A GPU's may be higher, and means the same.
pub(crate) const FULL_SUM: u64 = 1 << SUM_BITS;

entry_points! {
    /// The functions of `kernels/entry_cpu.cpp`.
    struct CpuEntryPoints {
        /// Follows the paths of `tasks` from the first of `first_pixel` on, which is a pixel of the
        /// first task. `sums` start with that pixel's.
        fn render_pixels(
            scene: &Scene,
            sampling: &Sampling,
            guides: &Guides,
            tasks: *const KernelTask,
            task_count: u32,
            first_pixel: u32,
            path_count: u32,
            sums: *mut u64,
            counts: &mut RayCounts,
        );
        /// Traces the paths of `training`, and adds to its sums.
        fn train(scene: &Scene, sampling: &Sampling, training: &Training);
        /// Of words that stand at `first_index` in a longer run, each with `addend` added.
        fn checksum(words: *const u64, count: u64, first_index: u64, addend: u64) -> u64;
        /// The mean colour of `count` lookups over a triangle. `texels` start with the texture's.
        fn mean_texel(
            texture: &Texture,
            texels: *const Words,
            srgb_table: *const f32,
            uvs: &TriangleUvs,
            count: u32,
            mean: &mut Vec3,
        );
        fn albedo_cell(row: u32, column: u32, lobe: &TabulatedLobe, cell: &mut Vec2);
        fn coat_albedo(plastic: &BsdfNode, cosine: f32, is_reflected: bool) -> f32;
        fn pack_normal(normal: &Vec3) -> u32;
    }
}

gpu_kernels! {
    /// Those of `kernels/entry_cuda.cu`.
    struct RenderKernels {
        generate(Wave);
        trace_paths(Wave);
        trace_data(Wave);
        sort_hits(Wave);
        shade(Wave);
        shade_guided(Wave);
        dim_shadows(Wave);
        trace_shadows(Wave);
        trace_pilot(Wave);
        checksum(ChecksumRanges);
        ---
        map_pages(PageCache);
        choose_pages(PageCache);
        move_pages(PageCache);
        learn(Training);
    }
}
