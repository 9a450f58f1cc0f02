//! Burn's ops on tensors whose rank and kind are known only at run time.
//!
//! With these, the portable engine and the closure scans are compiled once instead of once for each
//! rank.
//!
//! With fusion, Burn's remote server fails on Burn's own `flip` and `permute`, so neither is used.

use std::ops::Range;

use burn::{
    backend::{
        Dispatch, DispatchTensor, DispatchTensorKind, TensorMetadata,
        ops::{BoolTensorOps, FloatTensorOps, IntTensorOps},
    },
    tensor::{BoolDType, DType, Device, Shape, Slice, Tensor, TensorData, TensorReadError},
};
use burn_scan_core::{Number, shape::Part};

use crate::{
    kernels::{Kernels, is_remote},
    shape::{broadcast, resized},
};

pub(crate) type Erased = DispatchTensor;

/// Calls the float, int or bool form of an op, as the dtype demands.
macro_rules! by_kind {
    ($dtype:expr, $float:ident | $int:ident $(| $bool:ident)? : $arguments:tt) => {
        match $dtype {
            dtype if dtype.is_float() => Dispatch::$float $arguments,
            $(dtype if dtype.is_bool() => Dispatch::$bool $arguments,)?
            _ => Dispatch::$int $arguments,
        }
    };
}
pub(crate) use by_kind;

pub(crate) trait ErasedOps: Sized {
    fn size(&self, axis: usize) -> usize;
    fn narrow(self, axis: usize, range: Range<usize>) -> Self;
    fn part(self, axis: usize, part: Part) -> Self;
    fn with_part(self, axis: usize, part: Part, values: Self) -> Self;
    fn flip(self, axis: usize) -> Self;
    fn move_to_end(self, axis: usize) -> Self;
    fn reshape(self, shape: Shape) -> Self;
    /// Marks the result of an op that Burn differentiates. If a later op hands back a cotangent of
    /// a broadcast shape, it is summed down to this tensor's shape, as it is for our kernels.
    fn into_result(self) -> Self;
    fn expand(self, shape: &Shape) -> Self;
    /// Repeats each entry on `axis`, so that `[a, b]` becomes `[a, a, b, b]` if `times` is 2.
    fn repeat_each(self, axis: usize, times: usize) -> Self;
    fn cast(self, dtype: DType) -> Self;
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// `yes` where the mask `self` is true, and `no` elsewhere.
    fn select(self, yes: Self, no: Self) -> Self;
    /// One number with this tensor's rank, dtype and device.
    fn constant(&self, value: Number) -> Self;
    /// Each element's position along `axis`, in this tensor's dtype, ready to broadcast.
    fn positions(&self, axis: usize) -> Self;
    /// The values of a float tensor, in row-major order.
    fn read(self) -> Result<Vec<f64>, TensorReadError>;
    fn bool_dtype(&self) -> BoolDType;
    /// The widest float that is known to work on this tensor's device.
    fn widest_float(&self) -> DType;
}

impl ErasedOps for Erased {
    fn size(&self, axis: usize) -> usize {
        self.shape()[axis]
    }

    fn narrow(self, axis: usize, range: Range<usize>) -> Self {
        if range == (0..self.size(axis)) { self } else { stepped(self, axis, range, 1) }
    }

    fn part(self, axis: usize, part: Part) -> Self {
        stepped(self, axis, part.range(), part.step as isize)
    }

    fn with_part(self, axis: usize, part: Part, values: Self) -> Self {
        let slices = slices(&self, axis, part.range(), part.step as isize);
        by_kind!(self.dtype(), float_slice_assign | int_slice_assign | bool_slice_assign: (self, &slices, values))
    }

    fn flip(self, axis: usize) -> Self {
        stepped(self.clone(), axis, 0..self.size(axis), -1)
    }

    fn move_to_end(self, axis: usize) -> Self {
        (axis + 1..self.rank()).fold(self, |tensor, next| {
            by_kind!(tensor.dtype(), float_swap_dims | int_swap_dims: (tensor, next - 1, next))
        })
    }

    fn reshape(self, shape: Shape) -> Self {
        if self.shape() == shape {
            return self;
        }
        by_kind!(self.dtype(), float_reshape | int_reshape | bool_reshape: (self, shape))
    }

    fn into_result(self) -> Self {
        let shape = self.shape();
        // The backward rule of Burn's reshape sums over every axis that was broadcast.
        match self.kind {
            DispatchTensorKind::Autodiff(_) if self.dtype().is_float() && shape.contains(&1) => {
                Dispatch::float_reshape(self, shape)
            }
            _ => self,
        }
    }

    fn expand(self, shape: &Shape) -> Self {
        if self.shape() == *shape {
            return self;
        }
        by_kind!(self.dtype(), float_expand | int_expand | bool_expand: (self, shape.clone()))
    }

