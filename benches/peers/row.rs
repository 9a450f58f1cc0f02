//! A row of the benchmark, which is one problem to time: an op, a shape, a dtype and options.

use std::fmt;

use burn::tensor::{DType, Device};
use burn_scan::tuning::{SimdLevel, Tuning};
use serde::Serialize;

use crate::sequences::Mixer;

/// A filter's sizes, other than its number of lags, which is in the row's shape.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct FilterSizes {
    pub order: usize,
    /// The number of modes, if the filter is mixed. A mixed filter here also has a linear path, as
    /// trained filters do.
    pub mixed_modes: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Op {
    Cumsum,
    Cumprod,
    Cummax,
    Cummin,
    Logcumsumexp,
    Recurrence,
    ComplexRecurrence,
    Windowed,
    Sum,
    Mean,
    Prod,
    Max,
    Min,
    LogSumExp,
    /// The linear recurrence, computed by `associative_scan` with a closure.
    ClosureScan,
    /// A product, computed by `associative_reduce` with a closure.
    ClosureReduce,
    /// A fold with the closure `p/2 + q`, computed by `array_reduce_with`.
    ClosureFold,
    /// The Möbius operator of the Kalman example.
    UserOperator,
    /// This variant and the next four are the recurrences in `cells.rs`.
    Neuron,
    Biquad,
    Slstm,
    Garch,
    DampedTrend,
    /// `Fwf::forward` on an input of shape (rows, lags, 1). The backward pass finds the gradients
    /// of the input and of every parameter.
    Filter,
    /// `Fwf::features` on an input of shape (rows, lags, 1).
    FilterFeatures,
    /// The selective scan or linear attention. The row's shape is that of the values, `u` or `v`.
    Mixer,
}

impl Op {
    pub fn is_scan(self) -> bool {
        use Op::*;
        matches!(
            self,
            Cumsum | Cumprod | Cummax | Cummin | Logcumsumexp | Recurrence | ComplexRecurrence
        )
    }

    pub fn multiplies(self) -> bool {
        matches!(self, Self::Cumprod | Self::Prod | Self::ClosureReduce)
    }
}

/// An option or a memory layout that sets a row apart. Each trait's name appears in the row's
/// description.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Trait {
    Reverse,
    Exclusive,
    Initial,
    Resets,
    /// The gates have size 1 on the scanned axis, so every step uses the same ones.
    ConstantGates,
    /// The factors lie between 0.5 and 1, so their products shrink through the subnormal numbers.
    Decaying,
    /// Inputs are stored with the first two axes swapped.
    Transposed,
    /// Inputs are cut from longer rows.
    Sliced,
    NdArray,
    /// Both this library and the Python peers are limited to AVX2.
    Avx2,
}

#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub op: Op,
    /// The sizes (outer, length, inner). Every op runs along the middle axis.
    pub shape: [usize; 3],
    pub dtype: DType,
    pub traits: Vec<Trait>,
    /// The length of a weighted window. With `None`, each window runs to the end of the axis.
    pub window: Option<usize>,
    pub filter: Option<FilterSizes>,
    pub mixer: Option<Mixer>,
}

impl Row {
    pub fn new(op: Op, shape: [usize; 3]) -> Self {
        Self {
            op,
            shape,
            dtype: DType::F32,
            traits: Vec::new(),
            window: None,
            filter: None,
            mixer: None,
        }
    }

    pub fn filter(op: Op, [rows, lags, order]: [usize; 3], mixed_modes: Option<usize>) -> Self {
        Self { filter: Some(FilterSizes { order, mixed_modes }), ..Self::new(op, [rows, lags, 1]) }
    }

    pub fn has(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }

    pub fn device(&self) -> Device {
        if self.has(Trait::NdArray) { Device::ndarray() } else { Device::flex() }
    }

    pub fn tuning(&self) -> Tuning {
        Tuning { simd: self.has(Trait::Avx2).then_some(SimdLevel::Avx2), ..Tuning::default() }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [outer, length, inner] = self.shape;
        match self.mixer {
            Some(mixer) => write!(f, "{mixer}:")?,
            None => write!(f, "{:?}", self.op)?,
        }
        write!(f, " ({outer}, {length}, {inner}) {}", self.dtype.name())?;
        self.window.iter().try_for_each(|window| write!(f, " window {window}"))?;
        if let Some(FilterSizes { order, mixed_modes }) = self.filter {
            write!(f, " order {order}")?;
            mixed_modes.iter().try_for_each(|modes| write!(f, ", {modes} mixed modes"))?;
        }
        self.traits.iter().try_for_each(|word| write!(f, " {word:?}"))
    }
}
