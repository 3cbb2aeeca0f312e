//! Opens a GPU and puts a scene on it.

/// Calls the driver. The caller's `unsafe` block vouches for the arguments.
macro_rules! driver {
    ($call:ident($($argument:expr),*)) => {
        $crate::device::cuda::errors::check(stringify!($call), cudarc::driver::sys::$call($($argument),*))
    };
}

mod errors;
mod memory;
mod nvrtc;
mod wavefront;

use std::ffi::CStr;
use std::ptr::null_mut;
use std::time::Duration;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};

use super::Lane;
use crate::compile::CompiledScene;
use crate::kernel::SceneView;
use crate::protocol::{Cause, DeviceInfo, Failure, GpuInfo, Remedy};
use memory::Buffer;
use wavefront::{BYTES_PER_PATH, Program, Wavefront};

/// Two leases are on the GPU at once, so that one fills it while the other's last paths drain.
const LANES: usize = 2;
/// The size of a lane's pool, and the least that it shrinks to for lack of memory.
const PATHS_PER_SM: usize = 1 << 16;
const LEAST_PATHS: usize = 1 << 16;

pub(super) fn find_driver() -> Result<(), Failure> {
    // SAFETY: loading the driver's library has no preconditions.
    if unsafe { sys::is_culib_present() } {
        return Ok(());
    }
    let message = "no CUDA driver (libcuda.so.1) was found; run on a GPU host, or use --device cpu";
    Err(Failure::new(Cause::NoDriver, Remedy::None, message))
}

/// Whether there is a GPU that this process is meant to see, whatever the driver says.
pub(crate) fn has_usable_gpu() -> bool {
    let is_hidden = std::env::var("CUDA_VISIBLE_DEVICES")
        .is_ok_and(|list| list.is_empty() || list.starts_with('-') || list == "NoDevFiles");
    let is_allowed = |index| {
        rustix::fs::access(format!("/dev/nvidia{index}"), rustix::fs::Access::READ_OK).is_ok()
    };
    !is_hidden && (0..64).any(is_allowed)
}

/// Returns how many GPUs are visible. Processes that start at the same instant trip each other
/// up, so each waits for its `turn`.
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
        errors::check("cuDeviceGetCount", sys::CUresult::CUDA_ERROR_NO_DEVICE)?;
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
    device: sys::CUdevice,
    context: Handle<sys::CUcontext>,
    target: nvrtc::Target,
    multiprocessors: u32,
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
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into();
        Ok(Self {
            info: DeviceInfo { name, threads: 0, gpu: Some(gpu), fallback: None },
            device,
            context: Handle(context),
            target,
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        })
    }

    pub fn load<'a>(&'a self, scene: &'a CompiledScene) -> Result<LoadedGpu<'a>, Failure> {
        let (needed, free) =
            (scene.bytes().len() + LANES * LEAST_PATHS * BYTES_PER_PATH, memory::free_bytes()?);
        if needed > free {
            let [needed, free] = [needed, free].map(|bytes| bytes as f64 / f64::from(1 << 30));
            let message = format!(
                "the scene needs {needed:.2} GiB and the GPU has {free:.2} GiB free; \
                 stop what else uses it, or use a larger GPU or --device cpu"
            );
            return Err(Failure::new(Cause::OutOfMemory, Remedy::AnotherGpu, message));
        }
        let (cubin, bytes) = std::thread::scope(|scope| {
            let cubin = scope.spawn(|| nvrtc::cubin(self.target, scene.header().features));
            let bytes = Buffer::new(scene.bytes().len())
                .and_then(|buffer| buffer.upload(scene.bytes()).map(|()| buffer));
            (cubin.join().expect("a panic ends the process"), bytes)
        });
        Ok(LoadedGpu {
            gpu: self,
            program: Program::load(&cubin?, self.multiprocessors)?,
            bytes: bytes?,
            scene,
        })
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: `open` retained it, and all that lives in it borrows `self`.
        _ = unsafe { driver!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}

pub(super) struct LoadedGpu<'a> {
    gpu: &'a Gpu,
    program: Program,
    scene: &'a CompiledScene,
    bytes: Buffer,
}

impl LoadedGpu<'_> {
    pub fn lanes(&self) -> Result<Vec<Lane<'_>>, Failure> {
        // SAFETY: `bytes` is a copy of the checked scene, and the lanes borrow it.
        let scene = unsafe { SceneView::new(self.bytes.address, *self.scene.header()) };
        // Other ranks may share the GPU, so most of what is free is left to them.
        let affordable = memory::free_bytes()? / 4 / LANES / BYTES_PER_PATH;
        let mut paths =
            affordable.min(PATHS_PER_SM * self.gpu.multiprocessors as usize).max(LEAST_PATHS);
        let wavefronts = loop {
            match (0..LANES)
                .map(|_| Wavefront::new(&self.program, scene, paths))
                .collect::<Result<Vec<_>, _>>()
            {
                Err(failure) if failure.cause == Cause::OutOfMemory && paths > LEAST_PATHS => {
                    paths = LEAST_PATHS.max(paths / 2)
                }
                made => break made?,
            }
        };
        let context = &self.gpu.context;
        let lanes = wavefronts.into_iter().map(|mut wavefront| -> Lane {
            Box::new(move |batch, pulse| {
                let Handle(context) = *{ context };
                // SAFETY: the lane borrows the GPU, which keeps the context.
                unsafe { driver!(cuCtxSetCurrent(context)) }?;
                wavefront.render(batch, pulse)
            })
        });
        Ok(lanes.collect())
    }
}
