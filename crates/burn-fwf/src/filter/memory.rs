//! The filter's learned memory: banks of complex poles before and after the modes.

use burn::{
    module::{Module, Param},
    tensor::{Bool, Tensor},
};
use burn_scan::Scan;

use super::{Fwf, expect_shape};
use crate::{
    FwfError,
    device::{host_tensor, host_values},
};

/// Complex poles `p = exp(-exp(log_rate) + i·angle)`, stable whatever their parameters.
///
/// Each turns a signal `s` into `h[t] = p · h[t-1] + (1 - |p|) · s[t]`, from 0.
#[derive(Module, Debug)]
pub struct Poles {
    /// The logarithm of the decay per row. `[poles]`.
    pub log_rates: Param<Tensor<1>>,
    /// The angle of each pole, in radians per row. `[poles]`.
    pub angles: Param<Tensor<1>>,
}

/// The two pole banks that make an [`Fwf`] a Wiener-Hammerstein model.
#[derive(Module, Debug)]
pub struct Memory {
    /// The mixture of the lags that drives each pole of `before`. `[lags, poles]`.
    pub taps: Param<Tensor<2>>,
    /// The input bank. Its states join the lags, real parts first.
    pub before: Poles,
    /// The output bank, driven by the sum of the modes and the linear path. Each output has its own
    /// states.
    pub after: Poles,
    /// What the real and imaginary parts of `after` add to the output. `[2, poles]`.
    pub residues: Param<Tensor<2>>,
    /// See [`Fwf::with_levels`].
    pub levels: Option<Levels>,
}

/// Constant offsets before and after the banks. They make a state of zero stand for a system at
/// rest at the data's mean. Without them, data far from zero would begin with a large false
/// transient.
#[derive(Module, Debug)]
pub struct Levels {
    /// Added to the drive of each pole of the input bank. `[poles]`.
    pub drives: Param<Tensor<1>>,
    /// Added to each output, after the output bank. `[outputs]`.
    pub outputs: Param<Tensor<1>>,
}

impl Fwf {
    /// Adds [`Levels`] of zero to a filter that has memory and no levels yet.
    ///
    /// A trained filter with memory has levels, so its record loads into
    /// `config.init(device)?.with_levels()`.
    pub fn with_levels(mut self) -> Self {
        let (poles, outputs) = (self.poles(), self.outputs());
        if let Some(memory) = &mut self.memory {
            let options = (&memory.taps.device(), memory.taps.dtype());
            let zeros = |size| Param::from_tensor(Tensor::zeros([size], options));
            memory
                .levels
                .get_or_insert_with(|| Levels { drives: zeros(poles), outputs: zeros(outputs) });
        }
        self
    }
}

/// The real and the imaginary parts.
pub(crate) type Complex<const D: usize> = (Tensor<D>, Tensor<D>);

/// How a batch's rows divide into sequences.
pub(crate) struct Sequences {
    pub count: usize,
    /// The number of rows in each sequence.
    pub rows: usize,
    /// True at the rows where the banks start again from zero. `[1, count, rows]`.
    pub resets: Option<Tensor<3, Bool>>,
}

impl Sequences {
    pub fn one(rows: usize) -> Self {
        Self { count: 1, rows, resets: None }
    }

    /// Reshapes `[columns, count · rows]` to `[columns, count, rows]`.
    pub fn split(&self, columns: Tensor<2>) -> Tensor<3> {
        columns.reshape([0, self.count, self.rows])
    }

    /// Describes a scan along the rows of a [`split`](Self::split) tensor, starting from `state`.
    pub fn scan(&self, state: Option<Complex<3>>) -> Scan {
        let mut scan = Scan::along(2);
        if let Some(state) = state {
            scan = scan.initial(state);
        }
        if let Some(resets) = &self.resets {
            scan = scan.resets(resets.clone());
        }
        scan
    }
}

/// The states of both banks between two chunks of rows. The default is the start of a sequence.
///
/// See [`Fwf::forward_with_state`].
#[derive(Clone, Debug, Default)]
pub struct MemoryState {
    /// The input bank's states. `[poles, sequences, 1]`.
    pub(super) before: Option<Complex<3>>,
    /// The output bank's states, not yet multiplied by their poles' gains.
    /// `[outputs, sequences, poles]`.
    pub(super) after: Option<Complex<3>>,
}

impl MemoryState {
    /// Stops gradients at this state, for truncated backpropagation through time.
    pub fn detach(self) -> Self {
        let detach = |(re, im): Complex<3>| (re.detach(), im.detach());
        Self { before: self.before.map(detach), after: self.after.map(detach) }
    }

    /// Checks that the state has the shape, dtype and device that `filter` would leave after a
    /// batch of this many sequences.
    pub(super) fn check(&self, filter: &Fwf, sequences: usize) -> Result<(), FwfError> {
        let (Some((before, _)), Some((after, _))) = (&self.before, &self.after) else {
            return Ok(());
        };
        let (poles, what) = (filter.poles(), "the state, as [outputs, sequences, poles],");
        expect_shape(what, &after.dims(), &[filter.outputs(), sequences, poles])?;
        if before.dtype() != filter.working_dtype() {
            return Err(FwfError::DType {
                expected: filter.working_dtype(),
                found: before.dtype(),
            });
        }
        filter.expect_device(before.device())
    }

    /// Converts the states of a [`RowFilter`](super::RowFilter) with one output into the state of
    /// one sequence.
    pub(crate) fn from_plain(states: &[[f64; 2]]) -> Self {
        let (before, after) = states.split_at(states.len() / 2);
        let bank = |states: &[[f64; 2]], shape: [usize; 3]| {
            let part = |part: usize| {
                let values = states.iter().map(|state| state[part]).collect();
                host_tensor(values, shape)
            };
            (!states.is_empty()).then(|| (part(0), part(1)))
        };
        Self { before: bank(before, [before.len(), 1, 1]), after: bank(after, [1, 1, after.len()]) }
    }

    /// The inverse of [`from_plain`](Self::from_plain).
    pub(crate) fn into_plain(self) -> Vec<[f64; 2]> {
        let mut states = Vec::new();
        for (re, im) in self.before.into_iter().chain(self.after) {
            states.extend(host_values(re).into_iter().zip(host_values(im)).map(<[f64; 2]>::from));
        }
        states
    }
}
