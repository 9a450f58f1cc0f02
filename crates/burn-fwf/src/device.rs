//! What the filter has to know about a device.

use burn::tensor::{DType, Device};

/// Whether it is one of CubeCL's, and `burn-scan` has its kernels.
pub(crate) fn is_gpu(device: &Device) -> bool {
    runs_shaders(device).is_some()
}

/// Whether features can be formed in f64. Shaders may have that type, but have no `exp` for it.
pub(crate) fn has_f64(device: &Device) -> bool {
    device.supports_dtype(DType::F64) && runs_shaders(device) != Some(true)
}

#[cfg(feature = "cube")]
fn runs_shaders(device: &Device) -> Option<bool> {
    use burn::backend::{DispatchDevice, RuntimeId};
    match device.clone().without_autodiff().as_dispatch() {
        DispatchDevice::Cube(device) => Some(device.runtime() == RuntimeId::Wgpu),
        #[allow(unreachable_patterns, reason = "there may be no other backend")]
        _ => None,
    }
}

#[cfg(not(feature = "cube"))]
fn runs_shaders(_: &Device) -> Option<bool> {
    None
}
