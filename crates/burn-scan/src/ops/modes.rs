//! The modes of a Gaussian series, and their features and curves in terms of the scans.

use burn::tensor::{DType, Tensor, TensorData};
use burn_scan_core::cpu::series::SeriesCall;

use super::matmul::matmul;
use crate::{
    Scan, Window, cumprod,
    erased::{Erased, ErasedOps, reshaped},
    windowed_cumprod_sum,
};

/// The argument of each curve of a [`GaussianSeries`](crate::GaussianSeries), which is
/// `u = (value - centre) / width`.
///
/// With `mixing`, each mode's value is a linear combination of the columns of `x`. Without it, mode
/// `i` takes column `i`, and any further columns have no mode.
#[derive(Clone, Debug)]
pub struct Modes {
    /// The centre of each mode, as `[modes]`.
    pub centres: Tensor<1>,
    /// The logarithm of each mode's width, as `[modes]`.
    pub log_widths: Tensor<1>,
    /// The weight of each column in each mode's value, as `[columns, modes]`.
    pub mixing: Option<Tensor<2>>,
}

impl Modes {
    pub(super) fn into_operands(self) -> [Option<Erased>; 3] {
        let [centres, log_widths] = [self.centres, self.log_widths].map(Tensor::into_dispatch);
        [Some(centres), Some(log_widths), self.mixing.map(Tensor::into_dispatch)]
    }

    /// Returns each mode's argument `u` as `[modes, rows]`, for an `x` of shape `[rows, columns]`.
    /// The arguments are clamped as they are in [`gaussian_series`](crate::gaussian_series).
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
    /// Each mode's `u`, as `[modes, rows]`.
    pub arguments: Tensor<2>,
    /// Each mode's envelope, `exp(-u²/2)`.
    envelopes: Tensor<2>,
}

impl Expansion {
    pub fn new(modes: &Modes, x: Tensor<2>) -> Self {
        let arguments = modes.arguments(x);
        Self { envelopes: (arguments.clone().square() * -0.5).exp(), arguments }
    }

    /// The features `φ_k` of every mode, as `[modes · order, rows]`.
    pub fn features(&self, order: usize) -> Tensor<2> {
        let [modes, rows] = self.arguments.dims();
        let [arguments, envelopes] = [&self.arguments, &self.envelopes]
            .map(|tensor| reshaped(tensor.clone(), [modes, 1, rows]));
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

/// `√k` to a power, for `k` from 1 to `count`.
pub(super) fn roots<const D: usize>(like: &Tensor<D>, count: usize, power: f64) -> Tensor<1> {
    let roots: Vec<f64> = (1..=count).map(|k| (k as f64).powf(power / 2.0)).collect();
    Tensor::from_data(TensorData::new(roots, [count]), (&like.device(), like.dtype()))
}