    fn repeat_each(self, axis: usize, times: usize) -> Self {
        if times == 1 {
            return self;
        }
        let (shape, mut split) = (self.shape(), self.shape());
        split.insert(axis + 1, 1);
        let repeated = self.reshape(split.clone()).expand(&resized(&split, axis + 1, times));
        repeated.reshape(resized(&shape, axis, shape[axis] * times))
    }

    fn cast(self, dtype: DType) -> Self {
        match (self.dtype().is_float(), dtype.is_float()) {
            _ if self.dtype() == dtype => self,
            (true, true) => Dispatch::float_cast(self, dtype.into()),
            (true, false) => Dispatch::float_into_int(self, dtype.into()),
            (false, true) => Dispatch::int_into_float(self, dtype.into()),
            // Burn's server cannot cast one integer dtype to another. These integers have at most
            // 32 bits or are positions, so going through f64 is exact.
            (false, false) if is_remote(&self.kind) => self.cast(DType::F64).cast(dtype),
            (false, false) => Dispatch::int_cast(self, dtype.into()),
        }
    }

    fn plus(self, other: Self) -> Self {
        by_kind!(self.dtype(), float_add | int_add: (self, other))
    }

    fn times(self, other: Self) -> Self {
        by_kind!(self.dtype(), float_mul | int_mul: (self, other))
    }

    fn select(self, yes: Self, no: Self) -> Self {
        let shape = broadcast([self.shape(), yes.shape(), no.shape()]).expect("operands broadcast");
        let [mask, yes, no] = [self, yes, no].map(|operand| operand.expand(&shape));
        by_kind!(no.dtype(), float_mask_where | int_mask_where: (no, mask, yes))
    }

    fn constant(&self, value: Number) -> Self {
        let (dtype, device) = (self.dtype(), self.device());
        let shape = ones(self.rank());
        match value {
            Number::Float(value) => {
                Dispatch::float_full(shape, value.into(), &device, dtype.into())
            }
            // Burn's `full` refuses the upper half of u64.
            Number::Int(bits) if dtype == DType::U64 => {
                Dispatch::int_from_data(TensorData::new(vec![bits.cast_unsigned()], shape), &device)
            }
            Number::Int(value) => Dispatch::int_full(shape, value.into(), &device, dtype.into()),
        }
    }

    fn positions(&self, axis: usize) -> Self {
        let (length, device) = (self.size(axis), self.device());
        let positions =
            Dispatch::int_arange(0..length as i64, &device, index_dtype(self, length).into());
        positions.reshape(resized(&ones(self.rank()), axis, length)).cast(self.dtype())
    }

    fn read(self) -> Result<Vec<f64>, TensorReadError> {
        let count = self.shape().num_elements();
        Tensor::<1>::from_dispatch(self.reshape([count].into())).try_into_vec_as()
    }

    fn bool_dtype(&self) -> BoolDType {
        Device::new(self.device()).settings().bool_dtype
    }

    fn widest_float(&self) -> DType {
        // A server is not asked whether it has f64. That would take a round trip, and its shaders
        // may have f64 but no `exp` for it.
        let has_f64 = match is_remote(&self.kind) {
            true => {
                self.dtype() == DType::F64
                    || Kernels::of_device(&self.device()) == Some(Kernels::Cpu)
            }
            false => Device::new(self.device()).supports_dtype(DType::F64),
        };
        if has_f64 { DType::F64 } else { DType::F32 }
    }
}

/// The dtype for positions along an axis of `length`. It is I32 if that is the device's Int dtype
/// and can hold them all, and otherwise I64.
pub(crate) fn index_dtype(tensor: &Erased, length: usize) -> DType {
    match Device::new(tensor.device()).settings().int_dtype.into() {
        DType::I32 if i32::try_from(length).is_ok() => DType::I32,
        _ => DType::I64,
    }
}

pub(crate) fn cat(tensors: Vec<Erased>, axis: usize) -> Erased {
    by_kind!(tensors[0].dtype(), float_cat | int_cat | bool_cat: (tensors, axis))
}

/// Reshapes a tensor that may be empty. Burn's own `reshape` would take a size of 0 to mean the old
/// size.
pub(crate) fn reshaped<const D: usize, const R: usize>(
    tensor: Tensor<D>,
    shape: [usize; R],
) -> Tensor<R> {
    Tensor::from_dispatch(tensor.into_dispatch().reshape(shape.into()))
}

fn ones(rank: usize) -> Shape {
    vec![1usize; rank].into()
}

fn stepped(tensor: Erased, axis: usize, range: Range<usize>, step: isize) -> Erased {
    let slices = slices(&tensor, axis, range, step);
    by_kind!(tensor.dtype(), float_slice | int_slice | bool_slice: (tensor, &slices))
}

fn slices(tensor: &Erased, axis: usize, range: Range<usize>, step: isize) -> Vec<Slice> {
    let mut slices: Vec<Slice> = tensor.shape().iter().map(|&size| (0..size).into()).collect();
    slices[axis] = Slice::new(range.start as isize, Some(range.end as isize), step);
    slices
}
