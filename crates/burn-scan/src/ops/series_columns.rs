//! The terms of a Gaussian series before they are summed, which least-squares fits need.
//!
//! Results have a row for each term and a column for each row of `x`. One term's values are then one
//! run of memory, so even a few terms fill vectors, and joining results is a plain copy.

use burn::{
    backend::Dispatch,
    tensor::{DType, Tensor},
};
use burn_scan_core::cpu::series::SeriesCall;

use super::{
    check::Check,
    matmul::matmul,
    modes::{Expansion, roots},
    series::validate,
};
use crate::{
    GaussianSeries,
    backend::{Tensors, fused::ColumnOps, uses_column_kernels},
    erased::Erased,
    gaussian_series,
    tuple::rebuild,
};

/// The derivatives of a series with one output, for each row. See [`GaussianSeries::jacobian`].
#[derive(Clone, Debug)]
pub struct SeriesJacobian {
    /// The derivatives with respect to the parameters, as `[parameters, rows]`.
    ///
    /// The [features](GaussianSeries::features) come first, since they are the derivatives with
    /// respect to the weights, slopes and intercepts. If the series has a mixing, the derivatives
    /// for the mixing and the centres follow. Otherwise those for the centres and the log widths
    /// follow.
    pub by_parameters: Tensor<2>,
    /// The derivatives with respect to each column of `x`, as `[columns, rows]`.
    pub by_columns: Tensor<2>,
    /// The output itself, as `[1, rows]`.
    pub sums: Tensor<2>,
}

impl GaussianSeries {
    /// Returns the features, of which each output is a linear combination. `x` is
    /// `[rows, columns]`, and the result is `[features, rows]`.
    ///
    /// Each mode's `φ_k = exp(-u²/2) · u^k / √(k!)` comes first. The columns of `x` follow if the
    /// series has slopes, and then a row of ones if it has intercepts.
    ///
    /// The features are the [`cumprod`](crate::cumprod) of `φ_k = φ_{k-1} · u/√k`, so there are no
    /// powers or factorials to overflow. They have the dtype of `x`, which must be f64 for orders
    /// above 32.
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

    /// Returns the gradient of the output for every row of `x`. A backward pass would give only
    /// their sum. The series must have curves and exactly one output.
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
