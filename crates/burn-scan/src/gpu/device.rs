//! What the engine needs to know about a device, and to ask of it.

use std::sync::Arc;

use burn::tensor::{DType, Shape};
use cubecl::{
    features::{Plane, TypeUsage},
    prelude::{AddressType, Client, DeviceProperties},
    server::Handle,
};

use super::{
    Array,
    code::{Language, kind_of},
    launch::Launch,
};
use crate::tuning::GpuTuning;

/// For devices that do not say: a large desktop GPU.
const ASSUMED_CORES: usize = 64;

/// With 32-bit indices, sums of two of them must not wrap.
pub(super) const MOST_NARROW_ELEMENTS: usize = i32::MAX as usize;

/// Where kernels go: a device, or a survey.
pub(crate) trait Queue {
    fn properties(&self) -> Arc<DeviceProperties>;
    fn language(&self) -> Language;
    fn allocate(&self, bytes: usize) -> Option<Handle>;
    fn submit(&self, launch: Launch);
}

impl Queue for Client {
    fn properties(&self) -> Arc<DeviceProperties> {
        self.properties_shared()
    }

    fn language(&self) -> Language {
        if ["cuda", "hip"].contains(&self.name()) { Language::Native } else { Language::Shader }
    }

    fn allocate(&self, bytes: usize) -> Option<Handle> {
        Some(self.empty(bytes))
    }

    fn submit(&self, launch: Launch) {
        launch.send(self);
    }
}

pub(crate) struct Gpu<'a> {
    pub(super) queue: &'a dyn Queue,
    pub(super) properties: Arc<DeviceProperties>,
    pub(super) tuning: GpuTuning,
}

/// The dtypes that a kernel computes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Precision {
    pub working: DType,
    /// For what is carried from tile to tile, and for work that is redone.
    pub wide: DType,
}

impl<'a> Gpu<'a> {
    pub fn new(queue: &'a dyn Queue, tuning: GpuTuning) -> Self {
        Self { queue, properties: queue.properties(), tuning }
    }

    /// Uninitialised and row-major.
    pub(super) fn array(&self, shape: Shape, dtype: DType) -> Array {
        Array::row_major(self.queue.allocate(shape.num_elements() * dtype.size()), shape, dtype)
    }

    /// Several arrays in one allocation, since a kernel can bind only so many.
    pub(super) fn table(&self, count: usize, shape: Shape, dtype: DType) -> Vec<Array> {
        let size = shape.num_elements();
        let first = self.array([count * size].into(), dtype).reshaped(shape);
        (0..count).map(|index| Array { offset: index * size, ..first.clone() }).collect()
    }

    /// Streaming multiprocessors, or their like.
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

pub(crate) fn most_elements(properties: &DeviceProperties) -> usize {
    if properties.supports_address(AddressType::U64) { usize::MAX } else { MOST_NARROW_ELEMENTS }
}
