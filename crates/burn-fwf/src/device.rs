//! What the filter has to know about a device.

use burn::tensor::{DType, Device};

/// Where a device's tensors are.
#[derive(Clone, Copy, PartialEq)]
#[allow(dead_code, reason = "each but the host needs a feature")]
pub(crate) enum Place {
    Host,
    Gpu,
    /// A GPU that runs shaders, which may have f64 but have no `exp` for it.
    Shaders,
    /// A server, whose device may be any of the others.
    Remote,
}

impl Place {
    pub fn of(device: &Device) -> Self {
        #[cfg(any(feature = "cube", feature = "remote"))]
        use burn::backend::DispatchDevice;
        match device.clone().without_autodiff().as_dispatch() {
            #[cfg(feature = "cube")]
            DispatchDevice::Cube(device) => match device.runtime() {
                burn::backend::RuntimeId::Wgpu => Self::Shaders,
                _ => Self::Gpu,
            },
            #[cfg(feature = "remote")]
            DispatchDevice::Remote(_) => Self::Remote,
            #[allow(unreachable_patterns, reason = "there may be no other backend")]
            _ => Self::Host,
        }
    }
}

/// Whether its tensors are cheap to read.
pub(crate) fn is_host(device: &Device) -> bool {
    Place::of(device) == Place::Host
}

/// Whether features can be formed in f64.
pub(crate) fn has_f64(device: &Device) -> bool {
    device.supports_dtype(DType::F64) && Place::of(device) != Place::Shaders
}
