//! Reduction to a target shape.

use burn::{
    backend::{DispatchTensorKind, TensorMetadata},
    tensor::{Tensor, kind::Numeric},
};
use burn_scan_core::{Dtype, Program, builtin};
use smallvec::smallvec;

use super::{check::Check, request::Request};
use crate::{
    Scan,
    backend::{
        direct::{DirectCall, ResultTensors},
        is_strided,
    },
    call::GradientRule,
    dtype::stored_as,
    erased::{Erased, ErasedOps},
    shape::merge_neighbours,
};

/// What [`array_reduce`] computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduce {
    /// The sum; 0 if empty.
    Sum,
    /// The mean, of floats only; NaN if empty.
    Mean,
    /// The product; 1 if empty. The gradient is exact at zeros.
    Prod,
    /// The maximum. Tied elements split the gradient evenly. NaN propagates, and the first NaN
    /// takes the whole gradient.
    Max,
    /// The minimum, with the rules of [`Max`](Self::Max).
    Min,
    /// `ln Σ exp(x)`, of floats only; `-inf` if empty. An input of `-inf` gets gradient 0.
    LogSumExp,
}

/// Reduces `x` to `shape`: the inverse of broadcasting.
///
/// Shapes align on the right. Extra leading axes are reduced away, and an axis whose target is 1
/// is reduced and kept. `[1]` stands for a scalar.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// use burn_scan::{Reduce, array_reduce};
///
/// let x = Tensor::<3>::ones([2, 3, 7], &Device::flex());
/// let sums = array_reduce(x, [3, 1], Reduce::Sum);
/// assert_eq!(sums.try_into_vec_as::<f32>().unwrap(), [14.0; 3]);
/// ```
///
/// # Panics
///
/// If a size in `shape` is neither 1 nor the size of that axis of `x`, or if `shape` is empty or
/// has more axes than `x`. `Max` and `Min` also panic if a reduced axis is empty.
#[track_caller]
pub fn array_reduce<const D: usize, const R: usize, K: Numeric>(
    x: Tensor<D, K>,
    shape: [usize; R],
    reduction: Reduce,
) -> Tensor<R, K> {
    Tensor::from_dispatch(reduction.run(x.into_dispatch(), &shape))
}

const CHECK: Check = Check("array_reduce");

/// A product over several axes is first copied into rows, unless it has more elements than this. A
/// larger one is not worth the copy, and is reduced one axis at a time like other reductions.
const MOST_GATHERED: usize = 1 << 28;

impl Reduce {
    /// Reduces one axis at a time, starting with the last. The operator's state is handed from each
    /// stage to the next in full precision.
    #[track_caller]
    fn run(self, mut x: Erased, target: &[usize]) -> Erased {
        let (shape, dtype) = (x.shape(), x.dtype());
        let mut axes = CHECK.reduced_axes(&shape, target);
        CHECK.numeric(&x);
        CHECK.addressable(&x, &shape);
        match self {
            Self::Max | Self::Min => CHECK.not_empty(&shape, &axes, "an extremum"),
            Self::Mean | Self::LogSumExp if !dtype.is_float() => {
                CHECK.fail(format_args!("{self:?} needs floats, got {}", dtype.name()))
            }
            _ => {}
        }
        let count = axes.iter().map(|&axis| shape[axis] as f64).product();
        if axes.len() > 1 && !is_strided(&x.kind) {
            let merged;
            (merged, axes) = merge_neighbours(&shape, &axes);
            x = x.reshape(merged);
        } else if axes.is_empty() && self == Self::LogSumExp {
            // No axis is reduced, but the op must still run so that an input of `-inf` gets
            // gradient 0.
            (x, axes) = (x.reshape([shape.num_elements(), 1].into()), smallvec![1]);
        }

        if self == Self::Prod && axes.len() > 1 && shape.num_elements() <= MOST_GATHERED {
            // If the axes were reduced one at a time, a partial product could overflow even though
            // an earlier zero makes the whole product zero.
            (x, axes) = (as_rows(x, &axes), smallvec![1]);
        }

        let tracked = matches!(x.kind, DispatchTensorKind::Autodiff(_));
        let (program, single_stage) =
            (self.program(stored_as(dtype), count, tracked), axes.len() == 1);
        if single_stage && let Some(mut results) = reduced_directly(&program, &x, axes[0]) {
            return results.remove(0).reshape(target.into());
        }
        let mut stage: Vec<Erased> = vec![x];
        while let Some(axis) = axes.pop() {
            let carried = (!axes.is_empty())
                .then(|| if dtype.is_float() { stage[0].widest_float() } else { dtype });
            let mut request = Request::new(CHECK, program.clone(), stage, Scan::along(axis), 0);
            let call = &mut request.call;
            (call.reduces, call.state) = (true, carried);
            call.outputs = if carried.is_some() { smallvec![] } else { smallvec![dtype] };
            call.gradient = match self {
                Self::Mean if carried.is_none() => GradientRule::Broadcast { divisor: count },
                Self::Sum | Self::Mean => GradientRule::Broadcast { divisor: 1.0 },
                Self::Max | Self::Min if tracked && single_stage => {
                    GradientRule::Scanned(builtin::extremum_gradient())
                }
                Self::LogSumExp if tracked && single_stage => {
                    GradientRule::Scanned(builtin::log_sum_exp_gradient())
                }
                _ => GradientRule::Derived,
            };
            stage = request.run();
        }
        stage.remove(0).reshape(target.into())
    }

    fn program(self, dtype: Dtype, count: f64, tracked: bool) -> Program {
        match self {
            Self::Sum => builtin::sum(dtype),
            Self::Mean => builtin::mean(count),
            Self::Prod => builtin::product(dtype),
            // Counting ties matters only to the gradient.
            Self::Max if tracked => builtin::shared_max(),
            Self::Min if tracked => builtin::shared_min(),
            Self::Max => builtin::max(dtype),
            Self::Min => builtin::min(dtype),
            Self::LogSumExp => builtin::log_sum_exp(),
        }
    }
}

fn reduced_directly(program: &Program, x: &Erased, axis: usize) -> Option<ResultTensors> {
    let call = DirectCall {
        program,
        inputs: std::slice::from_ref(x),
        initial: &[],
        axis: axis.cast_signed(),
        reverse: false,
        exclusive: false,
        reduces: true,
        returns_state: false,
    };
    call.try_run()
}

/// Rearranges `x` into a matrix with a row for each result. A row holds that result's terms in
/// order.
fn as_rows(x: Erased, axes: &[usize]) -> Erased {
    let shape = x.shape();
    let size = |is_reduced: bool| {
        let chosen = (0..shape.num_dims()).filter(|axis| axes.contains(axis) == is_reduced);
        chosen.map(|axis| shape[axis]).product::<usize>()
    };
    let moved = axes.iter().enumerate().fold(x, |x, (gone, axis)| x.move_to_end(axis - gone));
    moved.reshape([size(false), size(true)].into())
}
