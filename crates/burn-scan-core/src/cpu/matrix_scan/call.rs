//! What every engine is told about a matrix scan.

use crate::{Dtype, shape::Dims};

/// A matrix scan. Its operands are its [`inputs`](Self::inputs), in that order, and perhaps a mask
/// of shape `[batch, length]`. Where the mask is set, the state is zeroed before the step.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct MatrixScan {
    /// How a step changes the state.
    pub rule: Rule,
    /// The number of sequences.
    pub batch: usize,
    /// The number of steps in each sequence.
    pub length: usize,
    /// The number of queries and keys at each step. Neighbouring heads share one.
    pub groups: usize,
    /// The number of states for each sequence, which is a multiple of `groups`.
    pub heads: usize,
    /// The size of a query or a key.
    pub rows: usize,
    /// The size of a value.
    pub lanes: usize,
    /// The dtype of the values and the output. The state has its [`Dtype::of_state`].
    pub dtype: Dtype,
    /// Whether the last step is taken first.
    pub reverse: bool,
    /// Whether a first state is given. Otherwise it is zero.
    pub has_initial: bool,
    /// Whether the last state is a result.
    pub returns_state: bool,
    /// The number of steps between checkpoints, if the forward pass is to return them for a
    /// backward pass.
    pub checkpoint_interval: Option<usize>,
}

/// The terms of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Rule {
    /// How the state fades.
    pub decay: Decay,
    /// Whether a step writes only the part of its value that the state does not yet recall.
    pub delta_rule: bool,
    /// Whether a step adds `b · (Sᵀ·a)ᵀ`.
    pub low_rank: bool,
}

/// How the state fades.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Decay {
    /// The state does not decay.
    None,
    /// The state decays by one factor for each head.
    ByHead,
    /// The state decays by one factor for each row.
    ByRow,
    /// The state decays by one factor for each row and lane. The scan must then have one head, and
    /// neither the delta rule nor a low-rank term.
    Selective,
}

/// An operand. The shapes here are those of attention. The selective scan has no axis for groups or
/// heads, and its state is `[batch, lanes, rows]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// `[batch, length, heads, lanes]`.
    Value,
    /// `[batch, length, groups, rows]`.
    Query,
    /// `[batch, length, groups, rows]`.
    Key,
    /// `[batch, length, heads, 1 or rows]`.
    LogDecay,
    /// The strength of the delta rule. `[batch, length, heads, 1]`.
    Beta,
    /// The vector `a` with which the low-rank term reads the state. `[batch, length, heads, rows]`.
    LowRankA,
    /// The vector `b` with which the low-rank term writes to the state.
    /// `[batch, length, heads, rows]`.
    LowRankB,
    /// `[batch, length, lanes]`.
    StepSize,
    /// The log decay for each unit of step size. `[lanes, rows]`.
    Rate,
    /// `[batch, heads, rows, lanes]`.
    Initial,
}

impl Input {
    /// Every input, in the order of their discriminants.
    pub const ALL: [Self; 10] = [
        Self::Value,
        Self::Query,
        Self::Key,
        Self::LogDecay,
        Self::Beta,
        Self::LowRankA,
        Self::LowRankB,
        Self::StepSize,
        Self::Rate,
        Self::Initial,
    ];

    /// Whether it has an axis for the steps.
    pub fn has_steps(self) -> bool {
        !matches!(self, Self::Rate | Self::Initial)
    }
}

impl Rule {
    /// The rule of the selective scan.
    pub const SELECTIVE: Self =
        Self { decay: Decay::Selective, delta_rule: false, low_rank: false };

    /// Whether the decay is [`Decay::Selective`].
    pub fn is_selective(self) -> bool {
        self.decay == Decay::Selective
    }

    /// Whether what a step writes depends on the state.
    pub fn has_feedback(self) -> bool {
        self.delta_rule || self.low_rank
    }
}

impl MatrixScan {
    /// The inputs that this call has.
    pub fn inputs(&self) -> impl Iterator<Item = Input> + use<> {
        let Self { rule, has_initial, .. } = *self;
        Input::ALL.into_iter().filter(move |input| match input {
            Input::Value | Input::Query | Input::Key => true,
            Input::LogDecay => matches!(rule.decay, Decay::ByHead | Decay::ByRow),
            Input::Beta => rule.delta_rule,
            Input::LowRankA | Input::LowRankB => rule.low_rank,
            Input::StepSize | Input::Rate => rule.is_selective(),
            Input::Initial => has_initial,
        })
    }

    /// The shape of an input. The output has the same shape as the values.
    pub fn shape(&self, input: Input) -> Dims<usize> {
        let Self { rule, batch, length, groups, heads, rows, lanes, .. } = *self;
        let by_step = |heads, size| match rule.is_selective() {
            true => Dims::from_slice(&[batch, length, size]),
            false => Dims::from_slice(&[batch, length, heads, size]),
        };
        match input {
            Input::Value | Input::StepSize => by_step(heads, lanes),
            Input::Query | Input::Key => by_step(groups, rows),
            Input::LogDecay if rule.decay == Decay::ByHead => by_step(heads, 1),
            Input::Beta => by_step(heads, 1),
            Input::LogDecay | Input::LowRankA | Input::LowRankB => by_step(heads, rows),
            Input::Rate => Dims::from_slice(&[lanes, rows]),
            Input::Initial if rule.is_selective() => Dims::from_slice(&[batch, lanes, rows]),
            Input::Initial => Dims::from_slice(&[batch, heads, rows, lanes]),
        }
    }

    /// The shape in which an engine returns an input's gradient. The gradient of the rates has a
    /// batch axis, which the caller must still sum over.
    pub fn gradient_shape(&self, input: Input) -> Dims<usize> {
        self.shape(if input.has_steps() { input } else { Input::Initial })
    }

    /// The number of intervals between checkpoints. It is 1 for an empty sequence, and for a call
    /// that keeps no checkpoints.
    pub fn spans(&self) -> usize {
        self.checkpoint_interval.map_or(1, |interval| self.length.div_ceil(interval).max(1))
    }

    /// The shape of the checkpoints.
    pub fn checkpoints_shape(&self) -> [usize; 4] {
        [self.batch, self.spans() * self.heads, self.rows, self.lanes]
    }

    /// How many heads share each query and key.
    pub fn heads_in_group(&self) -> usize {
        self.heads.checked_div(self.groups).unwrap_or(0)
    }
}
