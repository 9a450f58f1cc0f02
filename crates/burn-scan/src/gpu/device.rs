//! What the engine needs to know about a device, and to ask of it.

use std::{hash::Hash, sync::Arc};

use burn::tensor::{DType, Shape};
use cubecl::{
    features::{Plane, TypeUsage},
    future::reader::try_read_sync,
    prelude::{Client, DeviceProperties},
    server::Handle,
};

use super::{
    DeviceArray,
    arguments::Arguments,
    code::{Language, kind_of},
    launch::{KernelSource, Launch},
};
use crate::{
    gpu_limits::{GpuLimits, runs_shaders},
    tuning::GpuTuning,
};

/// The number of cores assumed for a device that does not report it. It suits a large desktop GPU.
const ASSUMED_CORES: usize = 64;

/// Receives allocations and launches. It is either a device's client or a dry run.
pub(crate) trait Queue {
    fn properties(&self) -> Arc<DeviceProperties>;
    fn language(&self) -> Language;
    fn limits(&self) -> GpuLimits;
    fn allocate(&self, bytes: usize) -> Option<Handle>;
    fn submit(&self, launch: Launch);

    /// Sends the launches so far to the device, so that the driver's watchdog times them separately
    /// from later ones.
    fn flush(&self) {}

    /// Waits for the launches so far, and returns whether every bit of the array is zero. A browser
    /// cannot wait, so there the answer is always `false`.
    fn is_known_zero(&self, _: &DeviceArray) -> bool {
        false
    }
}

impl Queue for Client {
    fn properties(&self) -> Arc<DeviceProperties> {
        self.properties_shared()
    }

    fn language(&self) -> Language {
        if runs_shaders(self) { Language::Shader } else { Language::Native }
    }

    fn limits(&self) -> GpuLimits {
        GpuLimits::of(self)
    }

    fn allocate(&self, bytes: usize) -> Option<Handle> {
        Some(self.empty(bytes))
    }

    fn submit(&self, launch: Launch) {
        launch.send(self);
    }

    fn flush(&self) {
        if let Err(error) = Client::flush(self) {
            panic!("the device failed during a scan: {error}");
        }
    }

    fn is_known_zero(&self, array: &DeviceArray) -> bool {
        let handle = Option::clone(&array.memory).expect("a client allocated it");
        let bytes = array.extent() * array.dtype.size();
        let read = try_read_sync(self.read_async(vec![handle]));
        matches!(read, Some(Ok(buffers)) if buffers[0][..bytes].iter().all(|&byte| byte == 0))
    }
}

/// A device as one op sees it, with that op's overrides applied.
pub(crate) struct Gpu<'a> {
    pub(super) queue: &'a dyn Queue,
    pub(super) properties: Arc<DeviceProperties>,
    pub(super) limits: GpuLimits,
    pub(super) tuning: GpuTuning,
}

/// The dtypes that a kernel computes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Precision {
    pub working: DType,
    /// The dtype of the state that is carried from tile to tile, and of work that is redone.
    pub wide: DType,
}

impl<'a> Gpu<'a> {
    pub fn new(queue: &'a dyn Queue, tuning: GpuTuning) -> Self {
        let limits = tuning.limits.unwrap_or_else(|| queue.limits());
        Self { queue, properties: queue.properties(), limits, tuning }
    }

    /// Launches `cubes` cubes of `units` units each. The device may start a few more cubes than
    /// that, and the kernel must leave those idle.
    pub(super) fn launch(
        &self,
        source: impl KernelSource + Eq + Hash,
        arguments: Arguments,
        cubes: usize,
        units: usize,
    ) {
        let reach = arguments.reach;
        assert!(reach <= self.limits.elements, "this device cannot index {reach} numbers");
        let buffers = arguments.buffers.len();
        assert!(buffers <= self.limits.buffers, "this device cannot bind {buffers} buffers");
        let (language, properties) = (self.queue.language(), self.properties.clone());
        self.queue.submit(Launch::new(source, arguments, [cubes, units], language, properties));
    }

    /// Allocates a row-major array, and leaves it uninitialised.
    pub(super) fn array(&self, shape: Shape, dtype: DType) -> DeviceArray {
        let (bytes, most) = (shape.num_elements() * dtype.size(), self.limits.buffer_bytes);
        assert!(
            bytes <= most,
            "a scan needs a buffer of {bytes} bytes, but this device's largest has {most}; split it"
        );
        DeviceArray::row_major(self.queue.allocate(bytes), shape, dtype)
    }

    /// Allocates `count` arrays of one shape. They share as few buffers as will hold them, because
    /// a kernel can bind only a limited number of buffers.
    pub(super) fn packed_arrays(
        &self,
        count: usize,
        shape: Shape,
        dtype: DType,
    ) -> Vec<DeviceArray> {
        let (size, mut arrays) = (shape.num_elements(), Vec::with_capacity(count));
        let fitting = self.limits.buffer_bytes.checked_div(size * dtype.size()).unwrap_or(count);
        while arrays.len() < count {
            let together = fitting.clamp(1, count - arrays.len());
            let first = self.array([together * size].into(), dtype).reshaped(shape.clone());
            arrays.extend(
                (0..together).map(|index| DeviceArray { offset: index * size, ..first.clone() }),
            );
        }
        arrays
    }

    /// The number of streaming multiprocessors, or of their equivalent on other makers' GPUs.
    pub(super) fn cores(&self) -> usize {
        let cores = self.properties.hardware.num_streaming_multiprocessors;
        cores.map_or(ASSUMED_CORES, |cores| cores as usize)
    }

    /// Whether planes can shuffle numbers of this dtype. Metal cannot shuffle 64-bit integers.
    pub(super) fn shuffles(&self, dtype: DType) -> bool {
        let has_planes = self.properties.features.plane.contains(Plane::Ops);
        let too_wide =
            matches!(dtype, DType::I64 | DType::U64) && self.queue.language() == Language::Shader;
        self.tuning.shuffles.unwrap_or(has_planes) && !too_wide
    }

    pub(super) fn precision(&self, values: DType) -> Precision {
        let has =
            |dtype| self.properties.type_usage(kind_of(dtype)).contains(TypeUsage::Arithmetic);
        // Telling NaN from a number takes an integer of the same size.
        let has_f64 = !self.tuning.without_f64 && has(DType::F64) && has(DType::U64);
        let working = match values {
            DType::F64 | DType::I64 | DType::U64 | DType::U32 => values,
            _ if values.is_float() => DType::F32,
            _ => DType::I32,
        };
        Precision { working, wide: if values.is_float() && has_f64 { DType::F64 } else { working } }
    }
}
