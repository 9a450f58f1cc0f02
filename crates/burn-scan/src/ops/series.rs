//! Sums of curves in the Gaussian kernel's features.

use burn::{
    backend::{Dispatch, TensorMetadata},
    tensor::{DType, Tensor, TensorReadError},
};
use burn_scan_core::cpu::series::{SeriesCall, SeriesOperands};

use super::{
    check::Check,
    matmul::matmul,
    modes::{Expansion, Modes},
};
use crate::{
    Reduce, RowSeries, array_reduce,
    backend::{Tensors, fused::FusedOps},
    erased::{Erased, ErasedOps, reshaped},
    kernels::uses_cpu_kernels,
    tuning::Tuning,
};

/// The parameters of [`gaussian_series`]. At least one of the three fields must be given.
#[derive(Clone, Debug)]
pub struct GaussianSeries {
    /// The modes, and their weights as `[outputs, modes, order]`.
    pub curves: Option<(Modes, Tensor<3>)>,
    /// The coefficient of each column in each output, as `[outputs, columns]`.
    pub slopes: Option<Tensor<2>>,
    /// The constant term of each output, as `[outputs]`.
    pub intercepts: Option<Tensor<1>>,
}

/// Evaluates a Gaussian series on each row of `x`, which is `[rows, columns]`, and returns
/// `[rows, outputs]`. With `u` as the argument of each mode, an output is:
///
/// ```text
/// y = intercept + Σ_column slope · x + Σ_mode exp(-u²/2) · Σ_k weights[mode, k] · u^k / √(k!)
/// ```
///
/// Each curve is a [windowed sum](crate::windowed_cumprod_sum) with one start. On the CPU one
/// kernel does everything, across rows, and stores nothing for the backward pass. Every tensor gets
/// a gradient.
///
/// The op computes in f32, or in f64 if the tensors are f64 or the order is above 32. `u` is
/// clamped to ±12 in f32 and ±36 in f64, where every term is negligible.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// use burn_scan::{GaussianSeries, Modes, gaussian_series};
///
/// let device = Device::flex();
/// let zero = Tensor::<1>::zeros([1], &device);
/// let modes = Modes { centres: zero.clone(), log_widths: zero, mixing: None };
/// let weights = Tensor::<3>::from_floats([[[2.0, 1.0]]], &device);
/// let series = GaussianSeries { curves: Some((modes, weights)), slopes: None, intercepts: None };
///
/// let y = gaussian_series(Tensor::from_floats([[1.0]], &device), series);
/// assert!((y.into_scalar::<f32>() - 3.0 * (-0.5f32).exp()).abs() < 1e-6);
/// ```
#[track_caller]
pub fn gaussian_series(x: Tensor<2>, series: GaussianSeries) -> Tensor<2> {
    let (values, operands) = (x.clone().into_dispatch(), series.clone().into_operands());
    let call = validate(Check("gaussian_series"), &values, &operands);
    if !uses_cpu_kernels(&values, Tuning::current()) {
        return from_scans(x, series, &call);
    }
    let operands = [values].into_iter().chain(operands.into_iter().flatten()).collect();
    Tensor::from_dispatch(
        Dispatch::gaussian_series(Tensors::of_floats(operands), call).floats.remove(0),
    )
}

impl GaussianSeries {
    /// The highest order that is computed in f32. Higher orders have significant features where the
    /// envelope `exp(-u²/2)` underflows f32.
    pub const MAX_F32_ORDER: usize = 32;

    /// The highest order that a series may have. Higher orders have significant features where the
    /// envelope `exp(-u²/2)` underflows f64.
    pub const MAX_ORDER: usize = 512;

    /// Copies the parameters to the host, to evaluate single rows of this many columns.
    #[track_caller]
    pub fn for_rows(self, columns: usize) -> Result<RowSeries, TensorReadError> {
        let (check, operands) = (Check("GaussianSeries::for_rows"), self.into_operands());
        let like = operands.iter().flatten().next();
        let call = validate_for(check, [1, columns], like, &operands);
        let mut values = SeriesOperands::default();
        for (values, operand) in values.iter_mut().zip(operands) {
            *values = operand.map(ErasedOps::read).transpose()?;
        }
        Ok(RowSeries::new(values, call, Tuning::current().simd))
    }

