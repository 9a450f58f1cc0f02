use crate::{Operator, Real, operator};

/// `ln Σ e^x`, held as `[peak, rest]` with `Σ e^x = e^peak · (1 + rest)`.
///
/// The logarithm is left to `output`, so no step waits for the previous step's `exp` or `ln`.
pub(crate) struct LogSumExp;

#[operator]
impl Operator<2, 2, 1> for LogSumExp {
    const COMMUTATIVE: bool = true;

    fn identity(&self) -> [f64; 2] {
        [f64::NEG_INFINITY, 0.0]
    }

    fn combine<N: Real>(&self, [p, p_rest]: [N; 2], [q, q_rest]: [N; 2]) -> [N; 2] {
        let (peak, rising) = (p.max(q), p.at_most(q));
        let drop = N::select(rising, p, q) - peak;
        // With an infinite peak, `drop` may be inf - inf, which is NaN. The lower term then gets a
        // weight of zero.
        let weight = N::select(drop.is_nan(), N::constant(f64::NEG_INFINITY), drop).exp();
        let high_rest = N::select(rising, q_rest, p_rest);
        let low_rest = N::select(rising, p_rest, q_rest);
        [peak, (high_rest + weight) + low_rest * weight]
    }

    fn output<N: Real>(&self, [peak, rest]: [N; 2]) -> [N; 1] {
        // Selecting a constant here, and not `peak`, gives inputs that are masked with -inf a zero
        // gradient.
        let masked = N::constant(f64::NEG_INFINITY);
        [N::select(peak.equals(masked), masked, peak + rest.ln_1p())]
    }
}
