//! The GPU that the conformance tests and the report run on.

#![cfg(feature = "device")]

use std::sync::Arc;

use burn::{backend::DispatchDevice, tensor::Device};
use cubecl::prelude::DeviceProperties;

/// The first CUDA device if that feature is on, or else wgpu's default adapter.
pub fn device() -> Device {
    cfg_select! {
        feature = "cuda" => Device::cuda(0),
        _ => Device::wgpu(burn::tensor::DeviceKind::DefaultDevice),
    }
}

/// What CubeCL knows about [`device`].
pub fn properties() -> Arc<DeviceProperties> {
    match device().as_dispatch() {
        DispatchDevice::Cube(device) => device.client().properties_shared(),
        other => unreachable!("{other:?} is not a GPU"),
    }
}
