//! The conditions that every op must work under.

use burn::tensor::{DType, Device};
use burn_scan::tuning::{Engine, Tuning};
use proptest::{prelude::*, sample::select};

use super::array::{Layout, Shape};
use crate::target::{devices, every_tuning, tunings};

#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    /// Which of the target's devices.
    pub backend: usize,
    pub checkpointing: bool,
    pub dtype: DType,
    pub tuning: Tuning,
    /// Operands take these in turn.
    pub layouts: [Layout; 3],
    pub seed: u64,
}

impl Conditions {
    /// Nothing forced, and nothing awkward.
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

/// Those of `dtypes` that the target has.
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

/// Shapes of up to `most` elements, whose sizes straddle the edges of vectors and tiles.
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

/// A shape and one of its axes, most often its longest.
pub fn shapes_with_axis(most: usize) -> impl Strategy<Value = (Shape, usize)> {
    (shapes(most), 0..8usize).prop_map(|(shape, axis)| {
        (shape, if axis < 4 { axis } else { (0..4).max_by_key(|&axis| shape[axis]).unwrap() })
    })
}

/// Every tuning on the main device, and every other device once.
pub fn every_route() -> Vec<(Device, Tuning)> {
    let forced = every_tuning().into_iter().map(|tuning| (main_device(), tuning));
    let others = devices().into_iter().skip(1).map(|device| (device, Tuning::default()));
    forced.chain(others).map(|(device, tuning)| (device.autodiff(), tuning)).collect()
}

/// The kernels and, if the target tests it, the portable engine.
pub fn every_engine() -> Vec<Tuning> {
    let portable = every_tuning().into_iter().filter(|&tuning| tuning == PORTABLE);
    portable.chain([Tuning::default()]).collect()
}
