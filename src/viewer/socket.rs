//! A page's WebSocket: requests come in as JSON, and news goes out as JSON and pictures.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tungstenite::handshake::derive_accept_key;
use tungstenite::protocol::frame::coding::CloseCode;
use tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tungstenite::{Message as Frame, WebSocket};

use super::http::{Head, Response};
use super::hub::{Hub, MOST_PAGES, PageId, Picture};
use super::rate_limit::RateLimit;
use super::request::Message;
use crate::error::Error;

const MOST_MESSAGE_BYTES: usize = 4096;
/// More are read late, which holds their sender back.
const MESSAGES_PER_SECOND: u32 = 1000;
/// A browser answers pings by itself, so a page that is silent for longer is gone.
const PING: Duration = Duration::from_secs(10);
pub(super) const SILENCE: Duration = Duration::from_secs(60);

/// One thread reads and another writes, but the reader writes too: pongs, and the last frame.
#[derive(Clone, Copy)]
struct Shared<'a> {
    stream: &'a TcpStream,
    writing: &'a Mutex<()>,
}

impl Read for Shared<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.stream.read(bytes)
    }
}

impl Write for Shared<'_> {
    /// It is given whole frames, and writes them whole.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let _alone = self.writing.lock().expect("nothing panics with the lock");
        self.stream.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Returns when the page has gone. An error is the response to a request that is not taken up.
pub(super) fn serve(mut stream: &TcpStream, head: &Head, hub: &Hub) -> Result<(), Response> {
    let is_upgrade = head.all("upgrade").iter().any(|it| it.eq_ignore_ascii_case("websocket"));
    let (true, ["13"], [key]) =
        (is_upgrade, &head.all("sec-websocket-version")[..], &head.all("sec-websocket-key")[..])
    else {
        return Err(Response::text("400 Bad Request", "This address is for a WebSocket."));
    };
    let page = hub.join().ok_or_else(|| {
        Response::text("503 Service Unavailable", format!("{MOST_PAGES} pages are open already."))
    })?;
    let accepted = format!(
        "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
         Sec-WebSocket-Accept: {}\r\n\r\n",
        derive_accept_key(key.as_bytes())
    );
    // A failure shows again in the first read.
    _ = stream.set_read_timeout(Some(SILENCE)).and_then(|()| stream.write_all(accepted.as_bytes()));
    let config = WebSocketConfig::default()
        .read_buffer_size(MOST_MESSAGE_BYTES)
        .max_message_size(Some(MOST_MESSAGE_BYTES))
        .max_frame_size(Some(MOST_MESSAGE_BYTES));
    let shared = Shared { stream, writing: &Mutex::new(()) };
    let socket = || WebSocket::from_raw_socket(shared, Role::Server, Some(config));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            send_news(socket(), hub, page);
            _ = stream.shutdown(Shutdown::Read);
        });
        read_requests(socket(), hub, page);
        hub.leave(page);
    });
    Ok(())
}

fn read_requests(mut socket: WebSocket<Shared>, hub: &Hub, page: PageId) {
    let mut limit = RateLimit::per_second(MESSAGES_PER_SECOND);
    loop {
        while let Err(wait) = limit.take(Instant::now()) {
            std::thread::sleep(wait);
        }
        let message = match socket.read() {
            Ok(Frame::Text(text)) => Message::parse(&text),
            Ok(Frame::Binary(_)) => Err(Error::Input("a message must be JSON, as text".into())),
            Ok(_) => continue,
            Err(tungstenite::Error::Capacity(_)) => {
                let reason = format!("a message has at most {MOST_MESSAGE_BYTES} bytes").into();
                _ = socket.close(Some(CloseFrame { code: CloseCode::Size, reason }));
                return;
            }
            Err(_) => return,
        };
        match message.map(Message::into_request) {
            Ok(Some((serial, request))) => hub.submit(page, serial, request),
            Ok(None) => hub.on_drawn(page),
            Err(error) => hub.refuse(&[page], &error),
        }
    }
}

fn send_news(mut socket: WebSocket<Shared>, hub: &Hub, page: PageId) {
    let mut pinged_at = Instant::now();
    while let Some(news) = hub.wait_for_news(page, PING) {
        let mut frames = Vec::from_iter(news.texts.into_iter().map(Frame::text));
        frames.extend(news.picture.map(|picture| Frame::binary(packed(&picture, page))));
        if pinged_at.elapsed() >= PING {
            pinged_at = Instant::now();
            frames.push(Frame::Ping(Default::default()));
        }
        if frames.into_iter().any(|frame| socket.write(frame).is_err()) || socket.flush().is_err() {
            return;
        }
    }
}

/// The length of a header in four little-endian bytes, that header in JSON, and the JPEG.
fn packed(Picture { rendered, header, jpeg }: &Picture, page: PageId) -> Vec<u8> {
    let mut header = header.clone();
    header["serial"] = rendered.serials.get(&page).copied().unwrap_or(0).into();
    let header = header.to_string();
    [&(header.len() as u32).to_le_bytes(), header.as_bytes(), jpeg].concat()
}
