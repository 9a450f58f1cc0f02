//! The kernels in which a unit takes single numbers of the state through a tile, forwards and then
//! backwards, and sums what they add to the gradients.

use burn_scan_core::cpu::matrix_scan::Input;

use super::{
    kernel::{MatrixKernel, Slot},
    step::HeadStep,
};
use crate::{
    gpu::code::*,
    gpu_fit::{LANES_PER_BLOCK, TILE_STEPS},
};

/// One tile of one head. Steps beyond the end of the launch repeat its last step, and `exists` is
/// false for them.
struct HeadTile<'a> {
    kernel: &'a MatrixKernel,
    sequence: Value,
    /// The index of this tile and head in the arrays of states and adjoints.
    matrix: Value,
    steps: Vec<HeadStep<'a>>,
    exists: Vec<Value>,
}

/// One number of the state at one step, with its derivatives.
struct EntryAtStep {
    before: Value,
    after: Value,
    decay: Value,
    /// The gradient of `after`.
    gradient: Value,
    d_log_decay: Value,
}

impl<'a> HeadTile<'a> {
    fn new(kernel: &'a MatrixKernel, sequence: Value, index: Value, head: Value) -> Self {
        let (end, times) = (kernel.steps.get(), (0..TILE_STEPS).map(|t| index * TILE_STEPS + t));
        let (steps, exists) = times
            .map(|t| (HeadStep::new(kernel, sequence, head, t.min(end - 1)), t.less(end)))
            .unzip();
        Self { kernel, sequence, matrix: index * kernel.heads.get() + head, steps, exists }
    }

    fn decays(&self, row: Value, lane: Value) -> Vec<Value> {
        self.steps.iter().map(|step| step.decay(row, lane)).collect()
    }

    /// Takes one number of the state forwards through the tile and then backwards. On the way back
    /// it calls `visit` with the index of each step and the number's values at that step.
    fn walk(
        &self,
        [row, lane]: [Value; 2],
        decays: &[Value],
        mut visit: impl FnMut(usize, EntryAtStep),
    ) {
        let load = |slot| self.kernel.load(slot, [self.sequence, self.matrix, row, lane]);
        let (mut state, mut history) = (load(Slot::States), Vec::new());
        for (step, &decay) in self.steps.iter().zip(decays) {
            let before = step.unless_reset(state);
            state =
                step.next(row, decay * before, step.factors([Slot::Written, Slot::Recalled], lane));
            history.push([before, state]);
        }

        let mut adjoint = load(Slot::Adjoints);
        for (t, step) in self.steps.iter().enumerate().rev() {
            let ([before, after], decay) = (history[t], decays[t]);
            let gradient = step.with_output(row, adjoint, step.cotangent(lane));
            let read = step.factors([Slot::WrittenGradient, Slot::RecalledGradient], lane);
            let [through_decay, previous] = step.previous_adjoint(row, gradient, decay, read);
            adjoint = self.exists[t].select(previous, adjoint);
            visit(
                t,
                EntryAtStep { before, after, decay, gradient, d_log_decay: through_decay * before },
            );
        }
    }

    fn zeros(&self) -> Registers {
        Registers::new(&[self.kernel.zero(); TILE_STEPS])
    }
}

/// Sums the gradients that all lanes share, for one row and one block of lanes.
pub(super) fn sum_over_lanes(
    kernel: &MatrixKernel,
    [sequence, index, lane_block, row]: [Value; 4],
) {
    let lanes = kernel.lanes.get();
    let lane_blocks = lanes.div_ceil(LANES_PER_BLOCK);
    let (tile, first) = (
        HeadTile::new(kernel, sequence, index, lane_block / lane_blocks),
        lane_block % lane_blocks * LANES_PER_BLOCK,
    );
    let wanted = Input::ALL.into_iter().filter(|&input| kernel.has(Slot::Gradient(input)));
    let sums: Vec<(Input, Registers)> = wanted.map(|input| (input, tile.zeros())).collect();
    let shared_decays = (!kernel.rule.is_selective()).then(|| tile.decays(row, first));

    repeat(first, lanes.min(first + LANES_PER_BLOCK), 1, |lane| {
        let decays = shared_decays.unwrap_or_else(|| tile.decays(row, lane));
        let mut running: Vec<Vec<Value>> = sums.iter().map(|(_, sum)| sum.get()).collect();
        tile.walk([row, lane], &decays, |t, entry| {
            for (&(input, _), running) in sums.iter().zip(&mut running) {
                running[t] = running[t] + term(kernel, input, &tile.steps[t], lane, &entry);
            }
        });
        sums.iter().zip(running).for_each(|((_, sum), running)| sum.set(&running));
    });

    for (t, step) in tile.steps.iter().enumerate() {
        let [sequence, time, ..] = step.in_scratch(row);
        when(tile.exists[t], || {
            for (input, sum) in &sums {
                kernel.store(
                    Slot::Gradient(*input),
                    [sequence, time, lane_block, row],
                    sum.get()[t],
                );
            }
        });
    }
}

/// What one lane adds to an input's gradient.
fn term(
    kernel: &MatrixKernel,
    input: Input,
    step: &HeadStep,
    lane: Value,
    entry: &EntryAtStep,
) -> Value {
    let scratch = |slot| kernel.load(slot, step.in_scratch(lane));
    match input {
        Input::Query => entry.after * step.cotangent(lane),
        Input::Key if kernel.rule.delta_rule => {
            let as_reader = entry.decay * entry.before * scratch(Slot::WrittenGradient);
            entry.gradient * scratch(Slot::Written) - as_reader
        }
        Input::Key => entry.gradient * scratch(Slot::Written),
        Input::LogDecay => entry.d_log_decay,
        Input::LowRankA => entry.before * scratch(Slot::RecalledGradient),
        Input::LowRankB => entry.gradient * scratch(Slot::Recalled),
        _ => unreachable!("the gradient of {input:?} is no sum over lanes"),
    }
}

/// Finds the gradient of one lane's step sizes, and this tile's terms of the gradient of that
/// lane's rates.
pub(super) fn sum_over_rows(kernel: &MatrixKernel, [sequence, index, head, lane]: [Value; 4]) {
    let tile = HeadTile::new(kernel, sequence, index, head);
    let d_step_size = tile.zeros();
    repeat(0, kernel.rows.get(), 1, |row| {
        let (mut running, mut d_rate) = (d_step_size.get(), kernel.zero());
        let rate = tile.steps[0].rate(row, lane);
        tile.walk([row, lane], &tile.decays(row, lane), |t, EntryAtStep { d_log_decay, .. }| {
            running[t] = running[t] + d_log_decay * rate;
            let term = d_log_decay * tile.steps[t].input(Input::StepSize, lane);
            d_rate = d_rate + tile.exists[t].select(term, 0.0);
        });
        d_step_size.set(&running);
        kernel.store(Slot::Gradient(Input::Rate), [sequence, tile.matrix, row, lane], d_rate);
    });

    for ((step, &exists), through_decay) in
        tile.steps.iter().zip(&tile.exists).zip(d_step_size.get())
    {
        when(exists, || {
            let d_written = kernel.load(Slot::WrittenGradient, step.in_scratch(lane));
            let total = through_decay + d_written * step.input(Input::Value, lane);
            kernel.store(Slot::Gradient(Input::StepSize), step.in_tensor(lane), total);
        });
    }
}
