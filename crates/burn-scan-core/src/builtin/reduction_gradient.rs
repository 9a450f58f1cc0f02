use crate::{Operator, Real, operator};

/// The gradient of a maximum, a minimum or, if `SOFT`, a log-sum-exp, in one cheap pass.
///
/// Once the reduction's last state `[peak, rest]` is known, each element's share of the cotangent
/// can be computed independently. Elements are `[x, peak, rest, cotangent]`.
///
/// There is one exception, which is why this is a scan. A NaN, or +inf in a log-sum-exp, dominates
/// the result, and the first such element takes the whole cotangent. So the state is
/// `[gradient, dominated]`, whose second number records that this has happened.
pub(crate) struct ReductionGradient<const SOFT: bool>;

#[operator]
impl<const SOFT: bool> Operator<4, 2, 1> for ReductionGradient<SOFT> {
    fn identity(&self) -> [f64; 4] {
        [0.0; 4]
    }

    fn combine<N: Real>(&self, [earlier, ..]: [N; 4], [x, peak, rest, g]: [N; 4]) -> [N; 4] {
        let dominated = dominates::<N, SOFT>(earlier, peak);
        [N::select(dominated, earlier, x), peak, rest, N::select(dominated, N::constant(0.0), g)]
    }

    fn start(&self) -> [f64; 2] {
        [0.0; 2]
    }

    fn step<N: Real>(&self, [_, dominated]: [N; 2], [x, peak, rest, g]: [N; 4]) -> [N; 2] {
        let (zero, one) = (N::constant(0.0), N::constant(1.0));
        let whole = g / (one + rest);
        let share = match SOFT {
            true => N::select(
                peak.abs().less(N::constant(f64::INFINITY)),
                whole * (x - peak).exp(),
                zero,
            ),
            false => N::select(x.equals(peak), whole, zero),
        };
        let dominating = dominates::<N, SOFT>(x, peak);
        [
            N::select(dominating & dominated.equals(zero), g, share),
            N::select(dominating, one, dominated),
        ]
    }
}

#[operator]
fn dominates<N: Real, const SOFT: bool>(x: N, peak: N) -> N::Mask {
    match SOFT {
        true => x.is_nan() | x.equals(N::constant(f64::INFINITY)) & x.equals(peak),
        false => x.is_nan(),
    }
}
