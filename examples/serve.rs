//! Runs a Burn server on this machine, so that the other examples can use its device remotely.
//!
//! `register_ops` gives the server this library's kernels. To use them, run another example with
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