    pub(super) fn into_operands(self) -> SeriesOperands<Erased> {
        let (modes, weights) = self.curves.unzip();
        let [centres, log_widths, mixing] = modes.map(Modes::into_operands).unwrap_or_default();
        let (weights, slopes) =
            (weights.map(Tensor::into_dispatch), self.slopes.map(Tensor::into_dispatch));
        [centres, log_widths, weights, mixing, slopes, self.intercepts.map(Tensor::into_dispatch)]
    }
}

/// Computes the series from the windowed sum and a reduction, for devices that have no fused
/// kernel.
fn from_scans(x: Tensor<2>, series: GaussianSeries, call: &SeriesCall) -> Tensor<2> {
    let (dtype, working) = (x.dtype(), if call.is_wide { DType::F64 } else { DType::F32 });
    let x = x.cast(working);
    let curves = series.curves.map(|(modes, weights)| {
        let mixing = modes.mixing.map(|mixing| mixing.cast(working));
        let [centres, log_widths] =
            [modes.centres, modes.log_widths].map(|part| part.cast(working));
        let expansion = Expansion::new(&Modes { centres, log_widths, mixing }, x.clone());
        let curves = expansion.curves(weights.cast(working));
        reshaped(
            array_reduce(curves, [call.outputs, 1, call.rows], Reduce::Sum),
            [call.outputs, call.rows],
        )
    });
    let parts = [
        curves.map(Tensor::transpose),
        series.slopes.map(|slopes| matmul(slopes.cast(working), x.transpose()).transpose()),
        series.intercepts.map(|intercepts| intercepts.cast(working).unsqueeze()),
    ];
    let sum = parts.into_iter().flatten().reduce(Tensor::add).expect("the series has a part");
    Tensor::from_dispatch(
        sum.cast(dtype).into_dispatch().expand(&[call.rows, call.outputs].into()).into_result(),
    )
}

#[track_caller]
pub(super) fn validate(check: Check, x: &Erased, operands: &SeriesOperands<Erased>) -> SeriesCall {
    check.numeric(x);
    let call = validate_for(check, x.shape().dims(), Some(x), operands);
    check.addressable(x, &[call.rows, call.width.max(call.modes), call.outputs]);
    call
}

/// Every operand must have the dtype and the device of `like`.
#[track_caller]
fn validate_for(
    check: Check,
    [rows, width]: [usize; 2],
    like: Option<&Erased>,
    operands: &SeriesOperands<Erased>,
) -> SeriesCall {
    let [centres, _, weights, mixing, slopes, intercepts] = operands;
    let Some(like) = like.filter(|_| operands.iter().any(Option::is_some)) else {
        check.fail("the series needs curves, slopes or intercepts");
    };
    let size = |operand: &Option<Erased>, axis| operand.as_ref().map(|tensor| tensor.size(axis));
    let (modes, order) = (size(centres, 0).unwrap_or(0), size(weights, 2).unwrap_or(0));
    let outputs = size(weights, 0).or(size(slopes, 0)).or(size(intercepts, 0)).unwrap_or(0);
    let expected: [(&str, &[usize]); 6] = [
        ("`centres`", &[modes]),
        ("`log_widths`", &[modes]),
        ("`weights`", &[outputs, modes, order]),
        ("`mixing`", &[width, modes]),
        ("`slopes`", &[outputs, width]),
        ("`intercepts`", &[outputs]),
    ];
    for (operand, (name, shape)) in operands.iter().zip(expected) {
        if let Some(operand) = operand {
            check.parameter(name, operand, shape, &[like.dtype()], like);
            if shape.contains(&0) {
                check.fail(format_args!("{name} has the empty shape {shape:?}"));
            }
        }
    }
    if mixing.is_none() && modes > width {
        check.fail(format_args!("there are {modes} modes but {width} columns, and no `mixing`"));
    }
    if order > GaussianSeries::MAX_ORDER {
        check.fail(format_args!("the order is {order}, above {}", GaussianSeries::MAX_ORDER));
    }
    SeriesCall {
        rows,
        width,
        modes,
        order,
        outputs,
        is_mixed: mixing.is_some(),
        has_slopes: slopes.is_some(),
        has_intercepts: intercepts.is_some(),
        is_wide: like.dtype() == DType::F64 || order > GaussianSeries::MAX_F32_ORDER,
    }
}
