//! Adds up the terms of a gradient, with a unit for each of its numbers.

use burn_scan_core::cpu::matrix_scan::Input;

use super::kernel::{MatrixKernel, Slot};
use crate::gpu::code::*;

/// Returns the shape of the grid of units, and how many matrices and columns of `terms` each unit
/// adds up.
pub(super) fn grid(input: Input, terms: [usize; 4], total: [usize; 4]) -> ([usize; 4], [usize; 2]) {
    match input {
        Input::Rate => (total, [terms[1], 1]),
        _ => ([total[0], terms[1], total[2], total[3]], [terms[2] / total[2], terms[3] / total[3]]),
    }
}

pub(super) fn add_up(kernel: &MatrixKernel, input: Input, index: [Value; 4]) {
    let [matrices, columns] = kernel.terms.map(|size| size.get());
    let sum = Registers::new(&[kernel.zero()]);
    let add = |slot, index| sum.set(&[sum.get()[0] + kernel.load(slot, index)]);

    if input == Input::Rate {
        let [sequence, _, row, lane] = index;
        // The total already holds the terms of the later intervals, unless this interval is the
        // last.
        let end = kernel.first_step.get() + kernel.steps.get();
        when(end.less(kernel.length.get()), || add(Slot::Total, index));
        repeat(0, matrices, 1, |tile| add(Slot::Gradient(input), [sequence, tile, row, lane]));
        return kernel.store(Slot::Total, index, sum.get()[0]);
    }
    let [sequence, t, matrix, column] = index;
    repeat(matrix * matrices, (matrix + 1) * matrices, 1, |matrix| {
        repeat(column, column + columns, 1, |column| {
            add(Slot::Gradient(input), [sequence, t, matrix, column]);
        });
    });
    kernel.store(Slot::Total, [sequence, kernel.position(t), matrix, column], sum.get()[0]);
}
