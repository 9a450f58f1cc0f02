//! The rules that arguments must meet. Breaking one causes a panic at the line that called the op.

use std::fmt::Display;

use burn::{
    backend::TensorMetadata,
    tensor::{AsIndex, DType, Shape},
};
use burn_scan_core::shape::{Dims, is_countable};

use crate::{Scan, erased::Erased, gpu_limits::GpuLimits, kernels::Kernels};

/// The name of the op whose arguments are being checked.
#[derive(Clone, Copy)]
pub(crate) struct Check(pub &'static str);

impl Check {
    #[cold]
    #[track_caller]
    pub fn fail(self, rule: impl Display) -> ! {
        panic!("{}: {rule}", self.0)
    }

    #[track_caller]
    pub fn axis(self, axis: isize, shape: &[usize]) -> usize {
        match axis.try_dim_index(shape.len()) {
            Ok(axis) => axis,
            Err(_) => self.fail(format_args!(
                "axis {axis} is out of range for shape {shape:?}; use -{} to {}",
                shape.len(),
                shape.len() - 1,
            )),
        }
    }

    #[track_caller]
    pub fn numeric(self, tensor: &Erased) {
        if matches!(tensor.dtype(), DType::QFloat(_)) {
            self.fail("takes no quantized tensors; dequantize first");
        }
    }

    /// `tensor` must have one of `dtypes`, and the rank and device of `values`.
    #[track_caller]
    pub fn goes_with(self, name: &str, tensor: &Erased, dtypes: &[DType], values: &Erased) {
        self.shares_dtype_and_device(name, tensor, dtypes, values);
        if tensor.rank() != values.rank() {
            let (found, wanted) = (tensor.shape().to_vec(), values.shape().to_vec());
            self.fail(format_args!("{name} has shape {found:?}, but needs the rank of {wanted:?}"));
        }
    }

    #[track_caller]
    pub fn shares_dtype_and_device(
        self,
        name: &str,
        tensor: &Erased,
        dtypes: &[DType],
        values: &Erased,
    ) {
        if !dtypes.contains(&tensor.dtype()) {
            let (found, wanted) = (tensor.dtype().name(), values.dtype().name());
            self.fail(format_args!(
                "{name} is {found}, but the values are {wanted}; cast one of them"
            ));
        }
        let (found, wanted) = (tensor.kind.device(), values.kind.device());
        if found != wanted {
            self.fail(format_args!("{name} is on {found:?}, but the values are on {wanted:?}"));
        }
    }

    /// `tensor` must have exactly `shape`, one of `dtypes`, and the device of `values`.
    #[track_caller]
    pub fn parameter(
        self,
        name: &str,
        tensor: &Erased,
        shape: &[usize],
        dtypes: &[DType],
        values: &Erased,
    ) {
        self.shares_dtype_and_device(name, tensor, dtypes, values);
        if tensor.shape()[..] != *shape {
            self.fail(format_args!(
                "{name} has shape {:?}, but needs {shape:?}",
                &tensor.shape()[..]
            ));
        }
    }

    #[track_caller]
    pub fn broadcasts_to(self, name: &str, tensor: &Erased, shape: &Shape) {
        let found = tensor.shape();
        if found.iter().zip(shape.iter()).any(|(&found, &wanted)| found != 1 && found != wanted) {
            let (found, shape) = (&found[..], &shape[..]);
            self.fail(format_args!(
                "{name} has shape {found:?}, which does not broadcast to {shape:?}"
            ));
        }
    }

    /// Checks a scan's options. The reset mask must broadcast to `shapes[0]`. The initial state
    /// must be absent, or have `parts` tensors that each broadcast to `shapes[1]`.
    #[track_caller]
    pub fn options(
        self,
        scan: &Scan,
        parts: usize,
        shapes: [&Shape; 2],
        dtypes: &[DType],
        values: &Erased,
    ) {
        if ![0, parts].contains(&scan.initial.len()) {
            let found = scan.initial.len();
            self.fail(format_args!("the initial state takes {parts} tensor(s), got {found}"));
        }
        for state in &scan.initial {
            self.goes_with("the initial state", state, dtypes, values);
            self.broadcasts_to("the initial state", state, shapes[1]);
        }
        if let Some(mask) = &scan.resets {
            self.goes_with("the reset mask", mask, &[mask.dtype()], values);
            self.broadcasts_to("the reset mask", mask, shapes[0]);
        }
    }

    /// Kernels on the device of `values` must be able to index `shape`.
    #[track_caller]
    pub fn addressable(self, values: &Erased, shape: &[usize]) {
        if !is_countable(shape) {
            self.fail(format_args!("{shape:?} has more elements than any memory can address"));
        }
        let elements: usize = shape.iter().product();
        // Every device supports 32-bit indices, so only a larger shape is worth the time that it
        // takes to look up the device's limits.
        if i32::try_from(elements).is_err()
            && let Some(Kernels::Gpu(limits)) = Kernels::of_device(&values.kind.device())
            && elements > limits.elements
        {
            self.fail(format_args!(
                "{shape:?} has {elements} elements, more than this device can index; split it"
            ));
        }
    }

    /// Each of an op's results, given by shape and dtype, must fit in one buffer of a GPU.
    #[track_caller]
    pub fn results_fit(self, limits: GpuLimits, results: &[(Shape, DType)]) {
        for (shape, dtype) in results {
            let bytes = shape.num_elements().saturating_mul(dtype.size());
            if bytes > limits.buffer_bytes {
                self.fail(format_args!(
                    "a result of shape {:?} takes {bytes} bytes, but this device's largest buffer \
                     has {}; split it",
                    &shape[..],
                    limits.buffer_bytes,
                ));
            }
        }
    }

    /// The axes, in order, that reducing `shape` to `target` shrinks.
    #[track_caller]
    pub fn reduced_axes(self, shape: &[usize], target: &[usize]) -> Dims<usize> {
        let Some(extra) = shape.len().checked_sub(target.len()).filter(|_| !target.is_empty())
        else {
            self.fail(format_args!(
                "cannot reduce {shape:?} to {target:?}: the target's rank must be from 1 to {}",
                shape.len(),
            ));
        };
        let mut axes = Dims::new();
        for (axis, &size) in shape.iter().enumerate() {
            match axis.checked_sub(extra).map_or(1, |axis| target[axis]) {
                wanted if wanted == size => {}
                1 => axes.push(axis),
                wanted => self.fail(format_args!(
                    "cannot reduce {shape:?} to {target:?}: shapes align on the right, so axis \
                     {axis} must become {size} or 1, not {wanted}"
                )),
            }
        }
        axes
    }

    #[track_caller]
    pub fn not_empty(self, shape: &[usize], axes: &[usize], reduction: &str) {
        if let Some(axis) = axes.iter().find(|&&axis| shape[axis] == 0) {
            self.fail(format_args!(
                "axis {axis} of {shape:?} is empty, and {reduction} has no identity"
            ));
        }
    }
}
