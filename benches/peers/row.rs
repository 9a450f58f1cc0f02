//! One problem to time.

use std::fmt;

use burn::tensor::{DType, Device};
use burn_scan::tuning::{SimdLevel, Tuning};
use serde::Serialize;

use crate::sequences::Mixer;

/// The sizes of a filter, beyond its lags.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct FilterSizes {
    pub order: usize,
    /// A mixed filter also has a linear path, as the trained ones do.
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
    /// The recurrence through `associative_scan`.
    ClosureScan,
    /// A product through `associative_reduce`.
    ClosureReduce,
    /// `p/2 + q` through `array_reduce_with`.
    ClosureFold,
    /// The Möbius operator of the Kalman example.
    UserOperator,
    /// These five are the recurrences of `cells`.
    Neuron,
    Biquad,
    Slstm,
    Garch,
    DampedTrend,
    /// `Fwf::forward` on (rows, lags, 1). With backward, its gradients by all parameters.
    Filter,
    /// `Fwf::features` on the same.
    FilterFeatures,
    /// The selective scan or linear attention, whose values have the row's shape.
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

/// Something unusual about a row. Each is a word of its description.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Trait {
    Reverse,
    Exclusive,
    Initial,
    Resets,
    /// Gates have size 1 on the axis.
    ConstantGates,
    /// Factors in (0.5, 1), whose products pass through subnormal numbers.
    Decaying,
    /// Inputs are stored with the first two axes swapped.
    Transposed,
    /// Inputs are cut from longer rows.
    Sliced,
    NdArray,
    /// We and the Python peers are limited to AVX2.
    Avx2,
}

#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub op: Op,
    /// (outer, length, inner). Ops run along the middle axis.
    pub shape: [usize; 3],
    pub dtype: DType,
    pub traits: Vec<Trait>,
    /// The length of a weighted window, or `None` for the whole suffix.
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
