//! The examples' `--device` flag.

use anyhow::{Result, bail};
use burn::tensor::Device;

#[derive(clap::Parser)]
#[command(about = None)]
pub struct Flag {
    /// `flex`; or `cuda`, `wgpu` or a server's `ws://HOST:PORT`, with the feature of that name or
    /// `remote`.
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
            let host = burn::remote::RemoteHost::websocket(url);
            let device = Device::remote_options(&host).init()?;
            match burn_scan::remote::use_server_kernels(&device) {
                Ok(()) => device,
                // A plain Burn server has closed that connection.
                Err(_) => Device::remote_options(&host).init()?,
            }
        }
        _ => bail!("this build has no such device; try `--features cuda`, `wgpu` or `remote`"),
    })
}
