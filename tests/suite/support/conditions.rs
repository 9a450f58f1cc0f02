//! The conditions that every op must work under.

use burn::tensor::{DType, Device};
use burn_scan::tuning::{Engine, Plan, SimdLevel, Tuning};
use proptest::{prelude::*, sample::select};

use super::array::{Layout, Shape};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    Flex,
    NdArray,
}

#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    pub backend: Backend,
    pub checkpointing: bool,
    pub dtype: DType,
    pub tuning: Tuning,
    /// Operands take these in turn.
    pub layouts: [Layout; 3],
    pub seed: u64,
}

impl Conditions {
    pub fn device(&self) -> Device {
        let device = match self.backend {
            Backend::Flex => Device::flex(),
            Backend::NdArray => Device::ndarray(),
        };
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

pub const PORTABLE: Tuning = Tuning { engine: Engine::Portable, plan: Plan::Auto, simd: None };

pub fn conditions(dtypes: &'static [DType]) -> impl Strategy<Value = Conditions> {
    let plan = prop_oneof![
        3 => Just(Plan::Auto),
        1 => Just(Plan::Serial),
        1 => Just(Plan::Lanes),
        2 => select(&[1, 2, 7, 16, 33, 130][..]).prop_map(Plan::Chunks),
    ];
    let kernels = (plan, select(SimdLevel::available())).prop_map(|(plan, level)| Tuning {
        engine: Engine::Auto,
        plan,
        simd: Some(level),
    });
    let layout = || {
        prop_oneof![
            4 => Just(Layout::RowMajor),
            1 => (0..4usize, 0..4usize).prop_map(|(p, q)| Layout::Swapped(p, q)),
            1 => (0..4usize).prop_map(Layout::Flipped),
            1 => (0..4usize).prop_map(Layout::Sliced),
        ]
    };
    let tuning = prop_oneof![5 => kernels, 1 => Just(PORTABLE)];
    (any::<[bool; 2]>(), select(dtypes), tuning, [layout(), layout(), layout()], any::<u64>())
        .prop_map(|([ndarray, checkpointing], dtype, tuning, layouts, seed)| {
            let half = matches!(dtype, DType::F16 | DType::BF16);
            let ndarray = ndarray && !half && tuning != PORTABLE;
            let backend = if ndarray { Backend::NdArray } else { Backend::Flex };
            Conditions { backend, checkpointing, dtype, tuning, layouts, seed }
        })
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

/// Every backend, engine and plan once, and every instruction set.
pub fn every_route() -> Vec<(Device, Tuning)> {
    let plans = [Plan::Serial, Plan::Lanes, Plan::Chunks(1), Plan::Chunks(2), Plan::Chunks(130)];
    let forced = plans.map(|plan| Tuning { plan, ..Tuning::default() });
    let levels = SimdLevel::available()
        .into_iter()
        .map(|level| Tuning { simd: Some(level), ..Tuning::default() });
    let flex =
        levels.chain(forced).chain([PORTABLE]).map(|tuning| (Device::flex().autodiff(), tuning));
    flex.chain([(Device::ndarray().autodiff(), Tuning::default())]).collect()
}
