//! What Linux says about this process's share of the machine.

use std::collections::BTreeSet;
use std::fs::read_to_string;

use rustix::thread::{CpuSet, sched_getaffinity};

pub(crate) fn name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// The logical processors that this thread may run on.
pub(crate) fn allowed_processors() -> Vec<usize> {
    let allowed = sched_getaffinity(None).unwrap_or_default();
    (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect()
}

pub(crate) fn allowed_cores() -> Vec<u32> {
    cores_of(&allowed_processors())
}

/// The physical cores that have these processors, each by its lowest one.
pub(crate) fn cores_of(processors: &[usize]) -> Vec<u32> {
    let core = |cpu: usize| {
        let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
        let siblings = read_to_string(path).unwrap_or_default();
        siblings.split([',', '-', '\n']).next().and_then(|id| id.parse().ok()).unwrap_or(cpu as u32)
    };
    processors.iter().copied().map(core).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Has the kernel continue this process every `seconds`, should it be stopped. It is for a rank that
/// has only its exit left: its launcher would wait for it for ever.
pub(crate) fn keep_running(seconds: f64) {
    let interval = libc::timespec { tv_sec: seconds.ceil() as _, tv_nsec: 0 };
    let times = libc::itimerspec { it_interval: interval, it_value: interval };
    // SAFETY: zeros are a valid event, and each pointer is to a local that outlives its call.
    unsafe {
        let (mut event, mut timer): (libc::sigevent, _) = std::mem::zeroed();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, libc::SIGCONT);
        if libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer) == 0 {
            libc::timer_settime(timer, 0, &times, std::ptr::null_mut());
        }
    }
}
