use burn::{
    module::{Module, Param},
    tensor::{DType, Tensor, TensorData},
};
use burn_scan::{Reduce, Scan, Window, array_reduce, cumprod, windowed_cumprod_sum};

use crate::{
    FwfError, Moments,
    moments::{check_targets, finite_values},
};

/// Up to this order, every feature that matters lies within the reach of f32.
const MAX_F32_ORDER: usize = 32;

/// Features are formed for about this many numbers at a time when fitting.
const BATCH_NUMBERS: usize = 1 << 19;

/// The Functional Wiener Filter. Build one with [`FwfConfig`](crate::FwfConfig).
///
/// With `u = (x - centre) / width` for each lag, the Gaussian kernel's features are
/// `φ_k = exp(-u²/2) · u^k / √(k!)`, and the prediction is `Σ_lag Σ_k weights[lag, k] · φ_k`.
#[derive(Module, Debug)]
pub struct Fwf {
    /// `[lags, order]`.
    pub weights: Param<Tensor<2>>,
    /// The logarithm of each mode's width, so that training keeps widths positive. `[lags]`.
    pub log_widths: Param<Tensor<1>>,
    /// `[lags]`.
    pub centres: Param<Tensor<1>>,
    /// See [`FwfConfig::rcond`](crate::FwfConfig::rcond).
    pub rcond: f64,
}

impl Fwf {
    /// Predicts from `[rows, lags]`, without forming the features.
    pub fn forward(&self, x: Tensor<2>) -> Result<Tensor<1>, FwfError> {
        self.check_rows(&x)?;
        let ([rows, _], order, dtype) = (x.dims(), self.order(), x.dtype());
        let u = self.scaled(x, self.working_dtype());
        let weights = self.weights.val().cast(u.dtype()).unsqueeze::<3>();

        let mut polynomial = weights.clone().narrow(2, 0, 1);
        if order > 1 {
            let higher = Window::along(2).weights(weights.narrow(2, 1, order - 1));
            polynomial =
                windowed_cumprod_sum(inverse_roots(&u, order - 1), u.clone(), higher) + polynomial;
        }
        let modes = envelope(u) * polynomial;
        Ok(array_reduce(modes, [rows, 1, 1], Reduce::Sum).reshape([rows]).cast(dtype))
    }

    /// The features of `[rows, lags]`, as `[rows, lags · order]` with index `lag · order + k`.
    pub fn features(&self, x: Tensor<2>) -> Result<Tensor<2>, FwfError> {
        self.check_rows(&x)?;
        let dtype = x.dtype();
        Ok(self.features_in(x, self.working_dtype()).cast(dtype))
    }

    /// The correlations of the features of `x` with each other and with the targets `d`, in f64.
    pub fn moments(&self, x: Tensor<2>, d: Tensor<1>) -> Result<Moments, FwfError> {
        self.check_rows(&x)?;
        check_targets(&x, &d)?;
        let ([rows, lags], frozen) = (x.dims(), self.valid());
        let mut moments = Moments::new(lags * self.order())?;
        let (x, d) = (x.without_autodiff(), d.without_autodiff());
        let batch = BATCH_NUMBERS.div_ceil(lags * self.order());
        for first in (0..rows).step_by(batch) {
            let count = batch.min(rows - first);
            let x = x.clone().narrow(0, first, count);
            finite_values(x.clone(), first, "lags")?;
            moments.add(
                frozen.features_in(x, self.widest_dtype()),
                d.clone().narrow(0, first, count),
            )?;
        }
        Ok(moments)
    }

    /// Sets the weights to the least-squares solution for the current widths and centres.
    pub fn fit(mut self, x: Tensor<2>, d: Tensor<1>) -> Result<Self, FwfError> {
        let solution = self.moments(x, d)?.solve(self.rcond)?;
        self.weights = self.weights.map(|old| {
            let data = TensorData::new(solution, old.shape());
            Tensor::from_data(data, (&old.device(), old.dtype()))
                .set_require_grad(old.is_require_grad())
        });
        Ok(self)
    }

    /// Values in each row.
    pub fn lags(&self) -> usize {
        self.weights.dims()[0]
    }

    /// Features for each lag.
    pub fn order(&self) -> usize {
        self.weights.dims()[1]
    }

    /// `φ_k = φ_{k-1} · u/√k`, so there are no powers or factorials to overflow.
    fn features_in(&self, x: Tensor<2>, dtype: DType) -> Tensor<2> {
        let ([rows, lags], order) = (x.dims(), self.order());
        let u = self.scaled(x, dtype);
        // A product of matrices, since Burn broadcasts slowly along a short last axis.
        let ratios = u.clone().reshape([-1, 1]).matmul(inverse_roots(&u, order).squeeze_dim(0));
        let from_envelope = Scan::along(2).exclusive().initial(envelope(u));
        cumprod(ratios.reshape([rows, lags, order]), from_envelope).reshape([rows, lags * order])
    }

    /// `u`, as `[rows, lags, 1]`.
    fn scaled(&self, x: Tensor<2>, dtype: DType) -> Tensor<3> {
        // Out here every feature is negligible, and the envelope has not yet underflowed. Further
        // out it would meet an overflowing power as 0 · inf.
        let reach = if dtype == DType::F64 { 36.0 } else { 12.0 };
        let by_lag = |parameter: &Param<Tensor<1>>| parameter.val().cast(dtype).unsqueeze::<2>();
        let u = (x.cast(dtype) - by_lag(&self.centres)) * by_lag(&self.log_widths).neg().exp();
        u.clamp(-reach, reach).unsqueeze_dim(2)
    }

    fn working_dtype(&self) -> DType {
        let needs_f64 = self.weights.dtype() == DType::F64 || self.order() > MAX_F32_ORDER;
        if needs_f64 { self.widest_dtype() } else { DType::F32 }
    }

    fn widest_dtype(&self) -> DType {
        if self.weights.device().supports_dtype(DType::F64) { DType::F64 } else { DType::F32 }
    }

    fn check_rows(&self, x: &Tensor<2>) -> Result<(), FwfError> {
        let (expected, found) = (self.weights.device(), x.device());
        if x.dims()[1] != self.lags() {
            Err(FwfError::Columns { expected: self.lags(), found: x.dims()[1] })
        } else if x.dtype() != self.weights.dtype() {
            Err(FwfError::DType { expected: self.weights.dtype(), found: x.dtype() })
        } else if found != expected {
            Err(FwfError::Device { expected: format!("{expected:?}"), found: format!("{found:?}") })
        } else {
            Ok(())
        }
    }
}

fn envelope(u: Tensor<3>) -> Tensor<3> {
    (u.square() * -0.5).exp()
}

/// `1/√k` for `k` from 1 to `count`, along the last axis.
fn inverse_roots(like: &Tensor<3>, count: usize) -> Tensor<3> {
    let roots: Vec<f64> = (1..=count).map(|k| (k as f64).sqrt().recip()).collect();
    Tensor::from_data(TensorData::new(roots, [1, 1, count]), (&like.device(), like.dtype()))
}
