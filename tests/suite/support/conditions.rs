//! The conditions that every op must work under: device, dtype, tuning, memory layout and gradient
//! checkpointing.

use burn::tensor::{DType, Device};
use burn_scan::tuning::{Engine, Tuning};
use proptest::{prelude::*, sample::select};

use super::array::{Layout, Shape};
use crate::target::{devices, every_tuning, tunings};

#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    /// An index into the target's `devices()`.
    pub backend: usize,
    pub checkpointing: bool,
    pub dtype: DType,
    pub tuning: Tuning,
    /// The operands' memory layouts. Operand `i` takes layout `i % 3`.
    pub layouts: [Layout; 3],
    pub seed: u64,
}

impl Conditions {
    /// Returns the simplest conditions: the main device, the default tuning and row-major layouts.
    pub fn plain(dtype: DType) -> Self {
        let (tuning, layouts) = (Tuning::default(), [Layout::RowMajor; 3]);
        Self { backend: 0, checkpointing: false, dtype, tuning, layouts, seed: 1 }
    }

    pub fn device(&self) -> Device {
        let device = devices().remove(self.backend);
        if self.checkpointing {
            device.autodiff().gradient_checkpointing()
        } else {
            device.autodiff()
        }
    }

    pub fn layout(&self, operand: usize) -> Layout {
        self.layouts[operand % self.layouts.len()]
    }
}

pub const FLOATS: &[DType] = &[DType::F32, DType::F32, DType::F64, DType::F16, DType::BF16];
pub const INTEGERS: &[DType] =
    &[DType::I32, DType::I64, DType::I8, DType::I16, DType::U8, DType::U16, DType::U32, DType::U64];

pub const PORTABLE: Tuning = Tuning { engine: Engine::Portable, ..Tuning::DEFAULT };

/// The device for tests that need only one.
pub fn main_device() -> Device {
    devices().remove(0)
}

/// Returns the members of `dtypes` that the main device supports.
pub fn supported(dtypes: &[DType]) -> Vec<DType> {
    dtypes.iter().copied().filter(|&dtype| main_device().supports_dtype(dtype)).collect()
}

pub fn conditions(dtypes: &'static [DType]) -> impl Strategy<Value = Conditions> {
    let layout = || {
        prop_oneof![
            4 => Just(Layout::RowMajor),
            1 => (0..4usize, 0..4usize).prop_map(|(p, q)| Layout::Swapped(p, q)),
            1 => (0..4usize).prop_map(Layout::Flipped),
            1 => (0..4usize).prop_map(Layout::Sliced),
        ]
    };
    let (backends, layouts) = (0..devices().len(), [layout(), layout(), layout()]);
    (backends, any::<bool>(), select(supported(dtypes)), tunings(), layouts, any::<u64>()).prop_map(
        |(backend, checkpointing, dtype, tuning, layouts, seed)| {
            let able = devices()[backend].supports_dtype(dtype) && tuning != PORTABLE;
            let backend = if able { backend } else { 0 };
            Conditions { backend, checkpointing, dtype, tuning, layouts, seed }
        },
    )
}

/// Draws shapes of up to `most` elements. The sizes fall on and around the sizes of the engine's
/// vectors and tiles.
pub fn shapes(most: usize) -> impl Strategy<Value = Shape> {
    let size = || {
        prop_oneof![
            24 => Just(1),
            16 => 2..8usize,
            10 => 8..36usize,
            6 => select(&[16, 48, 64, 127, 128, 129, 144, 257, 530, 1024, 2100, 4500][..]),
            1 => Just(0),
        ]
    };
    ([size(), size(), size(), size()], 0..4usize).prop_map(move |(mut shape, first)| {
        for axis in (first..first + 4).map(|axis| axis % 4) {
            if shape.iter().map(|&size| size.max(1)).product::<usize>() > most {
                shape[axis] = 1;
            }
        }
        shape
    })
}

/// Draws a shape and one of its axes, which is most often the longest.
pub fn shapes_with_axis(most: usize) -> impl Strategy<Value = (Shape, usize)> {
    (shapes(most), 0..8usize).prop_map(|(shape, axis)| {
        (shape, if axis < 4 { axis } else { (0..4).max_by_key(|&axis| shape[axis]).unwrap() })
    })
}

/// Returns every route, which is a pair of a device and a tuning. The main device appears with
/// every tuning, and each other device with the default one.
pub fn every_route() -> Vec<(Device, Tuning)> {
    let forced = every_tuning().into_iter().map(|tuning| (main_device(), tuning));
    let others = devices().into_iter().skip(1).map(|device| (device, Tuning::default()));
    forced.chain(others).map(|(device, tuning)| (device.autodiff(), tuning)).collect()
}

/// Returns a tuning for each engine: the portable engine, if the target tests it, and then the
/// default tuning, which uses the kernels if the device has them.
pub fn every_engine() -> Vec<Tuning> {
    let portable = every_tuning().into_iter().filter(|&tuning| tuning == PORTABLE);
    portable.chain([Tuning::default()]).collect()
}
