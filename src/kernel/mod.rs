//! Calls into the CPU's build of the kernels.

#[cfg(test)]
mod tests;

use std::ffi::c_void;
use std::marker::PhantomData;

use glam::Vec3;

use crate::layout::{KernelTask, Sampling, SceneHeader};

/// All of `kernels/` that the GPU needs, as one text.
pub(crate) const SOURCE: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.cu"));

/// Tells builds apart that may give different bits.
pub(crate) fn build_name() -> String {
    format!(
        "{}+{:08x}",
        env!("CARGO_PKG_VERSION"),
        xxhash_rust::xxh3::xxh3_64(SOURCE.as_bytes()) as u32
    )
}

/// `Scene` in `kernels/scene.h`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct SceneView<'a> {
    address: u64,
    header: SceneHeader,
    bytes: PhantomData<&'a [u8]>,
}

impl SceneView<'_> {
    /// # Safety
    /// The bytes of a checked scene with this header must lie at `address`, in the memory of the
    /// processor that gets the view, for as long as the view lives.
    pub unsafe fn new(address: u64, header: SceneHeader) -> Self {
        Self { address, header, bytes: PhantomData }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct RayCounts {
    pub rays: u64,
    pub non_finite: u32,
}

impl std::ops::Add for RayCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            rays: self.rays + other.rays,
            non_finite: self.non_finite.saturating_add(other.non_finite),
        }
    }
}

#[repr(C)]
struct Pair([f32; 2]);

/// `EntryPoints` in `kernels/entry_cpu.cpp`.
#[repr(C)]
pub(crate) struct Kernels {
    render: unsafe extern "C" fn(&SceneView, &Sampling, &KernelTask, u32, *mut u64, &mut RayCounts),
    albedo: extern "C" fn(u32, u32, f32) -> Pair,
    pack: extern "C" fn(&Vec3) -> u32,
    /// For tests, which know the types: see `kernels/inspect.h`.
    ask: *const c_void,
}

// SAFETY: the one raw pointer is to a function.
unsafe impl Sync for Kernels {}

unsafe extern "C" {
    safe static raytrace_kernels_portable: Kernels;
    #[cfg(target_arch = "x86_64")]
    safe static raytrace_kernels_avx2: Kernels;
}

impl Kernels {
    /// The fastest build that this processor can run. All give the same bits.
    pub fn get() -> &'static Self {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi1")
        {
            return &raytrace_kernels_avx2;
        }
        &raytrace_kernels_portable
    }

    /// Adds the samples that `task` asks of its pixel `index` to that pixel's `sums`.
    pub fn render_pixel(
        &self,
        scene: &SceneView,
        sampling: &Sampling,
        task: &KernelTask,
        index: u32,
        sums: &mut [u64],
    ) -> RayCounts {
        assert_eq!(sums.len(), sampling.channels as usize);
        let mut counts = RayCounts::default();
        // SAFETY: the view vouches for the scene, and `sums` has every channel.
        unsafe { (self.render)(scene, sampling, task, index, sums.as_mut_ptr(), &mut counts) };
        counts
    }

    /// One cell of a table: see `kernels/material/albedo_table.h`.
    pub fn albedo(&self, row: u32, column: u32, ior: f32) -> [f32; 2] {
        (self.albedo)(row, column, ior).0
    }

    pub fn pack_direction(&self, direction: Vec3) -> u32 {
        (self.pack)(&direction)
    }
}
