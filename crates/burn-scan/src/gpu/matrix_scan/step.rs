//! One step of one number of the state, forwards and backwards.

use burn_scan_core::cpu::matrix_scan::{Decay, Input};

use super::kernel::{MatrixKernel, Slot};
use crate::gpu::code::*;

/// A finite stand-in for a rate of -inf, where the step size's gradient would be `0 · inf`.
const LOWEST_RATE: f64 = -1e38;

/// One step of one head.
pub(super) struct HeadStep<'a> {
    kernel: &'a MatrixKernel,
    sequence: Value,
    head: Value,
    /// The step's index among the steps of the launch.
    t: Value,
    position: Value,
    is_kept: Option<Value>,
    head_decay: Option<Value>,
}

/// One lane's factors in a step's two outer products: `main` is `w` and `low_rank` is `z`. In the
/// backward pass they hold the gradients of the delta rule's error and of `z` instead.
#[derive(Clone, Copy)]
pub(super) struct Factors {
    pub main: Value,
    pub low_rank: Value,
}

impl<'a> HeadStep<'a> {
    pub fn new(kernel: &'a MatrixKernel, sequence: Value, head: Value, t: Value) -> Self {
        let (position, first) = (kernel.position(t), Value::index(0));
        let mut step =
            Self { kernel, sequence, head, t, position, is_kept: None, head_decay: None };
        let flag = || kernel.load(Slot::Resets, [sequence, position, first, first]);
        step.is_kept = kernel.has(Slot::Resets).then(|| flag().equals(0.0));
        let is_by_head = kernel.rule.decay == Decay::ByHead;
        step.head_decay = is_by_head.then(|| step.input(Input::LogDecay, first).exp());
        step
    }

    /// The index of a row or a lane of this step in an operand or a result.
    pub fn in_tensor(&self, column: Value) -> [Value; 4] {
        [self.sequence, self.position, self.head, column]
    }

    /// The index of a row or a lane of this step in a scratch array.
    pub fn in_scratch(&self, column: Value) -> [Value; 4] {
        [self.sequence, self.t, self.head, column]
    }

    pub fn input(&self, input: Input, column: Value) -> Value {
        let mut index = self.in_tensor(column);
        if matches!(input, Input::Query | Input::Key) {
            index[2] = self.head / self.kernel.heads_in_group.get();
        }
        self.kernel.load(Slot::Operand(input), index)
    }

    pub fn cotangent(&self, lane: Value) -> Value {
        self.kernel.load(Slot::Cotangent, self.in_tensor(lane))
    }

    /// The factors that an earlier launch left in these two slots.
    pub fn factors(&self, slots: [Slot; 2], lane: Value) -> Factors {
        let [main, low_rank] = slots.map(|slot| self.kernel.load(slot, self.in_scratch(lane)));
        Factors { main, low_rank }
    }

    /// The number, or zero if the step is a reset.
    pub fn unless_reset(&self, number: Value) -> Value {
        self.is_kept.map_or(number, |is_kept| is_kept.select(number, 0.0))
    }

    pub fn rate(&self, row: Value, lane: Value) -> Value {
        let rate =
            self.kernel.load(Slot::Operand(Input::Rate), [self.sequence, self.head, row, lane]);
        (rate.is_finite() | !rate.less(0.0)).select(rate, LOWEST_RATE)
    }

    pub fn decay(&self, row: Value, lane: Value) -> Value {
        match self.kernel.rule.decay {
            Decay::None => self.kernel.zero() + 1.0,
            Decay::ByHead => self.head_decay.expect("it was found with the step"),
            Decay::ByRow => self.input(Input::LogDecay, row).exp(),
            Decay::Selective => (self.input(Input::StepSize, lane) * self.rate(row, lane)).exp(),
        }
    }

    /// The number after the step, from its decayed value.
    pub fn next(&self, row: Value, decayed: Value, written: Factors) -> Value {
        let next = decayed + self.input(Input::Key, row) * written.main;
        match self.kernel.rule.low_rank {
            true => next + self.input(Input::LowRankB, row) * written.low_rank,
            false => next,
        }
    }

    /// The gradient of a number of the state after this step. It is the adjoint from later steps,
    /// plus what this step's output adds.
    pub fn with_output(&self, row: Value, adjoint: Value, cotangent: Value) -> Value {
        adjoint + self.input(Input::Query, row) * cotangent
    }

    /// Takes the gradient from [`with_output`](Self::with_output) back through the step. Returns
    /// the part of the earlier adjoint that comes through the decay, and then the whole of that
    /// adjoint.
    pub fn previous_adjoint(
        &self,
        row: Value,
        gradient: Value,
        decay: Value,
        read: Factors,
    ) -> [Value; 2] {
        let through_decay = match self.kernel.rule.delta_rule {
            true => decay * (gradient - self.input(Input::Key, row) * read.main),
            false => decay * gradient,
        };
        let whole = match self.kernel.rule.low_rank {
            true => through_decay + self.input(Input::LowRankA, row) * read.low_rank,
            false => through_decay,
        };
        [through_decay, self.unless_reset(whole)]
    }
}
