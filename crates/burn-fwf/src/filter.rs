use burn::{
    module::{Module, Param},
    tensor::{DType, Tensor, TensorData},
};
use burn_scan::{Reduce, Scan, Window, array_reduce, cumprod, windowed_cumprod_sum};

use crate::{
    FwfError, Memory, Moments,
    device::{Place, has_f64, is_host},
    memory::Carry,
    moments::{check_finite, check_targets},
};

/// Up to this order, every feature that matters lies within the reach of f32.
const MAX_F32_ORDER: usize = 32;

/// Features are formed for about this many numbers at a time when fitting.
const BATCH_NUMBERS: usize = 1 << 19;

/// A GPU or a server takes enough to outweigh bringing their sums back.
const DEVICE_BATCH_NUMBERS: usize = 1 << 22;

/// The Functional Wiener Filter. Build one with [`FwfConfig`](crate::FwfConfig).
///
/// With `u = (x - centre) / width` for each mode, the Gaussian kernel's features are
/// `φ_k = exp(-u²/2) · u^k / √(k!)`, and the classic prediction is `Σ_mode Σ_k weights[mode, k] · φ_k`.
/// With memory, rows are steps in time and each depends on those before it.
#[derive(Module, Debug)]
pub struct Fwf {
    /// `[modes, order]`.
    pub weights: Param<Tensor<2>>,
    /// The logarithm of each mode's width, so that training keeps widths positive. `[modes]`.
    pub log_widths: Param<Tensor<1>>,
    /// `[modes]`.
    pub centres: Param<Tensor<1>>,
    /// The mixture that each mode sees in place of one lag. `[lags + 2 · poles, modes]`.
    pub mixing: Option<Param<Tensor<2>>>,
    /// Added to the modes.
    pub linear: Option<LinearPath>,
    /// Poles before and after the modes.
    pub memory: Option<Memory>,
    /// See [`FwfConfig::rcond`](crate::FwfConfig::rcond).
    pub rcond: f64,
}

/// The part of an [`Fwf`] that does not die away far from the data.
#[derive(Module, Debug)]
pub struct LinearPath {
    /// `[lags + 2 · poles]`.
    pub slopes: Param<Tensor<1>>,
    /// `[1]`.
    pub intercept: Param<Tensor<1>>,
}

impl Fwf {
    /// Predicts from `[rows, lags]`, without forming the features.
    pub fn forward(&self, x: Tensor<2>) -> Result<Tensor<1>, FwfError> {
        if x.dims()[0] == 0 {
            return self.nothing(&x, [0]);
        }
        Ok(self.forward_sequences(x.unsqueeze())?.squeeze_dim(0))
    }

    /// Predicts from `[sequences, rows, lags]`. Memory runs along the rows of each sequence.
    pub fn forward_sequences(&self, x: Tensor<3>) -> Result<Tensor<2>, FwfError> {
        self.check_rows(&x)?;
        let ([sequences, rows, _], order, dtype) = (x.dims(), self.order(), x.dtype());
        if sequences * rows == 0 {
            return self.nothing(&x, [sequences, rows]);
        }
        let mut carry = Carry::default();
        let row = self.remembering(x.cast(self.working_dtype()), &mut carry);
        let u = self.arguments(row.clone());
        let weights = self.weights.val().cast(u.dtype()).unsqueeze::<3>();

        let mut polynomial = weights.clone().narrow(2, 0, 1);
        if order > 1 {
            let higher = Window::along(2).weights(weights.narrow(2, 1, order - 1));
            polynomial =
                windowed_cumprod_sum(inverse_roots(&u, order - 1), u.clone(), higher) + polynomial;
        }
        let modes = envelope(u) * polynomial;
        let mut y = array_reduce(modes, [sequences * rows, 1, 1], Reduce::Sum).squeeze_dim(2);
        if let Some(LinearPath { slopes, intercept }) = &self.linear {
            let column = |values: &Param<Tensor<1>>| values.val().cast(y.dtype()).unsqueeze_dim(1);
            y = row.matmul(column(slopes)) + column(intercept) + y.clone();
        }
        let y = self.echoing(y.reshape([sequences, rows, 1]), &mut carry);
        Ok(y.squeeze_dim(2).cast(dtype))
    }

