//! An array as the lanes that run along one of its axes.

use super::Format;
use crate::{View, shape::Dims};

/// Memory seen as lanes that run along an axis. Strides are in bytes, and zero where broadcast.
#[derive(Clone, Debug)]
pub(crate) struct LaneView {
    pub origin: *mut u8,
    pub format: Format,
    /// The stride along the axis.
    pub step: isize,
    /// The stride of each dimension of lanes.
    pub strides: Dims<isize>,
    /// For the gradient of a broadcast operand, the whole array of `f64` sums. Several lanes or
    /// steps share each number, so writes must add to it.
    pub sums: Option<*mut [f64]>,
}

// SAFETY: a view is an address. Using it takes `unsafe`, under the engine's contract.
unsafe impl Sync for LaneView {}
// SAFETY: as above.
unsafe impl Send for LaneView {}

impl LaneView {
    #[inline]
    pub fn of(view: &View, axis: usize) -> Self {
        let (mut step, mut strides) = (0, Dims::new());
        for (dim, stride) in view.byte_strides().enumerate() {
            if dim == axis { step = stride } else { strides.push(stride) }
        }
        let format = Format::of(view.dtype());
        Self { origin: view.origin(), format, step, strides, sums: None }
    }

    /// A view whose value at each step is that step's position along the axis.
    pub fn positions(rank: usize) -> Self {
        Self {
            origin: std::ptr::null_mut(),
            format: Format::Position,
            step: 1,
            strides: smallvec::smallvec![0; rank - 1],
            sums: None,
        }
    }

    /// The address of the first step of the lane at `index`.
    pub fn lane(&self, index: &[usize]) -> *mut u8 {
        let offsets = index.iter().zip(&self.strides).map(|(&at, stride)| at as isize * stride);
        self.origin.wrapping_offset(offsets.sum())
    }

    /// Reverses the view, so that its lanes of `length` steps are walked from their far end.
    pub fn reverse(&mut self, length: usize) {
        self.origin = self.origin.wrapping_offset(length.saturating_sub(1) as isize * self.step);
        self.step = -self.step;
    }
}
