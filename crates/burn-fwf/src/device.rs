//! What the filter has to know about a device.

use burn::{
    backend::DispatchDevice,
    tensor::{DType, Device, Tensor, TensorData, kind::Basic},
};

use crate::FwfError;

/// On the host, a batch of about this many numbers stays in the second-level cache.
const HOST_BATCH_NUMBERS: usize = 1 << 16;

/// A batch has at least this many rows. Each batch takes a pass over the Gram matrix, which would
/// outweigh the products of fewer rows.
const FEWEST_BATCH_ROWS: usize = 250;

/// On a GPU or a server a batch has this many numbers, so that its work outweighs the cost of
/// reading its sums back.
const DEVICE_BATCH_NUMBERS: usize = 1 << 22;

/// The kind of hardware that holds a device's tensors.
#[derive(Clone, Copy, PartialEq)]
#[allow(dead_code, reason = "GPUs are told apart only when a feature names them")]
pub(crate) enum DeviceKind {
    Host,
    /// A GPU that has `exp` for f64.
    Gpu,
    /// A GPU that runs shaders, which may have f64 but have no `exp` for it.
    Shaders,
    /// A server, or a backend that another crate turned on. It may be any of the others.
    Unknown,
}

impl DeviceKind {
    pub fn of(device: &Device) -> Self {
        match device.clone().without_autodiff().as_dispatch() {
            DispatchDevice::Flex(_) => Self::Host,
            #[cfg(feature = "ndarray")]
            DispatchDevice::NdArray(_) => Self::Host,
            #[cfg(feature = "cube")]
            DispatchDevice::Cube(device) => match device.runtime() {
                burn::backend::RuntimeId::Wgpu => Self::Shaders,
                _ => Self::Gpu,
            },
            #[allow(unreachable_patterns, reason = "there may be no other backend")]
            _ => Self::Unknown,
        }
    }
}

/// Whether the device's tensors are in main memory, and so cheap to read.
pub(crate) fn is_host(device: &Device) -> bool {
    DeviceKind::of(device) == DeviceKind::Host
}

/// Whether features can be formed in f64.
pub(crate) fn has_f64(device: &Device) -> bool {
    device.supports_dtype(DType::F64) && DeviceKind::of(device) != DeviceKind::Shaders
}

/// The widest dtype that is known to work. An unknown device may have f64 but no `exp` for it.
pub(crate) fn widest_dtype(device: &Device) -> DType {
    if DeviceKind::of(device) != DeviceKind::Unknown && has_f64(device) {
        DType::F64
    } else {
        DType::F32
    }
}

/// Returns how many rows of this many columns to work on at once. Off the host, a pole bank stores
/// a copy of the columns for each pole, so batches shrink with the number of poles.
pub(crate) fn batch_rows(device: &Device, columns: usize, poles: usize) -> usize {
    match is_host(device) {
        true => host_batch_rows(columns),
        false => DEVICE_BATCH_NUMBERS.div_ceil(columns * poles.max(1)),
    }
}

pub(crate) fn host_batch_rows(columns: usize) -> usize {
    (HOST_BATCH_NUMBERS / (columns + 8)).max(FEWEST_BATCH_ROWS)
}

/// Why reading a tensor on the host cannot fail.
pub(crate) const READABLE: &str = "the host's tensors are plain memory";

/// The device on which forecasters and steppers keep their filters.
pub(crate) fn host() -> Device {
    Device::flex()
}

pub(crate) fn host_tensor<const D: usize>(values: Vec<f64>, shape: [usize; D]) -> Tensor<D> {
    Tensor::from_data(TensorData::new(values, shape), (&host(), DType::F64))
}

/// A tensor's values, in row-major order.
pub(crate) fn read<const D: usize, K: Basic>(tensor: Tensor<D, K>) -> Result<Vec<f64>, FwfError> {
    tensor.try_into_vec_as().map_err(|error| FwfError::Unreadable(error.to_string()))
}

/// [`read`], for a tensor on the host.
pub(crate) fn host_values<const D: usize>(tensor: Tensor<D>) -> Vec<f64> {
    read(tensor).expect(READABLE)
}
