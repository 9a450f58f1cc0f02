//! Gathers the arrays of a matrix scan, and launches its kernels on them.

use std::ops::Range;

use burn::tensor::DType;
use burn_scan_core::cpu::matrix_scan::{Input, MatrixScan};

use super::{
    kernel::{MatrixKernel, MatrixView, Slot, UNITS, Work},
    totals,
};
use crate::{
    call::MatrixScanCall,
    gpu::{DeviceArray, Gpu, arguments::Arguments},
    gpu_fit::{LANES_PER_BLOCK, TILE_STEPS},
};

/// The arrays for the launches that cover one range of steps. Steps are counted in the order of the
/// scan.
pub(super) struct Launcher<'a> {
    pub gpu: &'a Gpu<'a>,
    pub scan: MatrixScan,
    pub steps: Range<usize>,
    working: DType,
    arrays: Vec<(Slot, DeviceArray)>,
}

impl<'a> Launcher<'a> {
    pub fn new(
        gpu: &'a Gpu<'a>,
        call: &MatrixScanCall,
        inputs: &[DeviceArray],
        resets: Option<&DeviceArray>,
        steps: Range<usize>,
    ) -> Self {
        let (scan, working) = (call.scan, gpu.precision(call.dtype).working);
        let mut launcher = Self { gpu, scan, steps, working, arrays: Vec::new() };
        for (input, array) in scan.inputs().zip(inputs) {
            let array = match input {
                Input::Rate => as_state(&scan, &array.clone().with_unit_axis(0)),
                Input::Initial => as_state(&scan, array),
                _ => by_step(&scan, array),
            };
            launcher.set(Slot::Operand(input), Some(array));
        }
        launcher
            .set(Slot::Resets, resets.map(|mask| mask.clone().with_unit_axis(2).with_unit_axis(3)));
        launcher
    }

    pub fn set(&mut self, slot: Slot, array: Option<DeviceArray>) {
        self.arrays.retain(|&(other, _)| other != slot);
        self.arrays.extend(array.map(|array| (slot, array)));
    }

    pub fn has_results_of(&self, work: Work) -> bool {
        self.arrays.iter().any(|&(slot, _)| work.writes(slot))
    }

    fn get(&self, slot: Slot) -> Option<&DeviceArray> {
        self.arrays.iter().find(|&&(other, _)| other == slot).map(|(_, array)| array)
    }

    /// Launches one kernel. `interval` is the number of steps between the states in
    /// [`Slot::States`].
    pub fn launch(&self, work: Work, interval: usize) {
        let MatrixScan { rule, batch, length, heads, rows, lanes, .. } = self.scan;
        let (tiles, lane_blocks) =
            (self.steps.len().div_ceil(TILE_STEPS), lanes.div_ceil(LANES_PER_BLOCK));
        let (grid, terms) = match work {
            Work::Forward | Work::Adjoint => ([batch, 1, heads, lanes], [1, 1]),
            Work::SumOverLanes => ([batch, tiles, heads * lane_blocks, rows], [1, 1]),
            Work::SumOverRows => ([batch, tiles, heads, lanes], [1, 1]),
            Work::Total(input) => {
                let shape = |slot| self.get(slot).expect("both have been set").shape.dims();
                totals::grid(input, shape(Slot::Gradient(input)), shape(Slot::Total))
            }
        };

        let mut arguments = Arguments::new();
        let mut arrays = Vec::new();
        // The first array in a buffer decides whether it is bound for writing.
        for (slot, array) in self.arrays.iter().filter(|(slot, _)| work.writes(*slot)) {
            arrays.push((*slot, MatrixView::new(&mut arguments, array, true)));
        }
        for (slot, array) in self.arrays.iter().filter(|(slot, _)| work.reads(*slot)) {
            arrays.push((*slot, MatrixView::new(&mut arguments, array, false)));
        }
        let mut size = |size| arguments.size(size);
        let kernel = MatrixKernel {
            work,
            rule,
            working: self.working,
            unrolled_rows: if matches!(work, Work::Forward | Work::Adjoint) { rows } else { 0 },
            arrays,
            grid: grid.map(&mut size),
            terms: terms.map(&mut size),
            first_step: size(self.steps.start),
            steps: size(self.steps.len()),
            interval: size(interval),
            length: size(length),
            is_reversed: size(self.scan.reverse.into()),
            heads: size(heads),
            heads_in_group: size(self.scan.heads_in_group()),
            rows: size(rows),
            lanes: size(lanes),
        };
        let units: usize = grid.iter().product();
        self.gpu.launch(kernel, arguments, units.div_ceil(UNITS), UNITS);
    }
}

/// Views a tensor that has steps as `[batch, length, heads or groups, size]`.
pub(super) fn by_step(scan: &MatrixScan, array: &DeviceArray) -> DeviceArray {
    if scan.rule.is_selective() { array.clone().with_unit_axis(2) } else { array.clone() }
}

/// Views a tensor that has the state's shape as `[batch, heads, rows, lanes]`.
pub(super) fn as_state(scan: &MatrixScan, array: &DeviceArray) -> DeviceArray {
    if scan.rule.is_selective() {
        array.clone().swapped(1, 2).with_unit_axis(1)
    } else {
        array.clone()
    }
}
