//! One HTTP request of a connection, and its response.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

const MOST_HEAD_BYTES: usize = 16 << 10;
const MOST_HEADERS: usize = 64;
const HEAD_TIME: Duration = Duration::from_secs(10);

/// The page runs only its own files, reaches only its own server, and cannot be framed.
const COMMON_HEADERS: &str = "\
Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; \
connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'\r\n\
Cross-Origin-Resource-Policy: same-origin\r\n\
Cross-Origin-Opener-Policy: same-origin\r\n\
Referrer-Policy: no-referrer\r\n\
X-Content-Type-Options: nosniff\r\n\
Cache-Control: no-store\r\n\
Connection: close\r\n";

pub(super) struct Head {
    pub method: String,
    /// Without its query.
    pub path: String,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
}

pub(super) struct Response {
    /// The code and its reason.
    status: &'static str,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
}

impl Head {
    /// Reads no body.
    pub fn read(mut stream: &TcpStream) -> Result<Self, Response> {
        let (deadline, mut bytes, mut length) =
            (Instant::now() + HEAD_TIME, [0; MOST_HEAD_BYTES], 0);
        while length < bytes.len() {
            let left = deadline.saturating_duration_since(Instant::now());
            let read = stream
                .set_read_timeout(Some(left))
                .and_then(|()| stream.read(&mut bytes[length..]));
            length += read.ok().filter(|&count| count > 0).ok_or_else(|| {
                Response::text("408 Request Timeout", "The request did not arrive in time.")
            })?;
            let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
            let mut request = httparse::Request::new(&mut headers);
            match request.parse(&bytes[..length]) {
                Ok(httparse::Status::Partial) => {}
                Ok(httparse::Status::Complete(_)) => return Ok(Self::of(&request)),
                Err(httparse::Error::TooManyHeaders) => break,
                Err(_) => return Err(Response::text("400 Bad Request", "This is not HTTP.")),
            }
        }
        Err(Response::text("431 Request Header Fields Too Large", "The request is too large."))
    }

    fn of(request: &httparse::Request) -> Self {
        let header = |it: &httparse::Header| {
            (it.name.to_ascii_lowercase(), String::from_utf8_lossy(it.value).into())
        };
        Self {
            method: request.method.unwrap_or_default().into(),
            path: request.path.and_then(|path| path.split('?').next()).unwrap_or_default().into(),
            headers: request.headers.iter().map(header).collect(),
        }
    }

    pub fn all(&self, name: &str) -> Vec<&str> {
        self.headers.iter().filter(|header| header.0 == name).map(|header| &*header.1).collect()
    }
}

impl Response {
    pub fn new(content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let headers = vec![("Content-Type", content_type.into())];
        Self { status: "200 OK", headers, body: body.into() }
    }

    pub fn text(status: &'static str, text: impl std::fmt::Display) -> Self {
        Self { status, ..Self::new("text/plain; charset=utf-8", format!("{text}\n")) }
    }

    /// `value` is printable ASCII.
    pub fn with(mut self, name: &'static str, value: String) -> Self {
        assert!(value.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
        self.headers.push((name, value));
        self
    }

    pub fn send(&self, mut stream: &TcpStream) -> io::Result<()> {
        let Self { status, headers, body } = self;
        let headers = String::from_iter(headers.iter().map(|it| format!("{}: {}\r\n", it.0, it.1)));
        let length = body.len();
        let head = format!(
            "HTTP/1.1 {status}\r\n{COMMON_HEADERS}{headers}Content-Length: {length}\r\n\r\n"
        );
        stream.write_all(head.as_bytes())?;
        stream.write_all(body)
    }
}
