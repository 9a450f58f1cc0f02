//! The terms of a Gaussian series before they are summed, which least-squares fits need.
//!
//! Results have a row for each term and a column for each row of `x`. One term's values are then one
//! run of memory, so even a few terms fill vectors, and joining results is a plain copy.

use super::check::Check;
use super::matmul::matmul;
use super::series::validate;
use crate::GaussianSeries;
use crate::Modes;
use crate::Scan;
use crate::Window;
use crate::backend::Tensors;
use crate::backend::fused::ColumnOps;
use crate::backend::uses_column_kernels;
use crate::cumprod;
use crate::erased::Erased;
use crate::erased::ErasedOps;
use crate::gaussian_series;
use crate::tuple::rebuild;
use crate::windowed_cumprod_sum;
use burn::backend::Dispatch;
use burn::tensor::DType;
use burn::tensor::Tensor;
use burn::tensor::TensorData;
use burn_scan_core::cpu::series::SeriesCall;

/// The derivatives of a series with one output, for each row. See [`GaussianSeries::jacobian`].
#[derive(Clone, Debug)]
pub struct SeriesJacobian {
    /// By the parameters: the [features](GaussianSeries::features), and then the mixing and the centres
    /// or, with no mixing, the centres and the log widths. `[parameters, rows]`.
    pub by_parameters: Tensor<2>,
    /// By each column of `x`. `[columns, rows]`.
    pub by_columns: Tensor<2>,
    /// The output itself. `[1, rows]`.
    pub sums: Tensor<2>,
}

impl GaussianSeries {
    /// What each output is linear in, as `[features, rows]`, from `[rows, columns]`: each mode's
    /// `φ_k = exp(-u²/2) · u^k / √(k!)`, then the columns if there are slopes, then ones if there are
    /// intercepts.
    ///
    /// The features are the [`cumprod`] of `φ_k = φ_{k-1} · u/√k`, so there are no powers or factorials
    /// to overflow. They are in the dtype of `x`, and orders above 32 need f64.
    #[track_caller]
    pub fn features(&self, x: Tensor<2>) -> Tensor<2> {
        let (operands, call) = self.checked(Check("GaussianSeries::features"), &x);
        match uses_column_kernels(&operands) {
            true => {
                rebuild(Dispatch::series_columns(Tensors::of_floats(operands), call, false).floats)
            }
            false => Tensor::cat(self.feature_blocks(&x, self.expansion(&x).as_ref()), 0),
        }
    }

    /// Every row's gradient at once, where a backward pass would give only their sum. The series must
    /// have curves and one output.
    #[track_caller]
    pub fn jacobian(&self, x: Tensor<2>) -> SeriesJacobian {
        let check = Check("GaussianSeries::jacobian");
        let (operands, call) = self.checked(check, &x);
        let Some((modes, weights)) = self.curves.as_ref().filter(|_| call.outputs == 1) else {
            check.fail("the series must have curves and one output");
        };
        if uses_column_kernels(&operands) {
            let results = Dispatch::series_columns(Tensors::of_floats(operands), call, true);
            let (by_parameters, by_columns, sums) = rebuild(results.floats);
            return SeriesJacobian { by_parameters, by_columns, sums };
        }

        let expansion = Expansion::new(modes, x.clone());
        let mut blocks = self.feature_blocks(&x, Some(&expansion));
        let by_arguments =
            expansion.curves(derivative_weights(weights.clone())).squeeze_dim::<2>(0);
        let by_values =
            by_arguments.clone() * modes.log_widths.clone().neg().exp().unsqueeze_dim(1);
        let mut by_columns = match &modes.mixing {
            Some(mixing) => {
                let by_mixing =
                    x.clone().transpose().unsqueeze_dim::<3>(1) * by_values.clone().unsqueeze();
                blocks.extend([by_mixing.flatten(0, 1), by_values.clone().neg()]);
                matmul(mixing.clone(), by_values)
            }
            None => {
                blocks
                    .extend([by_values.clone().neg(), (by_arguments * expansion.arguments).neg()]);
                // Burn's fusion broadcasts an empty tensor against a single mode's row, and then
                // never computes that row.
                let without_modes = (call.width > call.modes).then(|| {
                    Tensor::zeros([call.width - call.modes, call.rows], (&x.device(), x.dtype()))
                });
                Tensor::cat([by_values].into_iter().chain(without_modes).collect(), 0)
            }
        };
        if let Some(slopes) = &self.slopes {
            by_columns = by_columns + slopes.clone().transpose();
        }
        let sums = gaussian_series(x, self.clone()).transpose();
        SeriesJacobian { by_parameters: Tensor::cat(blocks, 0), by_columns, sums }
    }

    #[track_caller]
    fn checked(&self, check: Check, x: &Tensor<2>) -> (Vec<Erased>, SeriesCall) {
        let (values, parameters) = (x.clone().into_dispatch(), self.clone().into_operands());
        let call = validate(check, &values, &parameters);
        if call.is_wide && x.dtype() != DType::F64 {
            check.fail(format_args!(
                "an order of {} needs f64, got {}",
                call.order,
                x.dtype().name()
            ));
        }
        check.addressable(&values, &[call.rows, call.modes + 1, call.order + call.width + 2]);
        ([values].into_iter().chain(parameters.into_iter().flatten()).collect(), call)
    }

