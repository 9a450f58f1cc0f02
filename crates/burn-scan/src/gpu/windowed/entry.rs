//! The entry point of the windowed sum's kernels.

use super::{backward, forward, kernel::WindowedKernel};
use crate::gpu::{code::unit_position, launch::KernelSource};

impl KernelSource for WindowedKernel {
    fn name(&self) -> &'static str {
        if self.gradients.is_some() { "windowed_sum_backward" } else { "windowed_sum" }
    }

    fn write(&self) {
        self.grid.enter(unit_position(), |work_item| match &self.gradients {
            Some(gradients) => backward::write(self, work_item, gradients),
            None => forward::write(self, work_item),
        });
    }
}
