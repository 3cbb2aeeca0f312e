//! Opens a GPU and puts scenes on it.

#[macro_use]
mod driver;

mod checksum;
mod cubin_cache;
mod errors;
mod memory;
mod nvrtc;
mod program;
mod scene;
mod wavefront;

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};

use super::{Device, SceneFlip, Stream};
use crate::compile::{
    CompiledScene, IDLE_SEGMENT_BYTES, Manifest, PerSegment, SegmentCache, SegmentId,
};
use crate::protocol::{Cause, DeviceInfo, Failure, GpuInfo, Remedy};
use checksum::Checksums;
use cubin_cache::CacheEntry;
pub(super) use driver::find_driver;
use nvrtc::Cubin;
use program::Program;
use scene::{GpuScene, GpuSegment};
use wavefront::{Wavefront, bytes_per_path};

/// Two leases are on the GPU at once, so that one fills it while the other's last paths drain. A
/// third gains nothing.
pub(crate) const GPU_STREAMS: usize = 2;
/// The size of a stream's pool, beyond which speed does not rise, and the least that it shrinks to for lack of memory.
const PATHS_PER_SM: usize = 1 << 16;
const LEAST_PATHS: usize = 1 << 16;
/// The kernels need `__grid_constant__`, which Pascal lacks.
const LEAST_ARCHITECTURE: u32 = 70;

/// Whether there is a GPU that this process is meant to see, whatever the driver says.
pub(crate) fn has_usable_gpu() -> bool {
    let is_hidden = std::env::var("CUDA_VISIBLE_DEVICES")
        .is_ok_and(|list| list.is_empty() || list.starts_with('-') || list == "NoDevFiles");
    let is_allowed = |index| {
        rustix::fs::access(format!("/dev/nvidia{index}"), rustix::fs::Access::READ_OK).is_ok()
    };
    !is_hidden && (0..64).any(is_allowed)
}

/// Returns how many GPUs are visible. Processes that start at the same instant can make each other
/// fail, so each waits for its `turn`.
pub(super) fn start_driver(turn: u32) -> Result<u32, Failure> {
    find_driver()?;
    std::thread::sleep(Duration::from_millis(10) * (turn % 16));
    let mut count = 0;
    // SAFETY: the driver is there, and `count` outlives the call.
    unsafe {
        driver!(cuInit(0))?;
        driver!(cuDeviceGetCount(&mut count))?;
    }
    if count <= 0 {
        errors::check("cuDeviceGetCount", sys::CUresult::CUDA_ERROR_NO_DEVICE as u32)?;
    }
    Ok(count as u32)
}

/// Something that the driver made, which any thread of the process may use.
#[derive(Clone, Copy)]
struct Handle<T>(T);

// SAFETY: the driver's API is thread-safe.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

pub(super) struct Gpu {
    pub info: DeviceInfo,
    target: nvrtc::Target,
    multiprocessors: u32,
    /// By the features that they were compiled for.
    programs: BTreeMap<u32, Arc<Program>>,
    segments: SegmentCache<Arc<GpuSegment>>,
    /// The budget for segments of earlier scenes.
    idle_bytes: u64,
    has_pools: bool,
    /// Last, so that it is dropped after all that lives in it.
    context: Context,
}

