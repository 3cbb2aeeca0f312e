//! A device process from the outside: started, talked to, and killed.

use std::ffi::OsString;
use std::io;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, thread};

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::{Reply, Request, serve};
use crate::compile::{CompiledScene, Segment};
use crate::kernel::build_name;
use crate::protocol::{self, Cause, Failure, Remedy};

/// The argument that makes `raytrace` a device process. The name of its parent's build follows.
pub(crate) const DEVICE_ARGUMENT: &str = "--serve-device";

/// With these a library could take the child for a rank.
const LAUNCHER_PREFIXES: [&str; 9] =
    ["PMI_", "PMIX_", "OMPI_", "PRTE_", "MV2_", "MVP_", "HYDRA_", "PALS_", "I_MPI_"];

pub(crate) struct DeviceProcess {
    /// Nothing for a device on a thread of this process.
    child: Option<Child>,
    socket: UnixStream,
    requests: Sender<Request>,
    /// The last one is an error.
    pub replies: Receiver<io::Result<Reply>>,
}

impl DeviceProcess {
    /// Without an `executable`, the device runs on a thread, which cannot be killed.
    pub fn start(executable: Option<&Path>) -> io::Result<Self> {
        let (socket, far_end) = UnixStream::pair()?;
        let child = match executable {
            Some(executable) => Some(command(executable).stdin(OwnedFd::from(far_end)).spawn()?),
            None => {
                thread::Builder::new().spawn(move || serve::serve(&far_end, || ())).map(|_| None)?
            }
        };
        // Both ways go through threads, so that a frozen child blocks nobody.
        let ((requests, outbox), (inbox, replies)) = (unbounded(), unbounded());
        let (writer, reader) = (socket.try_clone()?, socket.try_clone()?);
        thread::spawn(move || {
            outbox.iter().try_for_each(|request: Request| protocol::send(&writer, request))
        });
        thread::spawn(move || {
            loop {
                let reply = protocol::receive(&reader);
                if reply.is_err() | inbox.send(reply).is_err() {
                    return;
                }
            }
        });
        Ok(Self { child, socket, requests, replies })
    }

    /// If the process is gone, its replies will say so.
    pub fn send(&self, request: Request) {
        _ = self.requests.send(request);
    }

    /// Replaces the scene `before`, whose segments are not sent again. `scene` must live until a
    /// later batch has been rendered, since the process maps its memory by a file descriptor.
    pub fn load(&self, scene: &CompiledScene, before: Option<&CompiledScene>) {
        let held = Vec::from_iter(before.iter().flat_map(|before| before.manifest()));
        let is_new = |segment: &&Arc<Segment>| !held.iter().any(|held| held.id == segment.id());
        for segment in scene.segments().iter().filter(is_new) {
            let path = segment.bytes().path();
            let words = if path.is_some() { &[] } else { segment.words() };
            self.send(Request::Segment { segment: segment.reference(), path, words: words.into() });
        }
        self.send(Request::Load(scene.manifest()));
    }

    /// The failure that an error among the replies stands for.
    pub fn explain(&mut self, error: &io::Error) -> Failure {
        if error.kind() == io::ErrorKind::InvalidData {
            return Failure::corrupted("a message from the device process");
        }
        let status = self.reap();
        match status.and_then(|status| u8::try_from(status.code()?).ok()) {
            Some(serve::OTHER_BUILD) => Failure::permanent(
                "raytrace and raytrace-mpi are of different versions; install both again",
            ),
            Some(serve::OUT_OF_MEMORY) => Failure::new(
                Cause::OutOfMemory,
                Remedy::Retry,
                "the device process ran out of the host's memory; raise ulimit -v or the job's memory",
            ),
            _ => {
                let status = status.map(|status| format!(" ({status})")).unwrap_or_default();
                Failure::new(
                    Cause::Crash,
                    Remedy::Retry,
                    format!("the device process died{status}"),
                )
            }
        }
    }

    /// A process that is stuck in the driver cannot even be killed, so this does not wait long.
    fn reap(&mut self) -> Option<ExitStatus> {
        let (child, start) = (self.child.as_mut()?, Instant::now());
        while start.elapsed() < Duration::from_secs(2) {
            match child.try_wait() {
                Ok(None) => thread::sleep(Duration::from_millis(1)),
                ended => return ended.ok().flatten(),
            }
        }
        None
    }
}

impl Drop for DeviceProcess {
    fn drop(&mut self) {
        _ = self.socket.shutdown(Shutdown::Both);
        _ = self.child.as_mut().map(Child::kill);
        self.reap();
    }
}

/// Uses no `pre_exec`, which would turn `posix_spawn` into a `fork` that InfiniBand may not survive.
fn command(executable: &Path) -> Command {
    let mut command = Command::new(executable);
    command
        .args([DEVICE_ARGUMENT, &build_name()])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0);
    for (name, _) in env::vars_os() {
        if LAUNCHER_PREFIXES
            .iter()
            .any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        {
            command.env_remove(name);
        }
    }
    let mut drop_from = |name: &str, is_unwanted: fn(&str) -> bool| {
        let Some(list) = env::var_os(name) else { return };
        let list = if name == "LD_PRELOAD" {
            OsString::from(list.to_string_lossy().replace(' ', ":"))
        } else {
            list
        };
        let kept = env::split_paths(&list)
            .filter(|path| !is_unwanted(&path.file_name().unwrap_or_default().to_string_lossy()));
        command.env(name, env::join_paths(kept).unwrap_or_default());
    };
    drop_from("LD_PRELOAD", |library| library.contains("mpi"));
    // The toolkit's stub of the driver would be found before the driver.
    drop_from("LD_LIBRARY_PATH", |folder| folder == "stubs");
    command
}