    /// What the prediction from `[rows, lags]` is linear in.
    ///
    /// Column `mode · order + k` is `φ_k`. The linear path's columns and a column of ones follow,
    /// if there is one. With memory, every column has passed through the second bank.
    pub fn features(&self, x: Tensor<2>) -> Result<Tensor<2>, FwfError> {
        self.check_rows(&x)?;
        if x.dims()[0] == 0 {
            return self.nothing(&x, [0, self.feature_count()]);
        }
        let dtype = x.dtype();
        Ok(self.features_of(x.cast(self.working_dtype()), &mut Carry::default()).cast(dtype))
    }

    /// The correlations of the features of `x` with each other and with the targets `d`, in f64.
    pub fn moments(&self, x: Tensor<2>, d: Tensor<1>) -> Result<Moments, FwfError> {
        self.check_rows(&x)?;
        check_targets(&x, &d)?;
        let (rows, frozen, mut carry) = (x.dims()[0], self.valid(), Carry::default());
        let mut moments = Moments::new(self.feature_count())?;
        let (x, d) = (x.without_autodiff(), d.without_autodiff());
        let poles = self.memory.as_ref().map_or(1, |memory| memory.taps.dims()[1]);
        let numbers = if is_host(&x.device()) { BATCH_NUMBERS } else { DEVICE_BATCH_NUMBERS };
        let batch = numbers.div_ceil(self.feature_count() * poles);
        for first in (0..rows).step_by(batch) {
            let count = batch.min(rows - first);
            let x = x.clone().narrow(0, first, count);
            check_finite(x.clone(), first, "lags")?;
            moments.add(
                frozen.features_of(x.cast(self.widest_dtype()), &mut carry),
                d.clone().narrow(0, first, count),
            )?;
        }
        Ok(moments)
    }

    /// Sets the weights and the linear path to the least-squares solution, all else held fixed.
    pub fn fit(self, x: Tensor<2>, d: Tensor<1>) -> Result<Self, FwfError> {
        let moments = self.moments(x, d)?;
        self.solve(&moments)
    }

    /// [`fit`](Self::fit), from sums that were gathered or merged beforehand.
    pub fn solve(mut self, moments: &Moments) -> Result<Self, FwfError> {
        moments.expect_features(self.feature_count())?;
        let mut solution = moments.solve(self.rcond)?.into_iter();
        self.weights = refilled(self.weights, &mut solution);
        self.linear = self.linear.map(|LinearPath { slopes, intercept }| LinearPath {
            slopes: refilled(slopes, &mut solution),
            intercept: refilled(intercept, &mut solution),
        });
        Ok(self)
    }

    /// Values in each row.
    pub fn lags(&self) -> usize {
        match (&self.memory, &self.mixing) {
            (Some(memory), _) => memory.taps.dims()[0],
            (None, Some(mixing)) => mixing.dims()[0],
            (None, None) => self.weights.dims()[0],
        }
    }

    /// Features for each mode.
    pub fn order(&self) -> usize {
        self.weights.dims()[1]
    }

    /// The result for no rows. Burn's `reshape` takes a size of 0 to mean the old size.
    fn nothing<const D: usize, const E: usize>(
        &self,
        x: &Tensor<D>,
        shape: [usize; E],
    ) -> Result<Tensor<E>, FwfError> {
        self.check_rows(x).map(|()| Tensor::zeros(shape, (&x.device(), x.dtype())))
    }

    fn feature_count(&self) -> usize {
        let linear = self.linear.as_ref().map_or(0, |path| path.slopes.dims()[0] + 1);
        self.weights.shape().num_elements() + linear
    }

