//! The inside of a device process: it opens a device, loads the scene and renders what it is sent.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, unbounded};

use super::cuda::{self, Gpu};
use super::{Backend, DeviceSpec, Lane, Pulse, Reply, Request, cpu};
use crate::compile::{CompiledScene, SharedBytes};
use crate::protocol::{self, Cause, DeviceInfo, Failure, Remedy};

/// The whole life of a device process, whose standard input is a socket to its worker.
pub(crate) fn serve_parent() -> ! {
    // SAFETY: nothing in this process owns a descriptor yet, and no handler is displaced. Those
    // inherited from a rank would keep its launcher waiting; signals are the rank's business.
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGUSR1] {
            libc::signal(signal, libc::SIG_IGN);
        }
    }
    crate::heap::keep_freed_memory();
    // Without the exit handlers: the driver's may hang.
    use signal_hook::low_level::exit;
    if let Ok(socket) = std::io::stdin().as_fd().try_clone_to_owned() {
        let socket = UnixStream::from(socket);
        let to_parent = socket.try_clone().expect("a descriptor is free");
        std::panic::set_hook(Box::new(move |panic| {
            let failure =
                Failure::new(Cause::Crash, Remedy::Retry, format!("the device process {panic}"));
            _ = protocol::send(&to_parent, Reply::Failed(failure));
            exit(1)
        }));
        serve(&socket, || exit(0));
    }
    exit(0)
}

/// Serves requests until the socket closes. `on_close` is called then, whatever the device is doing.
pub(super) fn serve(socket: &UnixStream, on_close: impl FnOnce() + Send) {
    let ((to_device, requests), (replies, outbox)) = (unbounded(), unbounded());
    let pulse = Pulse::default();
    thread::scope(|scope| {
        scope.spawn(move || {
            while protocol::receive::<Request>(socket)
                .is_ok_and(|request| to_device.send(request).is_ok())
            {}
            on_close();
        });
        scope.spawn(|| {
            loop {
                _ = match outbox.recv_timeout(Duration::from_millis(200)) {
                    Ok(reply) => protocol::send(socket, reply),
                    Err(RecvTimeoutError::Timeout) if pulse.has_beaten() => {
                        protocol::send(socket, Reply::Progress)
                    }
                    Err(RecvTimeoutError::Timeout) => continue,
                    Err(RecvTimeoutError::Disconnected) => return,
                };
            }
        });
        let server = Server { requests, replies, pulse: &pulse };
        if let Err(failure) = server.run() {
            server.reply(Reply::Failed(failure));
        }
        // The worker hangs up once it has read why.
        server.requests.iter().for_each(drop);
    });
}

struct Server<'a> {
    requests: Receiver<Request>,
    replies: Sender<Reply>,
    pulse: &'a Pulse,
}

fn hopeless(error: impl ToString) -> Failure {
    Failure::new(Cause::Error, Remedy::None, error.to_string())
}

impl Server<'_> {
    fn reply(&self, reply: Reply) {
        _ = self.replies.send(reply);
    }

    fn run(&self) -> Result<(), Failure> {
        let Ok(Request::Open(spec)) = self.requests.recv() else { return Ok(()) };
        spec.upset_start()?;
        let no_driver =
            (spec.backend == Backend::Auto).then(cuda::find_driver).and_then(Result::err);
        let gpu = match spec.backend {
            Backend::Cuda | Backend::Auto if no_driver.is_none() => {
                let gpus = cuda::start_driver(spec.gpu)?;
                self.reply(Reply::Found { gpus, chosen: spec.gpu % gpus });
                Some(Gpu::open(spec.gpu % gpus, gpus, spec.names_nvrtc)?)
            }
            _ => None,
        };
        self.reply(Reply::Opened(gpu.as_ref().map(|gpu| gpu.info.clone()).unwrap_or_else(|| {
            let fallback = no_driver.map(|_| "no CUDA driver was found".into());
            DeviceInfo { name: cpu::name(), threads: spec.threads, gpu: None, fallback }
        })));

        let Ok(Request::Load(path)) = self.requests.recv() else { return Ok(()) };
        let pool = cpu::threads(&spec).map_err(hopeless)?;
        let scene = pool
            .install(|| CompiledScene::from_bytes(SharedBytes::open(&path)?))
            .map_err(hopeless)?;
        let loaded = gpu.as_ref().map(|gpu| gpu.load(&scene)).transpose()?;
        let lanes = match &loaded {
            Some(loaded) => loaded.lanes()?,
            None => vec![Box::new(|batch: &_, pulse: &_| {
                Ok(pool.install(|| cpu::render(&scene, batch, pulse)))
            }) as Lane],
        };
        let clock = Mutex::new(SharedClock { at: Instant::now(), users: 0, seconds: 0.0 });
        thread::scope(|scope| {
            for lane in lanes {
                scope.spawn(|| self.work(lane, &spec, &clock));
            }
        });
        Ok(())
    }

    fn work(&self, mut lane: Lane, spec: &DeviceSpec, clock: &Mutex<SharedClock>) {
        let read = |change| clock.lock().expect("a panic ends the process").read(change);
        while let Ok(Request::Render(lease, batch)) = self.requests.recv() {
            let (start, seconds_before) = (Instant::now(), read(1));
            let mut block = match lane(&batch, self.pulse) {
                Ok(block) => block,
                Err(failure) => return self.reply(Reply::Failed(failure)),
            };
            if lease.is_some() {
                spec.upset_lease(&mut block, start, self.pulse);
            }
            self.reply(Reply::Rendered { lease, seconds: read(-1) - seconds_before, block });
        }
    }
}

/// Divides time among the lanes that work in it, so that leases' times add up to the device's.
struct SharedClock {
    at: Instant,
    users: i32,
    seconds: f64,
}

impl SharedClock {
    fn read(&mut self, new_users: i32) -> f64 {
        let before = std::mem::replace(&mut self.at, Instant::now());
        self.seconds += (self.at - before).as_secs_f64() / f64::from(self.users.max(1));
        self.users += new_users;
        self.seconds
    }
}