    fn expansion(&self, x: &Tensor<2>) -> Option<Expansion> {
        self.curves.as_ref().map(|(modes, _)| Expansion::new(modes, x.clone()))
    }

    fn feature_blocks(&self, x: &Tensor<2>, expansion: Option<&Expansion>) -> Vec<Tensor<2>> {
        let curves = expansion.zip(self.curves.as_ref());
        let blocks = [
            curves.map(|(expansion, (_, weights))| expansion.features(weights.dims()[2])),
            self.slopes.as_ref().map(|_| x.clone().transpose()),
            self.intercepts
                .as_ref()
                .map(|_| Tensor::ones([1, x.dims()[0]], (&x.device(), x.dtype()))),
        ];
        blocks.into_iter().flatten().collect()
    }
}

impl Modes {
    /// Each mode's `u` for `[rows, columns]`, clamped as in [`gaussian_series`]. `[modes, rows]`.
    pub fn arguments(&self, x: Tensor<2>) -> Tensor<2> {
        let (reach, columns) = (SeriesCall::reach(x.dtype() == DType::F64), x.transpose());
        let seen = match &self.mixing {
            Some(mixing) => matmul(mixing.clone().transpose(), columns),
            None => {
                Tensor::from_dispatch(columns.into_dispatch().narrow(0, 0..self.centres.dims()[0]))
            }
        };
        let scales = self.log_widths.clone().neg().exp().unsqueeze_dim(1);
        ((seen - self.centres.clone().unsqueeze_dim(1)) * scales).clamp(-reach, reach)
    }
}

/// The modes of a series in terms of the scans, for tensors that the fused kernels do not serve.
pub(super) struct Expansion {
    /// `[modes, rows]`.
    arguments: Tensor<2>,
    /// `exp(-u²/2)`.
    envelopes: Tensor<2>,
}

impl Expansion {
    pub fn new(modes: &Modes, x: Tensor<2>) -> Self {
        let arguments = modes.arguments(x);
        Self { envelopes: (arguments.clone().square() * -0.5).exp(), arguments }
    }

    /// `[modes · order, rows]`.
    fn features(&self, order: usize) -> Tensor<2> {
        let [modes, rows] = self.arguments.dims();
        let [arguments, envelopes] =
            [&self.arguments, &self.envelopes].map(|own| reshaped(own.clone(), [modes, 1, rows]));
        let ratios =
            arguments * roots(&self.arguments, order, -1.0).unsqueeze_dim::<2>(1).unsqueeze();
        reshaped(
            cumprod(ratios, Scan::along(1).exclusive().initial(envelopes)),
            [modes * order, rows],
        )
    }

    /// Each mode's curve `Σ_k weights[k] · φ_k`, without forming the features. It takes weights as
    /// `[outputs, modes, order]`, and returns `[outputs, modes, rows]`.
    pub fn curves(&self, weights: Tensor<3>) -> Tensor<3> {
        let ([outputs, modes, order], [_, rows]) = (weights.dims(), self.arguments.dims());
        let mut polynomials = weights.clone().narrow(2, 0, 1);
        if order > 1 {
            let higher =
                Window::along(2).weights(weights.narrow(2, 1, order - 1).unsqueeze_dim::<4>(3));
            let factors = roots(&self.arguments, order - 1, -1.0).reshape([1, 1, order - 1, 1]);
            let sums = windowed_cumprod_sum(
                factors,
                reshaped(self.arguments.clone(), [1, modes, 1, rows]),
                higher,
            );
            polynomials = reshaped(sums, [outputs, modes, rows]) + polynomials;
        }
        polynomials * reshaped(self.envelopes.clone(), [1, modes, rows])
    }
}

/// The weights of each curve's derivative, from `φ_k' = √k · φ_{k-1} - √(k+1) · φ_{k+1}`.
fn derivative_weights(weights: Tensor<3>) -> Tensor<3> {
    let [outputs, modes, order] = weights.dims();
    let zeros =
        |count| Tensor::zeros([outputs, modes, count], (&weights.device(), weights.dtype()));
    let lowered = Tensor::cat(vec![weights.clone(), zeros(2)], 2).narrow(2, 1, order + 1);
    let raised =
        Tensor::cat(vec![zeros(1), weights.clone() * roots(&weights, order, 1.0).unsqueeze()], 2);
    lowered * roots(&weights, order + 1, 1.0).unsqueeze() - raised
}

/// `√k` to a power, for `k` from 1 to `count`.
fn roots<const D: usize>(like: &Tensor<D>, count: usize, power: f64) -> Tensor<1> {
    let roots: Vec<f64> = (1..=count).map(|k| (k as f64).powf(power / 2.0)).collect();
    Tensor::from_data(TensorData::new(roots, [count]), (&like.device(), like.dtype()))
}

/// Burn's own `reshape` would take a size of 0 to mean the old size.
pub(super) fn reshaped<const D: usize, const R: usize>(
    tensor: Tensor<D>,
    shape: [usize; R],
) -> Tensor<R> {
    Tensor::from_dispatch(tensor.into_dispatch().reshape(shape.into()))
}