    /// `φ_k = φ_{k-1} · u/√k`, so there are no powers or factorials to overflow.
    fn features_of(&self, x: Tensor<2>, carry: &mut Carry) -> Tensor<2> {
        let (rows, [modes, order]) = (x.dims()[0], self.weights.dims());
        let row = self.remembering(x.unsqueeze(), carry);
        let u = self.arguments(row.clone());
        // A CPU broadcasts slowly along a short last axis, and a GPU may round a matrix product.
        let (column, roots) = (u.clone().reshape([-1, 1]), inverse_roots(&u, order).squeeze_dim(0));
        let ratios = if is_host(&u.device()) { column.matmul(roots) } else { column * roots };
        let from_envelope = Scan::along(2).exclusive().initial(envelope(u));
        let features = cumprod(ratios.reshape([rows, modes, order]), from_envelope);
        let mut features = features.reshape([rows, modes * order]);
        if self.linear.is_some() {
            let ones = row.clone().narrow(1, 0, 1).ones_like();
            features = Tensor::cat(vec![features, row, ones], 1);
        }
        self.echoing(features.unsqueeze(), carry).squeeze_dim(0)
    }

    /// The lags and the first bank's states, as `[sequences · rows, lags + 2 · poles]`.
    fn remembering(&self, x: Tensor<3>, carry: &mut Carry) -> Tensor<2> {
        let row = self.memory.iter().fold(x, |x, memory| memory.extend(x, carry));
        row.flatten(0, 1)
    }

    fn echoing(&self, signal: Tensor<3>, carry: &mut Carry) -> Tensor<3> {
        self.memory.iter().fold(signal, |signal, memory| memory.filter(signal, carry))
    }

    /// `u`, as `[rows, modes, 1]`.
    fn arguments(&self, row: Tensor<2>) -> Tensor<3> {
        let dtype = row.dtype();
        // Out here every feature is negligible, and the envelope has not yet underflowed. Further
        // out it would meet an overflowing power as 0 · inf.
        let reach = if dtype == DType::F64 { 36.0 } else { 12.0 };
        let mixed =
            self.mixing.iter().fold(row, |row, mixing| row.matmul(mixing.val().cast(dtype)));
        let by_mode = |parameter: &Param<Tensor<1>>| parameter.val().cast(dtype).unsqueeze::<2>();
        let u = (mixed - by_mode(&self.centres)) * by_mode(&self.log_widths).neg().exp();
        u.clamp(-reach, reach).unsqueeze_dim(2)
    }

    fn working_dtype(&self) -> DType {
        let needs_f64 = self.weights.dtype() == DType::F64 || self.order() > MAX_F32_ORDER;
        if needs_f64 { DType::F64 } else { DType::F32 }
    }

    fn widest_dtype(&self) -> DType {
        let device = self.weights.device();
        let is_safe = Place::of(&device) != Place::Remote && has_f64(&device);
        if is_safe { DType::F64 } else { self.working_dtype() }
    }

    fn check_rows<const D: usize>(&self, x: &Tensor<D>) -> Result<(), FwfError> {
        let (expected, found) = (self.weights.device(), x.device());
        if x.dims()[D - 1] != self.lags() {
            Err(FwfError::Columns { expected: self.lags(), found: x.dims()[D - 1] })
        } else if x.dtype() != self.weights.dtype() {
            Err(FwfError::DType { expected: self.weights.dtype(), found: x.dtype() })
        } else if found != expected {
            Err(FwfError::Device { expected: format!("{expected:?}"), found: format!("{found:?}") })
        } else if self.working_dtype() == DType::F64 && !has_f64(&found) {
            Err(FwfError::NeedsF64 { most_order: MAX_F32_ORDER })
        } else {
            Ok(())
        }
    }
}

/// The parameter with its next values taken from `values`.
fn refilled<const D: usize>(
    parameter: Param<Tensor<D>>,
    values: &mut impl Iterator<Item = f64>,
) -> Param<Tensor<D>> {
    parameter.map(|old| {
        let data = TensorData::new(values.take(old.shape().num_elements()).collect(), old.shape());
        Tensor::from_data(data, (&old.device(), old.dtype()))
            .set_require_grad(old.is_require_grad())
    })
}

fn envelope(u: Tensor<3>) -> Tensor<3> {
    (u.square() * -0.5).exp()
}

/// `1/√k` for `k` from 1 to `count`, along the last axis.
fn inverse_roots(like: &Tensor<3>, count: usize) -> Tensor<3> {
    let roots: Vec<f64> = (1..=count).map(|k| (k as f64).sqrt().recip()).collect();
    Tensor::from_data(TensorData::new(roots, [1, 1, count]), (&like.device(), like.dtype()))
}
