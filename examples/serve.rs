//! Serves a device on loopback, with the ops' kernels, for the other examples'
//! `--device kernels+ws://127.0.0.1:3000`.

#[path = "support/device.rs"]
mod device;

use std::net::TcpListener;

use burn::server::{RemoteServer, WebSocketTransport};
use clap::Parser;

fn main() -> anyhow::Result<()> {
    let device = device::Flag::parse().device;
    let server = burn_scan::remote::register_ops(RemoteServer::new([device.clone()]), &device);
    let listener = TcpListener::bind("127.0.0.1:3000")?;
    println!("Serving on ws://{}", listener.local_addr()?);
    Ok(server.serve(WebSocketTransport::from_listener(listener))?)
}
