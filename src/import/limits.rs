//! How much a file may ask for. Each limit is checked before the memory is taken.

/// In a scene, after instancing.
pub(super) const TRIANGLES: u64 = 1_000_000_000;
/// Of each kind, in one file.
pub(super) const VERTICES: u64 = 3_000_000_000;
/// Placed copies of glTF primitives, in one file.
pub(super) const INSTANCES: u64 = 10_000_000;
pub(crate) const FRAMES: u64 = 1_000_000;
pub(super) const POLYGON_CORNERS: usize = 100_000;
/// Past this, areas overflow `f32`.
pub(crate) const COORDINATE: f32 = 1e15;
pub(super) const IMAGE_SIDE: u32 = 65_536;
/// Of one decoded image.
pub(super) const IMAGE_BYTES: u64 = 8 << 30;
/// Of one `.gz` file.
pub(super) const DECOMPRESSED_BYTES: u64 = 16 << 30;

pub(super) fn check(count: u64, limit: u64, things: &str) -> Result<(), String> {
    if count > limit {
        return Err(format!("{count} {things} are more than the limit of {limit}"));
    }
    Ok(())
}
