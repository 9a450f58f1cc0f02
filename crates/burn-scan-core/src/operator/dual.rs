//! Dual numbers, which derive an operator's backward rule from its forward one.

use super::{Operator, Real, binary_ops, each, real, unary_op};

/// A product in which zero beats inf and NaN, so that an unused value contributes no gradient.
#[inline(always)]
pub(crate) fn strong_zero_product<N: Real>(p: N, q: N) -> N {
    let zero = N::constant(0.0);
    N::select(p.differs(zero) & q.differs(zero), p * q, zero)
}

/// A derivative. Zeros and ones are structural, so they fold away at compile time.
#[derive(Clone, Copy)]
pub enum Slope<N> {
    /// The result does not depend on the argument.
    Zero,
    /// The argument passes through unchanged.
    One,
    /// Any other derivative.
    Of(N),
}

impl<N: Real> Slope<N> {
    /// The derivative as a number.
    #[inline(always)]
    pub fn value(self) -> N {
        match self {
            Self::Zero => N::constant(0.0),
            Self::One => N::constant(1.0),
            Self::Of(value) => value,
        }
    }

    #[inline(always)]
    fn times(self, factor: N) -> Self {
        match self {
            Self::Zero => Self::Zero,
            Self::One => Self::Of(factor),
            Self::Of(value) => Self::Of(strong_zero_product(value, factor)),
        }
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Zero, only) | (only, Self::Zero) => only,
            _ => Self::Of(self.value() + other.value()),
        }
    }

    #[inline(always)]
    fn negated(self) -> Self {
        match self {
            Self::Zero => Self::Zero,
            _ => Self::Of(-self.value()),
        }
    }
}

/// `Σ slopes[i] · weights[i]`.
#[inline(always)]
pub fn dot<N: Real, const K: usize>(slopes: [Slope<N>; K], weights: [N; K]) -> N {
    let mut sum = Slope::Zero;
    let _: [(); K] = each!(|i| sum = sum.plus(slopes[i].times(weights[i])));
    sum.value()
}

/// The partial derivatives of `TO` results by `FROM` arguments, indexed `[argument][result]`.
pub(crate) type Partials<N, const FROM: usize, const TO: usize> = [[Slope<N>; TO]; FROM];

/// The derivatives of an operator's `step` by its state.
#[inline(always)]
pub(crate) fn step_by_state<N: Real, const E: usize, const S: usize, const O: usize>(
    operator: &impl Operator<E, S, O>,
    state: [N; S],
    element: [N; E],
) -> Partials<N, S, S> {
    each!(|i| slopes(operator.step(seed(state, Some(i)), seed(element, None))))
}

/// The derivatives of an operator's `step` by its element.
#[inline(always)]
pub(crate) fn step_by_element<N: Real, const E: usize, const S: usize, const O: usize>(
    operator: &impl Operator<E, S, O>,
    state: [N; S],
    element: [N; E],
) -> Partials<N, E, S> {
    each!(|i| slopes(operator.step(seed(state, None), seed(element, Some(i)))))
}

/// The state after a step, and what the step makes of a small `change` to the state before it.
#[inline(always)]
pub(crate) fn step_with_change<N: Real, const E: usize, const S: usize, const O: usize>(
    operator: &impl Operator<E, S, O>,
    [state, change]: [[N; S]; 2],
    element: [N; E],
) -> [[N; S]; 2] {
    let next = operator.step(each!(|i| Dual(state[i], Slope::Of(change[i]))), seed(element, None));
    [each!(|i| next[i].0), each!(|i| next[i].1.value())]
}

/// The derivatives of an operator's `output` by its state.
#[inline(always)]
pub(crate) fn output_by_state<N: Real, const E: usize, const S: usize, const O: usize>(
    operator: &impl Operator<E, S, O>,
    state: [N; S],
) -> Partials<N, S, O> {
    each!(|i| slopes(operator.output(seed(state, Some(i)))))
}

