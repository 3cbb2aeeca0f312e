//! `raytrace view`: opens the viewer's port, and says how to reach it.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use clap::{Arg, Args};

use super::flags::DeviceFlags;
use super::render::{check_injections, stop_on_signals};
use super::spec_flags::SpecFlags;
use super::terminal::{print_lines, warn};
use crate::error::{Error, Result};
use crate::host;
use crate::session::Session;
use crate::viewer::{self, Flags, quoted};

const DEFAULT_PORT: u16 = 8642;

/// Keys that mean nothing for one live picture, with what to do in their place.
const REFUSED: [(&[&str], &str); 3] = [
    (
        &[
            "output",
            "layers",
            "exr_precision",
            "depth_scale",
            "write_views",
            "views_format",
            "write_ids",
        ],
        "it writes no files; use Save image, or add the flag to the copied command",
    ),
    (
        &["turntable", "random_views", "views"],
        "it has one camera, which you move; Add key frame makes a path",
    ),
    (&["crop"], "it shows the whole frame; add the flag to the copied command"),
];

fn adapt(flag: Arg) -> Arg {
    match flag.get_id().as_str() {
        "size" => flag
            .help("Width and height in pixels [default: the browser's window]")
            .hide_default_value(true),
        "spp" => flag
            .help("Samples per pixel at which sharpening ends [default: the scene's, or 1024]")
            .hide_default_value(true),
        "frames" => flag.help("The frame of a series or an animation to begin at").value_name("N"),
        name if REFUSED.iter().any(|(names, _)| names.contains(&name)) => flag.hide(true),
        _ => flag,
    }
}

#[derive(Args)]
pub(super) struct ViewFlags {
    /// The port to listen on; 0 is any that is free [default: 8642, or any if that is taken]
    #[arg(long, value_name = "N", help_heading = "Viewer")]
    port: Option<u16>,
    /// The address or host name to listen on. Beyond loopback, the token and the pictures cross the
    /// network unencrypted
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1", help_heading = "Viewer")]
    listen: String,
    /// Rank 0 only hands out work and serves the page
    #[arg(long, help_heading = "Viewer")]
    pub dedicated_master: bool,
    #[command(flatten)]
    picture: SpecFlags,
    #[command(flatten)]
    pub device: DeviceFlags,
}

/// Fits the help of the picture's flags to the viewer.
pub(super) fn adapt_help(command: clap::Command) -> clap::Command {
    command.mut_args(adapt)
}

impl ViewFlags {
    fn check(&self) -> Result<()> {
        let given = |(names, reason): &(&[&str], &str)| {
            let flag =
                names.iter().find(|name| self.picture.words.contains_key(*name))?.replace('_', "-");
            Some(Error::Input(format!("--{flag} cannot be used with the viewer: {reason}")))
        };
        REFUSED.iter().find_map(given).map_or(Ok(()), Err)
    }

    fn bind(&self) -> Result<(TcpListener, SocketAddr)> {
        let (host, port) =
            (self.listen.trim_matches(['[', ']']), self.port.unwrap_or(DEFAULT_PORT));
        let listener = TcpListener::bind((host, port)).or_else(|error| match error.kind() {
            ErrorKind::AddrInUse if self.port.is_none() => TcpListener::bind((host, 0)),
            _ => Err(error),
        });
        listener
            .and_then(|listener| listener.local_addr().map(|address| (listener, address)))
            .map_err(|error| {
                let remedy = match error.kind() {
                    ErrorKind::AddrInUse | ErrorKind::PermissionDenied => {
                        "give another --port, or 0 for any"
                    }
                    _ => "--listen takes an address of this host, without a port",
                };
                Error::Input(format!("cannot listen on {host:?}, port {port}: {error}; {remedy}"))
            })
    }
}

/// The address to open, and the tunnel that leads to it.
fn directions(address: SocketAddr, path: &str) -> String {
    let (port, host) = (address.port(), host::name());
    let loopback = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port);
    let (direct, inside) = match address.ip().is_unspecified() {
        true => (format!("{host}:{port}"), loopback),
        false => (address.to_string(), address),
    };
    let user = std::env::var("USER").map(|user| user + "@").unwrap_or_default();
    let tunnel =
        [format!("{port}:{inside}"), user + &host].map(|word| quoted(word.as_ref())).join(" ");
    let then = match direct == loopback.to_string() {
        true => String::new(),
        false => format!("and then open http://{loopback}{path}\n"),
    };
    format!(
        "Open http://{direct}{path}\n\
         From another machine, first run this there, with -J LOGIN-NODE if you go through one:\n  \
         ssh -N -L {tunnel}\n{then}Ctrl-C ends the viewer.\n"
    )
}

pub(super) fn on_this_node(flags: &ViewFlags) -> Result<()> {
    run(flags, Session::local(flags.device.worker_options(0, 1)))
}

pub(super) fn run(flags: &ViewFlags, session: Session) -> Result<()> {
    flags.check()?;
    check_injections(&flags.device, session.rank_count())?;
    let ((listener, address), stop) = (flags.bind()?, Arc::default());
    let mut host_names = Vec::new();
    if !address.ip().is_loopback() {
        warn(format_args!(
            "listening on {address}, where the token and the pictures are not encrypted"
        ));
        host_names = vec![host::name(), flags.listen.clone()];
    }
    // While the scene loads, and under a launcher, a signal simply ends the process.
    let is_alone = session.rank_count().is_none();
    let on_ready = |path: &str| {
        if is_alone {
            stop_on_signals(&stop);
        }
        print_lines(directions(address, path))
    };
    let SpecFlags { scenes, words, .. } = &flags.picture;
    let options = viewer::Options {
        flags: Flags { scenes: scenes.clone(), words: words.clone() },
        listener,
        host_names,
        stop: &stop,
        on_ready: &on_ready,
        on_warning: &|warning| warn(warning),
    };
    viewer::run(session, options)
}
