//! The GPU that the conformance tests and the report run on.

#![cfg(feature = "device")]

use std::sync::Arc;

use burn::{backend::DispatchDevice, tensor::Device};
use cubecl::prelude::DeviceProperties;

/// The first CUDA device, or wgpu's default adapter. A build that has both runtimes uses CUDA unless
/// `GPU_RUNTIME` is `wgpu`.
pub fn device() -> Device {
    match std::env::var("GPU_RUNTIME").ok().as_deref() {
        #[cfg(feature = "cuda")]
        None | Some("cuda") => Device::cuda(0),
        #[cfg(feature = "wgpu")]
        #[allow(unreachable_patterns, reason = "CUDA is the default where it is built")]
        None | Some("wgpu") => Device::wgpu(burn::tensor::DeviceKind::DefaultDevice),
        other => panic!("GPU_RUNTIME is {other:?}, which is not a runtime of this build"),
    }
}

/// What CubeCL knows about [`device`].
pub fn properties() -> Arc<DeviceProperties> {
    match device().as_dispatch() {
        DispatchDevice::Cube(device) => device.client().properties_shared(),
        other => unreachable!("{other:?} is not a GPU"),
    }
}
