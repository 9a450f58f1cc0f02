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
            Work::Advance => "matrix_scan",
            Work::Retreat => "matrix_scan_adjoint",
            Work::SumOverLanes | Work::SumOverRows => "matrix_scan_gradients",
            Work::Total(_) => "matrix_scan_totals",
        }
    }

    fn write(&self) {
        let mut rest = cube_position() * UNITS + unit_position();
        let mut place = [rest; 4];
        for axis in (1..4).rev() {
            let outer = rest / self.grid[axis].get();
            (place[axis], rest) = (rest - outer * self.grid[axis].get(), outer);
        }
        place[0] = rest;
        when(rest.less(self.grid[0].get()), || match self.work {
            Work::Advance => by_lane::advance(self, place),
            Work::Retreat => by_lane::retreat(self, place),
            Work::SumOverLanes => by_tile::sum_over_lanes(self, place),
            Work::SumOverRows => by_tile::sum_over_rows(self, place),
            Work::Total(input) => totals::add_up(self, input, place),
        });
    }
}