/// The derivatives of a tape's results by one of its arguments.
pub fn tape_by_argument<N: Real>(
    tape: &super::tape::Tape,
    arguments: &[N],
    varied: usize,
) -> [Slope<N>; super::MAX_ARITY] {
    let dual = |i| Dual(arguments[i], if i == varied { Slope::One } else { Slope::Zero });
    let results = tape.replay(&(0..arguments.len()).map(dual).collect::<Vec<_>>(), Dual::constant);
    each!(|i| results.get(i).map_or(Slope::Zero, |result| result.1))
}

/// The cotangents of a function's arguments, given those of its results.
#[inline(always)]
pub(crate) fn pull_back<N: Real, const FROM: usize, const TO: usize>(
    partials: Partials<N, FROM, TO>,
    cotangents: [N; TO],
) -> [N; FROM] {
    each!(|i| dot(partials[i], cotangents))
}

#[inline(always)]
fn seed<N: Real, const K: usize>(values: [N; K], varied: Option<usize>) -> [Dual<N>; K] {
    each!(|i| Dual(values[i], if varied == Some(i) { Slope::One } else { Slope::Zero }))
}

#[inline(always)]
fn slopes<N: Real, const K: usize>(duals: [Dual<N>; K]) -> [Slope<N>; K] {
    each!(|i| duals[i].1)
}

#[derive(Clone, Copy)]
struct Dual<N>(N, Slope<N>);

binary_ops!([N: Real] Dual<N> {
    Add::add(Dual(p, dp), Dual(q, dq)) => Dual(p + q, dp.plus(dq)),
    Sub::sub(Dual(p, dp), Dual(q, dq)) => Dual(p - q, dp.plus(dq.negated())),
    Mul::mul(Dual(p, dp), Dual(q, dq)) => Dual(p * q, dp.times(q).plus(dq.times(p))),
    Div::div(Dual(p, dp), Dual(q, dq)) => {
        let quotient = p / q;
        Dual(quotient, dp.plus(dq.times(-quotient)).times(N::constant(1.0) / q))
    },
});
unary_op!([N: Real] Dual<N> { Neg::neg(Dual(p, dp)) => Dual(-p, dp.negated()) });

impl<N: Real> Real for Dual<N> {
    type Mask = N::Mask;

    #[inline(always)]
    fn constant(value: f64) -> Self {
        Dual(N::constant(value), Slope::Zero)
    }

    #[inline(always)]
    fn less(self, other: Self) -> N::Mask {
        self.0.less(other.0)
    }

    #[inline(always)]
    fn at_most(self, other: Self) -> N::Mask {
        self.0.at_most(other.0)
    }

    #[inline(always)]
    fn equals(self, other: Self) -> N::Mask {
        self.0.equals(other.0)
    }

    #[inline(always)]
    fn select(mask: N::Mask, yes: Self, no: Self) -> Self {
        let slope = match (yes.1, no.1) {
            (Slope::Zero, Slope::Zero) => Slope::Zero,
            (yes, no) => Slope::Of(N::select(mask, yes.value(), no.value())),
        };
        Dual(N::select(mask, yes.0, no.0), slope)
    }

    #[inline(always)]
    fn exp(self) -> Self {
        let power = self.0.exp();
        Dual(power, self.1.times(power))
    }

    #[inline(always)]
    fn ln(self) -> Self {
        Dual(self.0.ln(), self.1.times(N::constant(1.0) / self.0))
    }

    #[inline(always)]
    fn ln_1p(self) -> Self {
        let one = N::constant(1.0);
        Dual(self.0.ln_1p(), self.1.times(one / (one + self.0)))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        let root = self.0.sqrt();
        Dual(root, self.1.times(N::constant(0.5) / root))
    }

    #[inline(always)]
    fn differs(self, other: Self) -> N::Mask {
        self.0.differs(other.0)
    }

    // These take their values from `N`'s own functions, so that they are computed once for the
    // value and all its derivatives.
    #[inline(always)]
    fn abs(self) -> Self {
        Dual(self.0.abs(), real::abs(self).1)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Dual(self.0.max(other.0), real::max(self, other).1)
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Dual(self.0.min(other.0), real::min(self, other).1)
    }

    #[inline(always)]
    fn with_gradient_of(self, twin: Self) -> Self {
        Dual(self.0, twin.1)
    }
}
