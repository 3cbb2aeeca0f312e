//! The live viewer: a web server whose pages steer one view, which a session renders job after job.

mod access;
mod camera_path;
mod controller;
mod description;
mod devices;
mod encoder;
mod flags;
mod http;
mod hub;
mod pacing;
mod rate_limit;
mod request;
mod server;
mod socket;
mod view;
mod warnings;

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::error::Result;
use crate::session::Session;
use access::Access;
use controller::Controller;
use devices::Devices;
pub(crate) use flags::{Flags, quoted};
use hub::Hub;
use warnings::Warnings;

pub(crate) struct Options<'a> {
    pub flags: Flags,
    pub listener: TcpListener,
    /// By which a browser may know this host, beside `localhost` and its address.
    pub host_names: Vec<String>,
    /// Set to end the viewer.
    pub stop: &'a AtomicBool,
    /// Gets the page's path, which holds the token, once the scene is loaded.
    pub on_ready: &'a dyn Fn(&str) -> Result<()>,
    pub on_warning: &'a dyn Fn(&str),
}

/// Serves until it is stopped, or no device is left.
pub(crate) fn run(session: Session, options: Options) -> Result<()> {
    let Options { flags, listener, host_names, stop, on_ready, on_warning } = options;
    let (access, hub) = (Access::new(host_names)?, Arc::new(Hub::new()));
    let devices = Devices::new(session, &hub, stop, Warnings::new(&hub, on_warning));
    let mut controller = Controller::new(flags, hub.clone(), devices)?;
    crate::heap::keep_freed_memory();
    let path = format!("/{}/", access.token);
    server::start(listener, access, hub.clone());
    on_ready(&path)?;
    controller.run(stop)
}
