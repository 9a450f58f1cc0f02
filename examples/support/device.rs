//! The examples' `--device` flag.

use anyhow::{Result, bail};
use burn::tensor::Device;

#[derive(clap::Parser)]
#[command(about = None)]
pub struct Flag {
    /// The device to run on: `flex`, `cuda`, `wgpu` or a server's `ws://HOST:PORT`.
    ///
    /// `cuda` and `wgpu` need the Cargo feature of the same name, and a server needs the feature
    /// `remote`. If the server has registered this library's ops, `kernels+ws://HOST:PORT` uses its
    /// kernels for them.
    #[arg(long, default_value = "flex", value_parser = named)]
    pub device: Device,
}

pub fn named(name: &str) -> Result<Device> {
    Ok(match name {
        "flex" => Device::flex(),
        #[cfg(feature = "cuda")]
        "cuda" => Device::cuda(0),
        #[cfg(feature = "wgpu")]
        "wgpu" => Device::wgpu(burn::tensor::DeviceKind::DefaultDevice),
        #[cfg(feature = "remote")]
        url if url.starts_with("ws://") => {
            Device::remote_options(&burn::remote::RemoteHost::websocket(url)).init()?
        }
        #[cfg(feature = "remote")]
        _ if let Some(url) = name.strip_prefix("kernels+") => {
            let device = named(url)?;
            burn_scan::remote::use_server_kernels(&device)?;
            device
        }
        _ => bail!("this build has no such device; try `--features cuda`, `wgpu` or `remote`"),
    })
}
