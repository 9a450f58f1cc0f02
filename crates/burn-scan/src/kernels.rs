//! Which of this crate's kernels a device can run.

#[cfg(feature = "remote")]
use std::sync::RwLock;

use burn::backend::{DispatchDevice, DispatchTensor, DispatchTensorKind, TensorMetadata};

use crate::{
    gpu_limits::GpuLimits,
    tuning::{Engine, Tuning},
};

/// The engine behind a device, which may be in this process or on a server.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "remote", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Kernels {
    Cpu,
    #[allow(dead_code, reason = "a build may have no way to reach a GPU")]
    Gpu(GpuLimits),
}

/// The remote devices whose servers are known to have registered the ops.
#[cfg(feature = "remote")]
static SERVED: RwLock<Vec<(DispatchDevice, Kernels)>> = RwLock::new(Vec::new());

impl Kernels {
    /// The kernels for an op on this tensor, or nothing if it goes to the portable engine.
    #[inline]
    pub fn of(tensor: &DispatchTensor, tuning: Tuning) -> Option<Self> {
        match tuning.engine {
            Engine::Portable => None,
            Engine::Auto if is_on_host(&tensor.kind) => Some(Self::Cpu),
            Engine::Auto => match Self::of_device(&tensor.kind.device())? {
                Self::Cpu => Some(Self::Cpu),
                Self::Gpu(limits) => Some(Self::Gpu(tuning.gpu.limits.unwrap_or(limits))),
            },
        }
    }

    pub fn of_device(device: &DispatchDevice) -> Option<Self> {
        #[allow(unreachable_patterns, reason = "other crates can enable more backends")]
        match device {
            DispatchDevice::Autodiff(inner) => Self::of_device(inner),
            #[cfg(feature = "flex")]
            DispatchDevice::Flex(_) => Some(Self::Cpu),
            #[cfg(feature = "ndarray")]
            DispatchDevice::NdArray(_) => Some(Self::Cpu),
            #[cfg(feature = "cube")]
            DispatchDevice::Cube(device) => Some(Self::Gpu(GpuLimits::of(&device.client()))),
            #[cfg(feature = "remote")]
            DispatchDevice::Remote(_) => {
                let served = SERVED.read().expect("nothing panics under this lock");
                served.iter().find(|(known, _)| known == device).map(|&(_, kernels)| kernels)
            }
            _ => None,
        }
    }

    /// Records which kernels a server has for one of its devices. Passing `None` removes the
    /// record.
    #[cfg(feature = "remote")]
    pub fn set_for_remote(device: &DispatchDevice, kernels: Option<Self>) {
        let mut served = SERVED.write().expect("nothing panics under this lock");
        served.retain(|(known, _)| known != device);
        served.extend(kernels.map(|kernels| (device.clone(), kernels)));
    }
}

/// Whether an op on this tensor goes to the CPU engine in this process.
pub(crate) fn uses_cpu_kernels(tensor: &DispatchTensor, tuning: Tuning) -> bool {
    tuning.engine == Engine::Auto && is_on_host(&tensor.kind)
}

fn is_on_host(kind: &DispatchTensorKind) -> bool {
    #[allow(unreachable_patterns, reason = "other crates can enable more backends")]
    match kind {
        DispatchTensorKind::Autodiff(inner) => is_on_host(inner),
        #[cfg(feature = "flex")]
        DispatchTensorKind::Flex(_) => true,
        #[cfg(feature = "ndarray")]
        DispatchTensorKind::NdArray(_) => true,
        _ => false,
    }
}

/// Whether the tensor is on the remote backend, whatever its server has registered.
pub(crate) fn is_remote(kind: &DispatchTensorKind) -> bool {
    match kind {
        DispatchTensorKind::Autodiff(inner) => is_remote(inner),
        #[cfg(feature = "remote")]
        DispatchTensorKind::Remote(_) => true,
        _ => false,
    }
}

/// Whether an op on these tensors joins Burn's graph, and so may have a backward pass.
pub(crate) fn any_in_graph(tensors: &[DispatchTensor]) -> bool {
    tensors.iter().any(|tensor| matches!(tensor.kind, DispatchTensorKind::Autodiff(_)))
}
