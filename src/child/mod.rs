//! A child process that serves requests: started, talked to, and killed.

mod attachment;

use std::ffi::OsString;
use std::io;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Command, ExitStatus, Stdio};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use std::{env, thread};

use crossbeam_channel::{Receiver, Sender, unbounded};
/// Without the exit handlers: a driver's may hang.
pub(crate) use signal_hook::low_level::exit;

use crate::heap;
use crate::kernel::build_name;
use crate::protocol::{self, Message};
pub(crate) use attachment::Attachment;

// The exit statuses of a child that can send no reply.
const OTHER_BUILD: u8 = 3;
const OUT_OF_MEMORY: u8 = 4;

/// A thread that takes longer to end is left behind.
const THREAD_END: Duration = Duration::from_secs(10);

/// With these a library could take the child for a rank.
const LAUNCHER_PREFIXES: [&str; 9] =
    ["PMI_", "PMIX_", "OMPI_", "PRTE_", "MV2_", "MVP_", "HYDRA_", "PALS_", "I_MPI_"];

pub(crate) struct Child<Request, Reply> {
    /// Nothing for one on a thread of this process.
    child: Option<process::Child>,
    /// Nothing is sent. It closes when that thread has ended.
    thread_ended: Receiver<()>,
    socket: UnixStream,
    requests: Sender<Request>,
    /// The last one is an error.
    pub replies: Receiver<io::Result<Reply>>,
}

/// Why a child's replies have ended.
pub(crate) enum Ending {
    OtherBuild,
    OutOfMemory,
    Died(Option<ExitStatus>),
}

impl Ending {
    pub fn describe(&self, child: &str) -> String {
        match self {
            Self::OtherBuild => {
                "raytrace and raytrace-mpi are of different versions; install both again".into()
            }
            Self::OutOfMemory => {
                format!("{child} ran out of the host's memory; raise ulimit -v or the job's memory")
            }
            Self::Died(Some(status)) => format!("{child} died ({status})"),
            Self::Died(None) => format!("{child} died"),
        }
    }
}

/// The first thing that a child process does. Its standard input is the socket.
pub(crate) fn connect_to_parent() -> UnixStream {
    // SAFETY: nothing in this process owns a descriptor yet, and no handler is displaced. Those
    // inherited from a rank would keep its launcher waiting; signals are the rank's business.
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGUSR1] {
            libc::signal(signal, libc::SIG_IGN);
        }
    }
    heap::OUT_OF_MEMORY_STATUS.store(OUT_OF_MEMORY, Ordering::Relaxed);
    if env::args_os().nth(2).is_none_or(|build| build != *build_name()) {
        exit(OTHER_BUILD.into());
    }
    io::stdin().as_fd().try_clone_to_owned().map_or_else(|_| exit(0), UnixStream::from)
}

impl<Request: Message + Send + 'static, Reply: Message + Send + 'static> Child<Request, Reply> {
    /// Runs `executable` with `argument` and the name of this build. Without one, `serve` runs on a
    /// thread, which cannot be killed.
    pub fn spawn(
        executable: Option<&Path>,
        argument: &str,
        serve: fn(&UnixStream),
    ) -> io::Result<Self> {
        let (socket, far_end) = UnixStream::pair()?;
        let (running, thread_ended) = unbounded();
        let child = match executable {
            Some(program) => {
                Some(command(program, argument).stdin(OwnedFd::from(far_end)).spawn()?)
            }
            None => {
                let life = move || {
                    let _running = running;
                    serve(&far_end)
                };
                thread::Builder::new().spawn(life).map(|_| None)?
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
        Ok(Self { child, thread_ended, socket, requests, replies })
    }
}

impl<Request, Reply> Child<Request, Reply> {
    /// If the process is gone, its replies will say so.
    pub fn send(&self, request: Request) {
        _ = self.requests.send(request);
    }

    /// After an error among the replies.
    pub fn ending(&mut self) -> Ending {
        let status = self.reap();
        match status.and_then(|status| u8::try_from(status.code()?).ok()) {
            Some(OTHER_BUILD) => Ending::OtherBuild,
            Some(OUT_OF_MEMORY) => Ending::OutOfMemory,
            _ => Ending::Died(status),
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

impl<Request, Reply> Drop for Child<Request, Reply> {
    fn drop(&mut self) {
        _ = self.socket.shutdown(Shutdown::Both);
        _ = self.child.as_mut().map(process::Child::kill);
        self.reap();
        // If the process ended first, a driver's exit handlers would run beside the thread's calls.
        _ = self.thread_ended.recv_timeout(THREAD_END);
    }
}

/// Uses no `pre_exec`, which would turn `posix_spawn` into a `fork` that InfiniBand may not survive.
fn command(executable: &Path, argument: &str) -> Command {
    let mut command = Command::new(executable);
    command
        .args([argument, &build_name()])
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

#[test]
fn child_on_a_thread_has_ended_when_it_is_dropped() {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Nothing;
    impl Message for Nothing {
        fn payload(&mut self) -> Option<&mut Vec<u64>> {
            None
        }
    }
    static HAS_ENDED: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
    let serve = |socket: &UnixStream| {
        _ = protocol::receive::<Nothing>(socket);
        thread::sleep(Duration::from_millis(100));
        HAS_ENDED.store(true, Ordering::Relaxed);
    };
    drop(Child::<Nothing, Nothing>::spawn(None, "", serve).unwrap());
    assert!(HAS_ENDED.load(Ordering::Relaxed));
}
