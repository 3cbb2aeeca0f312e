//! Turns a scene into the segments that the kernels read and that ranks pass around.

mod albedo_tables;
mod cache;
mod check;
mod compiled_scene;
mod environment;
mod light_tree;
mod lights;
mod materials;
mod memory;
mod prototype;
mod sections;
mod segment;
mod shared_scene;
mod space;
#[cfg(test)]
pub(crate) mod tests;
mod textures;
mod tree_segment;
mod trees;

pub(crate) use cache::{IDLE_SEGMENT_BYTES, SegmentCache};
pub(crate) use compiled_scene::CompiledScene;
pub(crate) use memory::{FileHandle, SharedBytes, SharedBytesMut};
pub(crate) use sections::PerSegment;
pub(crate) use segment::{Manifest, Segment, SegmentId, SegmentRef, parallel_checksum};
pub(crate) use shared_scene::{SceneRef, SharedScene};
pub(crate) use space::Space;
pub(crate) use trees::{BUILDER_VARIABLE, Cores, Tree, Trees};
