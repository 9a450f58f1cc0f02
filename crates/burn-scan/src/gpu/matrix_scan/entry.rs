//! The entry point of the matrix scans' kernels. It gives each unit one index of the launch's grid.

use super::{
    by_lane, by_tile,
    kernel::{MatrixKernel, UNITS, Work},
    totals,
};
use crate::gpu::{code::*, launch::KernelSource};

impl KernelSource for MatrixKernel {
    fn name(&self) -> &'static str {
        match self.work {
            Work::Forward => "matrix_scan",
            Work::Adjoint => "matrix_scan_adjoint",
            Work::SumOverLanes | Work::SumOverRows => "matrix_scan_gradients",
            Work::Total(_) => "matrix_scan_totals",
        }
    }

    fn write(&self) {
        let mut rest = cube_position() * UNITS + unit_position();
        let mut index = [rest; 4];
        for axis in (1..4).rev() {
            let outer = rest / self.grid[axis].get();
            (index[axis], rest) = (rest - outer * self.grid[axis].get(), outer);
        }
        index[0] = rest;
        when(rest.less(self.grid[0].get()), || match self.work {
            Work::Forward => by_lane::forward(self, index),
            Work::Adjoint => by_lane::adjoint(self, index),
            Work::SumOverLanes => by_tile::sum_over_lanes(self, index),
            Work::SumOverRows => by_tile::sum_over_rows(self, index),
            Work::Total(input) => totals::add_up(self, input, index),
        });
    }
}
