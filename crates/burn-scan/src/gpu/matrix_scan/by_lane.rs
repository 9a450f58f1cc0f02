//! The kernels in which a unit takes one lane of the state, or of its adjoint, through the steps.

use burn_scan_core::cpu::matrix_scan::Input;

use super::{
    kernel::{MatrixKernel, Slot},
    step::{Factors, HeadStep},
};
use crate::{gpu::code::*, gpu_fit::TILE_STEPS};

/// One column of one head's state, which is one lane.
struct Column<'a> {
    kernel: &'a MatrixKernel,
    sequence: Value,
    head: Value,
    lane: Value,
}

impl Column<'_> {
    fn rows(&self) -> impl Iterator<Item = Value> + use<> {
        (0..self.kernel.unrolled_rows).map(Value::index)
    }

    fn load(&self, slot: Slot) -> Vec<Value> {
        let load = |row| self.kernel.load(slot, [self.sequence, self.head, row, self.lane]);
        self.rows().map(load).collect()
    }

    /// Stores the column in state number `index` of a slot. The states of a slot follow each other
    /// along the axis of the heads.
    fn store(&self, slot: Slot, index: impl IntoValue, numbers: &[Value]) {
        let matrix = self.kernel.heads.get() * index + self.head;
        for (row, &number) in self.rows().zip(numbers) {
            self.kernel.store(slot, [self.sequence, matrix, row, self.lane], number);
        }
    }

    fn map(&self, numbers: &[Value], change: impl Fn(Value, Value) -> Value) -> Vec<Value> {
        self.rows().zip(numbers).map(|(row, &number)| change(row, number)).collect()
    }

    /// `Σ_n weights[n] · numbers[n]`.
    fn read(&self, step: &HeadStep, weights: Input, numbers: &[Value]) -> Value {
        let terms = self.map(numbers, |row, number| step.input(weights, row) * number);
        terms.into_iter().reduce(|sum, term| sum + term).expect("the state has a row")
    }
}

pub(super) fn forward(kernel: &MatrixKernel, [sequence, _, head, lane]: [Value; 4]) {
    let (rule, column) = (kernel.rule, Column { kernel, sequence, head, lane });
    let state = Registers::new(&column.load(Slot::Operand(Input::Initial)));
    repeat(0, kernel.steps.get(), 1, |t| {
        if kernel.has(Slot::States) {
            let interval = kernel.interval.get();
            when((t % interval).equals(0), || {
                column.store(Slot::States, t / interval, &state.get())
            });
        }
        let step = HeadStep::new(kernel, sequence, head, t);
        let before = column.map(&state.get(), |_, number| step.unless_reset(number));
        let decayed = column.map(&before, |row, number| step.decay(row, lane) * number);

        let mut written = Factors { main: step.input(Input::Value, lane), low_rank: kernel.zero() };
        if rule.is_selective() {
            written.main = step.input(Input::StepSize, lane) * written.main;
        }
        if rule.delta_rule {
            let error = written.main - column.read(&step, Input::Key, &decayed);
            kernel.store(Slot::Error, step.in_scratch(lane), error);
            written.main = step.input(Input::Beta, Value::index(0)) * error;
        }
        if rule.low_rank {
            written.low_rank = column.read(&step, Input::LowRankA, &before);
            kernel.store(Slot::Recalled, step.in_scratch(lane), written.low_rank);
        }
        kernel.store(Slot::Written, step.in_scratch(lane), written.main);

        let after = column.map(&decayed, |row, number| step.next(row, number, written));
        if kernel.has(Slot::Output) {
            kernel.store(
                Slot::Output,
                step.in_tensor(lane),
                column.read(&step, Input::Query, &after),
            );
        }
        state.set(&after);
    });
    column.store(Slot::Last, 0, &state.get());
}

pub(super) fn adjoint(kernel: &MatrixKernel, [sequence, _, head, lane]: [Value; 4]) {
    let (rule, column) = (kernel.rule, Column { kernel, sequence, head, lane });
    let adjoint = Registers::new(&column.load(Slot::LaterAdjoint));
    repeat(0, kernel.steps.get(), 1, |turn| {
        let t = kernel.steps.get() - 1 - turn;
        let ends_tile = turn.equals(0) | (t % TILE_STEPS).equals(TILE_STEPS - 1);
        when(ends_tile, || column.store(Slot::Adjoints, t / TILE_STEPS, &adjoint.get()));
        let step = HeadStep::new(kernel, sequence, head, t);
        let cotangent = step.cotangent(lane);
        let gradients =
            column.map(&adjoint.get(), |row, number| step.with_output(row, number, cotangent));

        let d_written = column.read(&step, Input::Key, &gradients);
        let mut read = Factors { main: d_written, low_rank: kernel.zero() };
        if rule.delta_rule {
            let error = kernel.load(Slot::Error, step.in_scratch(lane));
            kernel.store(Slot::Gradient(Input::Beta), step.in_scratch(lane), d_written * error);
            read.main = step.input(Input::Beta, Value::index(0)) * d_written;
        }
        if rule.low_rank {
            read.low_rank = column.read(&step, Input::LowRankB, &gradients);
            kernel.store(Slot::RecalledGradient, step.in_scratch(lane), read.low_rank);
        }
        kernel.store(Slot::WrittenGradient, step.in_scratch(lane), read.main);
        let d_value = if rule.is_selective() {
            step.input(Input::StepSize, lane) * read.main
        } else {
            read.main
        };
        kernel.store(Slot::Gradient(Input::Value), step.in_tensor(lane), d_value);

        adjoint.set(&column.map(&gradients, |row, gradient| {
            step.previous_adjoint(row, gradient, step.decay(row, lane), read)[1]
        }));
    });
    column.store(Slot::EarlierAdjoint, 0, &adjoint.get());
}
