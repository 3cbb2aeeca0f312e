//! Turns a scene into the segments that the kernels read and that ranks pass around.

mod albedo_tables;
mod back_to_back;
mod bits;
mod bricks;
mod bsdfs;
mod cache;
mod check;
mod compiled_scene;
#[cfg(test)]
mod data_tests;
mod emission;
mod environment;
mod gpu_orders;
mod instances;
mod light_tree;
mod lights;
mod mapping;
mod materials;
mod media;
mod memory;
mod packed_bvh;
mod prototypes;
mod sections;
mod segment;
mod shapes;
mod shared_scene;
mod space;
#[cfg(test)]
pub(crate) mod tests;
mod textures;
mod tree;
mod tree_segment;
mod trees;
mod volumes;
mod wide_triangles;

pub(crate) use cache::{IDLE_SEGMENT_BYTES, SegmentCache};
pub(crate) use compiled_scene::CompiledScene;
pub(crate) use gpu_orders::{GpuOrders, TreeOrder, UncheckedBvh};
pub(crate) use memory::{FileHandle, SharedBytes, SharedBytesMut};
pub(crate) use packed_bvh::PackedBvh;
pub(crate) use prototypes::Prototypes;
pub(crate) use sections::SegmentKind;
pub(crate) use segment::{Manifest, Segment, SegmentId, SegmentRef};
pub(crate) use shared_scene::{SceneRef, SceneSegments, SharedScene};
pub(crate) use space::Space;
pub(crate) use tree::Tree;
pub(crate) use tree_segment::TreeLayout;
pub(crate) use trees::{BUILDER_VARIABLE, Builders, Cores, Trees};
