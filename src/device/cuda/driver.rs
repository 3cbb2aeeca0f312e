//! Calls into the driver. `cudarc` declares them to return its `CUresult` enum, but a newer driver
//! may return a code that the enum lacks, so they are called as functions that return a number.

use std::ffi::c_void;
use std::sync::LazyLock;

use cudarc::driver::sys::CUresult;
use libloading::Library;

use crate::protocol::{Cause, Failure, Remedy};

/// By its full name: a bare `libcuda.so` may be the toolkit's stub.
// SAFETY: loading the driver's library has no preconditions.
static LIBRARY: LazyLock<Option<Library>> =
    LazyLock::new(|| unsafe { Library::new("libcuda.so.1") }.ok());

pub(in crate::device) fn find_driver() -> Result<&'static Library, Failure> {
    let message = "no CUDA driver (libcuda.so.1) was found; run on a GPU host, or use --device cpu";
    LIBRARY.as_ref().ok_or_else(|| Failure::new(Cause::NoDriver, Remedy::None, message))
}

/// A function as `cudarc` declares it.
pub(super) trait Declaration {
    type ReturningNumber: Copy;
}

macro_rules! declarations {
    () => {};
    ($first:ident $($rest:ident)*) => {
        declarations!($($rest)*);
        declarations!(@one $($rest)*);
    };
    (@one $($parameter:ident)*) => {
        impl<$($parameter),*> Declaration for unsafe fn($($parameter),*) -> CUresult {
            type ReturningNumber = unsafe extern "C" fn($($parameter),*) -> u32;
        }
    };
}

declarations!(A B C D E F G H I J K L);

/// # Safety
/// `_declared` must have the parameters of the driver's function `name`.
pub(super) unsafe fn function<D: Declaration>(
    _declared: D,
    name: &str,
) -> Result<D::ReturningNumber, Failure> {
    const { assert!(size_of::<D::ReturningNumber>() == size_of::<*const c_void>()) };
    // SAFETY: the caller vouches for the signature, and the library is never unloaded.
    unsafe { find_driver()?.get(name) }.map(|symbol| *symbol).map_err(|_| {
        Failure::permanent(format!(
            "the driver is too old: it lacks {name}; update it to 525 or later"
        ))
    })
}

/// Calls the driver. The caller's `unsafe` block vouches for the arguments.
macro_rules! driver {
    (@infer $argument:expr) => { _ };
    ($call:ident($($argument:expr),*)) => {{
        let declared: unsafe fn($(driver!(@infer $argument)),*) -> _ = cudarc::driver::sys::$call;
        let name = stringify!($call);
        match $crate::device::cuda::driver::function(declared, name) {
            Ok(call) => $crate::device::cuda::errors::check(name, call($($argument),*)),
            Err(failure) => Err(failure),
        }
    }};
}
