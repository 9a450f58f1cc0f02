//! The `--device` flag of builds with a GPU feature.

use anyhow::{Context, Result};
use burn::tensor::{Device, DeviceType};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum DeviceName {
    /// This machine's processor
    Cpu,
    /// The first NVIDIA GPU
    #[cfg(feature = "cuda")]
    Cuda,
    /// The first GPU that Vulkan, Metal or DirectX offers
    #[cfg(feature = "wgpu")]
    Wgpu,
}

impl DeviceName {
    /// Opens the device. It checks first that the GPU exists, because a missing one would cause a
    /// panic in the middle of the fit.
    pub fn open(self) -> Result<Device> {
        let (kind, name) = match self {
            Self::Cpu => return Ok(Device::flex()),
            #[cfg(feature = "cuda")]
            Self::Cuda => (DeviceType::Cuda, "CUDA"),
            #[cfg(feature = "wgpu")]
            Self::Wgpu => (DeviceType::Wgpu, "wgpu"),
        };
        let first = Device::enumerate(kind).into_iter().next();
        first.with_context(|| format!("this machine has no {name} device; leave out --device"))
    }
}
