//! The kernels' builds for the CPU, from `build.rs`. All give the same bits.

use crate::layout::CpuEntryPoints;

unsafe extern "C" {
    safe static raytrace_kernels_portable: CpuEntryPoints;
    #[cfg(target_arch = "x86_64")]
    safe static raytrace_kernels_avx2: CpuEntryPoints;
    #[cfg(target_arch = "x86_64")]
    safe static raytrace_kernels_avx512: CpuEntryPoints;
}

/// One that this processor can run.
pub(crate) struct Build {
    pub(super) entry_points: &'static CpuEntryPoints,
    /// The compiler's, for the instructions that it may use.
    #[cfg_attr(not(test), expect(dead_code, reason = "tests compile further entry points"))]
    pub flags: &'static str,
}

impl Build {
    const PORTABLE: Self = Self { entry_points: &raytrace_kernels_portable, flags: "" };

    #[cfg(target_arch = "x86_64")]
    fn avx2() -> Option<Self> {
        let can_run = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi1");
        let flags = env!("KERNEL_AVX2_FLAGS");
        can_run.then_some(Self { entry_points: &raytrace_kernels_avx2, flags })
    }

    #[cfg(target_arch = "x86_64")]
    fn avx512() -> Option<Self> {
        let can_run = is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        let flags = env!("KERNEL_AVX512_FLAGS");
        can_run.then_some(Self { entry_points: &raytrace_kernels_avx512, flags })
    }

    /// The fastest first.
    pub fn all() -> impl Iterator<Item = Self> {
        [
            #[cfg(target_arch = "x86_64")]
            Self::avx512(),
            #[cfg(target_arch = "x86_64")]
            Self::avx2(),
            Some(Self::PORTABLE),
        ]
        .into_iter()
        .flatten()
    }

    pub fn fastest() -> Self {
        Self::all().next().expect("any processor runs the portable build")
    }
}
