//! Scans and reductions with a closure over tensors.
//!
//! A closure cannot be compiled into a kernel, so these ops call it on whole slices of the axis, as
//! few times as they can. Burn differentiates the closure's own ops, so gradients also reach any
//! tensors that it captures. This file checks the arguments, and `sweeps` has the algorithms.

pub(crate) mod sweeps;

use std::panic::Location;

use burn::{
    backend::TensorMetadata,
    tensor::{Tensor, kind::Basic},
};
use burn_scan_core::shape::Dims;
use smallvec::SmallVec;
use sweeps::{Combine, Sequence};

use crate::{
    Scan, TensorTuple,
    backend::converted,
    erased::{Erased, ErasedOps},
    ops::check::Check,
    tuple::{flatten, rebuild},
};

/// `y[0] = x[0]`, `y[t] = combine(y[t-1], x[t])`, for any associative closure.
///
/// `x` is a tensor, or a tuple of tensors that all have the same size on the axis. The closure gets
/// many earlier and later elements at once, stacked along the axis, and must keep their shapes. It
/// is called about `2·log2(length)` times. The only option is [`Scan::reverse`]. For a scan over
/// numbers, an [`Operator`](crate::Operator) is far faster.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// let a = Tensor::<1>::from_floats([2.0, 3.0, 4.0], &Device::flex());
/// let b = a.ones_like();
/// let (_, h) =
///     burn_scan::associative_scan((a, b), 0, |(a1, b1), (a2, b2)| (a1 * a2.clone(), a2 * b1 + b2));
/// assert_eq!(h.try_into_vec_as::<f32>().unwrap(), [1.0, 4.0, 17.0]);
/// ```
#[track_caller]
pub fn associative_scan<T: TensorTuple>(
    x: T,
    along: impl Into<Scan>,
    combine: impl FnMut(T, T) -> T,
) -> T {
    let check = Check("associative_scan");
    rebuild(scan_members(check, flatten(x), along.into(), &mut erase(check, combine)))
}

/// Reduces `x` to `shape` with an associative closure, in logarithmic depth.
///
/// Shapes align as in [`array_reduce`](crate::array_reduce). Axes are reduced from the last to the
/// first, and operands keep their order. The closure is called as in [`associative_scan`].
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// let x = Tensor::<2>::from_floats([[1.0, 2.0], [3.0, 5.0]], &Device::flex());
/// let r = burn_scan::associative_reduce(x, [2], |p, q| p * q);
/// assert_eq!(r.try_into_vec_as::<f32>().unwrap(), [3.0, 10.0]);
/// ```
#[track_caller]
pub fn associative_reduce<const D: usize, const R: usize, K: Basic>(
    x: Tensor<D, K>,
    shape: [usize; R],
    combine: impl FnMut(Tensor<D, K>, Tensor<D, K>) -> Tensor<D, K>,
) -> Tensor<R, K> {
    let check = Check("associative_reduce");
    let mut combine = erase(check, combine);
    let reduce = &mut |elements: Sequence| elements.reduce(&mut combine).members;
    Tensor::from_dispatch(reduce_axes(check, x.into_dispatch(), &shape, reduce))
}

/// Reduces `x` to `shape` with any binary closure, even one that is not associative.
///
/// Shapes align as in [`array_reduce`](crate::array_reduce). Each axis is folded from left to
/// right with no identity, the last axis first, so the closure is called once for each step.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// let x = Tensor::<2>::from_floats([[1.0, 2.0], [3.0, 5.0]], &Device::flex());
/// let r = burn_scan::array_reduce_with(x, [1], |p, q| p.clone() * p + q);
/// assert_eq!(r.into_scalar::<f32>(), 23.0);
/// ```
#[track_caller]
pub fn array_reduce_with<const D: usize, const R: usize, K: Basic>(
    x: Tensor<D, K>,
    shape: [usize; R],
    combine: impl FnMut(Tensor<D, K>, Tensor<D, K>) -> Tensor<D, K>,
) -> Tensor<R, K> {
    let check = Check("array_reduce_with");
    let mut combine = erase(check, combine);
    let reduce = &mut |elements: Sequence| elements.fold(&mut combine);
    Tensor::from_dispatch(reduce_axes(check, x.into_dispatch(), &shape, reduce))
}

#[track_caller]
fn scan_members(
    check: Check,
    members: Vec<Erased>,
    scan: Scan,
    combine: &mut Combine,
) -> Vec<Erased> {
    if scan.exclusive || !scan.initial.is_empty() || scan.resets.is_some() {
        check.fail("a closure has no identity, so the only option is `reverse`");
    }
    let mut axes = Vec::new();
    for member in &members {
        axes.push(check.axis(scan.axis, &member.shape()));
        check.addressable(member, &member.shape());
    }
    let lengths: Vec<usize> =
        members.iter().zip(&axes).map(|(member, &axis)| member.size(axis)).collect();
    if lengths.is_empty() || lengths.iter().any(|&length| length != lengths[0]) {
        check.fail(format_args!(
            "needs tensors with one size on axis {}, got sizes {lengths:?}",
            scan.axis
        ));
    }
    let elements = Sequence { members, axes: &axes };
    let scanned =
        if scan.reverse { elements.flip().scan(combine).flip() } else { elements.scan(combine) };
    converted(scanned.members, Erased::into_result)
}

#[track_caller]
fn reduce_axes(
    check: Check,
    mut x: Erased,
    target: &[usize],
    reduce: &mut dyn FnMut(Sequence) -> Vec<Erased>,
) -> Erased {
    let axes = check.reduced_axes(&x.shape(), target);
    check.not_empty(&x.shape(), &axes, "a closure");
    check.addressable(&x, &x.shape());
    for &axis in axes.iter().rev() {
        x = match x.shape().num_elements() {
            0 => x.narrow(axis, 0..1),
            _ => reduce(Sequence { members: vec![x], axes: &[axis] }).remove(0),
        };
    }
    x.reshape(target.into()).into_result()
}

/// Wraps the closure so that it takes lists of tensors. The wrapper panics if the closure changes a
/// shape or a dtype.
#[track_caller]
fn erase<T: TensorTuple>(
    check: Check,
    mut combine: impl FnMut(T, T) -> T,
) -> impl FnMut(Vec<Erased>, Vec<Erased>) -> Vec<Erased> {
    let caller = Location::caller();
    move |earlier, later| {
        let describe = |members: &[Erased]| -> SmallVec<[_; 2]> {
            members
                .iter()
                .map(|member| (member.dtype(), Dims::from_slice(&member.shape())))
                .collect()
        };
        let given = describe(&later);
        let combined = flatten(combine(rebuild(earlier), rebuild(later)));
        let returned = describe(&combined);
        if returned != given {
            check.fail(format_args!(
                "the closure at {caller} must keep dtypes and shapes, but turned {given:?} into {returned:?}"
            ));
        }
        combined
    }
}