struct Context {
    device: sys::CUdevice,
    handle: Handle<sys::CUcontext>,
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: `Gpu::open` retained it, and nothing uses it after the `Gpu`.
        _ = unsafe { driver!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}

impl Gpu {
    /// Makes a context on this GPU and no other, and makes it the calling thread's.
    pub fn open(ordinal: u32, visible_gpus: u32, names_nvrtc: bool) -> Result<Self, Failure> {
        let (mut device, mut context, mut driver_version) = (0, null_mut(), 0);
        let (mut name, mut uuid) = ([0u8; 256], sys::CUuuid { bytes: [0; 16] });
        // A thread that waits for the GPU sleeps rather than spins.
        let flags = sys::CUctx_flags::CU_CTX_SCHED_BLOCKING_SYNC as u32;
        // SAFETY: the driver is started, and each pointer is to a local of the size that it expects.
        unsafe {
            driver!(cuDriverGetVersion(&mut driver_version))?;
            driver!(cuDeviceGet(&mut device, ordinal as i32))?;
            driver!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, device))?;
            driver!(cuDeviceGetUuid_v2(&mut uuid, device))?;
            driver!(cuDevicePrimaryCtxSetFlags_v2(device, flags))?;
            driver!(cuDevicePrimaryCtxRetain(&mut context, device))?;
            driver!(cuCtxSetCurrent(context))?;
        }
        let attribute = |attribute: Attribute| {
            let mut value = 0;
            // SAFETY: `value` outlives the call.
            unsafe { driver!(cuDeviceGetAttribute(&mut value, attribute, device)) }
                .map(|()| value as u32)
        };
        let architecture = 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let name: String =
            CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into();
        if architecture < LEAST_ARCHITECTURE {
            return Err(Failure::permanent(format!(
                "{name} has compute capability {}.{}, and raytrace needs 7.0 (a V100) or later; \
                 use another GPU, or --device cpu",
                architecture / 10,
                architecture % 10
            )));
        }
        let hex = format!("{:032x}", u128::from_be_bytes(bytemuck::cast(uuid.bytes)));
        let target = nvrtc::Target { architecture, driver_major: driver_version as u32 / 1000 };
        let gpu = GpuInfo {
            nvrtc: names_nvrtc.then(|| nvrtc::version(target)).flatten(),
            ordinal,
            visible_gpus,
            uuid: format!(
                "GPU-{}",
                [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &hex[part]).join("-")
            ),
            driver: format!("CUDA {}.{}", driver_version / 1000, driver_version % 1000 / 10),
            free_bytes: memory::free_bytes()? as u64,
        };
        Ok(Self {
            idle_bytes: IDLE_SEGMENT_BYTES.min(gpu.free_bytes / 4),
            info: DeviceInfo { name, threads: 0, gpu: Some(gpu), fallback: None },
            context: Context { device, handle: Handle(context) },
            programs: BTreeMap::new(),
            segments: SegmentCache::default(),
            has_pools: false,
            target,
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        })
    }

    /// Frees the segments of earlier scenes: those over the budget, or all if that is needed.
    fn make_room(&mut self, scene: &Manifest) -> Result<(), Failure> {
        let missing = scene.iter().filter(|segment| self.segments.get(segment.id).is_none());
        let pools = if self.has_pools { 0 } else { GPU_STREAMS * LEAST_PATHS * bytes_per_path() };
        let needed = missing.map(|segment| segment.bytes as usize).sum::<usize>() + pools;
        for idle_bytes in [self.idle_bytes, 0] {
            self.segments.switch_to(scene, idle_bytes);
            if needed <= memory::free_bytes()? {
                return Ok(());
            }
        }
        let [needed, free] = [needed, memory::free_bytes()?].map(|n| n as f64 / f64::from(1 << 30));
        let message = format!(
            "the scene needs {needed:.2} GiB and the GPU has {free:.2} GiB free; \
             stop what else uses it, or use a larger GPU or --device cpu"
        );
        // A new process sizes its pools after the scene is loaded.
        let remedy = if self.has_pools { Remedy::Retry } else { Remedy::AnotherGpu };
        Err(Failure::new(Cause::OutOfMemory, remedy, message))
    }

    /// A cubin that the driver refuses leaves the cache, so the next try compiles it afresh.
    fn load_program(&self, cubin: Cubin) -> Result<Program, Failure> {
        Program::load(&cubin.bytes, self.multiprocessors).map_err(|failure| {
            cubin.cache.iter().for_each(CacheEntry::remove);
            let is_worth_a_try = cubin.was_cached && failure.remedy == Remedy::None;
            Failure {
                remedy: if is_worth_a_try { Remedy::Retry } else { failure.remedy },
                ..failure
            }
        })
    }

    fn upload(
        &mut self,
        scene: &CompiledScene,
        flip: &SceneFlip,
    ) -> Result<PerSegment<Arc<GpuSegment>>, Failure> {
        for segment in scene.segments() {
            if self.segments.get(segment.id()).is_none() {
                let copy = GpuSegment::upload(segment.reference(), &flip.words_of(segment))?;
                self.segments.insert(segment.reference(), Arc::new(copy));
            }
        }
        Ok(scene.manifest().map(|part| self.segments.get(part.id).expect("it is there").clone()))
    }
}

impl Device for Gpu {
    type Scene = GpuScene;

    fn load(&mut self, scene: &CompiledScene, flip: SceneFlip) -> Result<GpuScene, Failure> {
        self.make_room(&scene.manifest())?;
        let (target, features) = (self.target, scene.layout().features);
        let is_compiled = self.programs.contains_key(&features);
        let (cubin, segments) = std::thread::scope(|scope| {
            let cubin = (!is_compiled).then(|| scope.spawn(|| Cubin::new(target, features)));
            let segments = self.upload(scene, &flip);
            (cubin.map(|cubin| cubin.join().expect("a panic ends the process")), segments)
        });
        if let Some(cubin) = cubin {
            self.programs.insert(features, Arc::new(self.load_program(cubin?)?));
        }
        let scene = GpuScene::new(scene, segments?, self.programs[&features].clone());
        // SAFETY: the scene keeps its segments.
        let found = unsafe { Checksums::new()?.of(scene.program(), &scene.ranges(), null_mut()) }?;
        match found == scene.checksums() {
            true => Ok(scene),
            false => Err(Failure::corrupted("the GPU's copy of the scene")),
        }
    }

    fn forget(&mut self, segment: SegmentId) {
        self.segments.remove(segment);
    }

    fn streams(&mut self) -> Result<Vec<Stream<GpuScene>>, Failure> {
        // Other ranks may share the GPU, so most of what is free is left to them.
        let affordable = memory::free_bytes()? / 4 / GPU_STREAMS / bytes_per_path();
        let mut paths =
            affordable.min(PATHS_PER_SM * self.multiprocessors as usize).max(LEAST_PATHS);
        let wavefronts = loop {
            match (0..GPU_STREAMS).map(|_| Wavefront::new(paths)).collect::<Result<Vec<_>, _>>() {
                Err(failure) if failure.cause == Cause::OutOfMemory && paths > LEAST_PATHS => {
                    paths = LEAST_PATHS.max(paths / 2)
                }
                made => break made?,
            }
        };
        self.has_pools = true;
        let context = self.context.handle;
        let streams = wavefronts.into_iter().map(|mut wavefront| -> Stream<GpuScene> {
            Box::new(move |scene, batch, monitor| {
                let Handle(context) = { context };
                // SAFETY: the GPU keeps the context, and outlives its streams.
                unsafe { driver!(cuCtxSetCurrent(context)) }?;
                wavefront.render(scene, batch, monitor)
            })
        });
        Ok(streams.collect())
    }
}
