//! Accepts connections, and answers each with the page's files, a download or the WebSocket.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::access::Access;
use super::camera_path::SavedPath;
use super::http::{Head, Response};
use super::hub::{Hub, Rendered};
use super::rate_limit::RateLimit;
use super::socket;

/// Connections that have not shown the token yet. A new one ends the oldest, so idle ones lock nobody out.
const MOST_STRANGERS: usize = 64;
/// Of those with the token.
const REQUESTS_PER_SECOND: u32 = 100;
const MOST_ADMITTED: usize = 64;
/// Closing with unread bytes would cost the peer its response, so this much is read for this long.
const LINGER_BYTES: u64 = 1 << 20;
const LINGER: Duration = Duration::from_millis(500);

const SCRIPT: &str = "text/javascript; charset=utf-8";
/// Each with its path and its type.
const FILES: [(&str, &str, &str); 9] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("/main.js", SCRIPT, include_str!("page/main.js")),
    ("/camera.js", SCRIPT, include_str!("page/camera.js")),
    ("/connection.js", SCRIPT, include_str!("page/connection.js")),
    ("/exports.js", SCRIPT, include_str!("page/exports.js")),
    ("/navigation.js", SCRIPT, include_str!("page/navigation.js")),
    ("/panel.js", SCRIPT, include_str!("page/panel.js")),
    ("/status.js", SCRIPT, include_str!("page/status.js")),
];

struct Server {
    access: Access,
    hub: Arc<Hub>,
    strangers: Mutex<VecDeque<Arc<TcpStream>>>,
    rate: Mutex<RateLimit>,
    /// Each admitted connection holds a clone.
    admitted: Arc<()>,
    /// One image is encoded at a time.
    saving: Mutex<()>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// Its threads last as long as the process.
pub(super) fn start(listener: TcpListener, access: Access, hub: Arc<Hub>) {
    let (strangers, admitted, saving) = Default::default();
    let rate = RateLimit::per_second(REQUESTS_PER_SECOND).into();
    let server = Arc::new(Server { access, hub, strangers, rate, admitted, saving });
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            if stream.and_then(|stream| server.clone().accept(stream.into())).is_err() {
                // Descriptors or threads have run out, for now.
                std::thread::sleep(Duration::from_millis(100));
            }
        }
    });
}

impl Server {
    fn accept(self: Arc<Self>, stream: Arc<TcpStream>) -> io::Result<()> {
        let mut strangers = lock(&self.strangers);
        if strangers.len() == MOST_STRANGERS {
            strangers.pop_front().inspect(|oldest| _ = oldest.shutdown(Shutdown::Both));
        }
        strangers.push_back(stream.clone());
        drop(strangers);
        let serve = move || {
            _ = self.serve(&stream);
            self.forget(&stream);
        };
        std::thread::Builder::new().spawn(serve).map(drop)
    }

    fn forget(&self, stream: &Arc<TcpStream>) {
        lock(&self.strangers).retain(|other| !Arc::ptr_eq(other, stream));
    }

    fn serve(&self, stream: &Arc<TcpStream>) -> io::Result<()> {
        stream.set_nodelay(true)?;
        stream.set_write_timeout(Some(socket::SILENCE))?;
        let (local, mut _place) = (stream.local_addr()?.ip(), None);
        let response = Head::read(stream).and_then(|head| {
            let path = self.access.admit(&head, local).ok_or_else(|| {
                Response::text("403 Forbidden", "Open the address that `raytrace view` printed.")
            })?;
            let is_busy = Arc::strong_count(&self.admitted) > MOST_ADMITTED;
            if is_busy || lock(&self.rate).take(Instant::now()).is_err() {
                return Err(Response::text(
                    "429 Too Many Requests",
                    "Too many requests; try again.",
                ));
            }
            _place = Some(self.admitted.clone());
            self.forget(stream);
            match (head.method.as_str(), path) {
                ("GET", "/socket") => socket::serve(stream, &head, &self.hub),
                ("GET", _) => Err(self.get(path)),
                _ => Err(Response::text("405 Method Not Allowed", "Only GET is served.")
                    .with("Allow", "GET".into())),
            }
        });
        response.or_else(|response| response.send(stream))?;
        stream.shutdown(Shutdown::Write)?;
        stream.set_read_timeout(Some(LINGER))?;
        io::copy(&mut (&**stream).take(LINGER_BYTES), &mut io::sink()).map(drop)
    }

    fn get(&self, path: &str) -> Response {
        match (path, FILES.iter().find(|file| file.0 == path)) {
            (_, Some(&(_, content_type, text))) => Response::new(content_type, text),
            ("", _) => Response::text("308 Permanent Redirect", "The address ends in a slash.")
                .with("Location", format!("/{}/", self.access.token)),
            ("/image.png", _) => self.image(),
            ("/path.toml", _) => self.scene_file(),
            _ => Response::text("404 Not Found", "There is no such page."),
        }
    }

    fn image(&self) -> Response {
        let _alone = lock(&self.saving);
        let Some(picture) = self.hub.picture().filter(|it| !it.rendered.is_draft) else {
            return Response::text(
                "409 Conflict",
                "The picture is still a draft; let the camera rest.",
            );
        };
        let Rendered { view, shot, snapshot, .. } = &picture.rendered;
        let spp = shot.settings.spp;
        match shot.outputs.png(&snapshot.picture(shot)) {
            Ok(png) => download("image/png", png, &view.image_name(spp), &view.command(spp)),
            Err(error) => Response::text("500 Internal Server Error", error),
        }
    }

    fn scene_file(&self) -> Response {
        let (view, path) = self.hub.path().expect("the view is published before the server starts");
        match path.scene_file(&view) {
            Ok(SavedPath { name, text, command }) => {
                download("application/toml", text.into(), &name, &command)
            }
            Err(error) => Response::text("409 Conflict", error),
        }
    }
}

/// `command` is the one that goes with the file.
fn download(content_type: &str, bytes: Vec<u8>, name: &str, command: &str) -> Response {
    Response::new(content_type, bytes)
        .with("Content-Disposition", format!("attachment; filename=\"{name}\""))
        .with("Raytrace-Command", utf8_percent_encode(command, NON_ALPHANUMERIC).to_string())
}
