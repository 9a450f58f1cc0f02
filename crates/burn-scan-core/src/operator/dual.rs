//! Forward-mode differentiation with dual numbers, which derives an operator's backward rule at
//! compile time.
//!
//! The step is compiled once more for each argument that it is differentiated by, so this suits
//! only operators with few numbers.

use super::{
    Operator, Real, Slope, binary_ops, dot, each, literal_ops, real,
    tape::{Tape, Unary},
    unary_op,
};

/// The partial derivatives of `TO` results with respect to `FROM` arguments, indexed
/// `[argument][result]`.
pub(crate) type Partials<N, const FROM: usize, const TO: usize> = [[Slope<N>; TO]; FROM];

/// The derivatives of an operator's `step` with respect to its state.
#[inline(always)]
pub(crate) fn step_by_state<N: Real, const E: usize, const S: usize, const O: usize>(
    operator: &impl Operator<E, S, O>,
    state: [N; S],
    element: [N; E],
) -> Partials<N, S, S> {
    each!(|i| slopes(operator.step(seed(state, Some(i)), seed(element, None))))
}

/// The derivatives of an operator's `step` with respect to its element.
#[inline(always)]
pub(crate) fn step_by_element<N: Real, const E: usize, const S: usize, const O: usize>(
    operator: &impl Operator<E, S, O>,
    state: [N; S],
    element: [N; E],
) -> Partials<N, E, S> {
    each!(|i| slopes(operator.step(seed(state, None), seed(element, Some(i)))))
}

/// The state after a step, and the change to it that a small `change` to the earlier state causes
/// (a Jacobian-vector product).
#[inline(always)]
pub(crate) fn step_with_change<N: Real, const E: usize, const S: usize, const O: usize>(
    operator: &impl Operator<E, S, O>,
    [state, change]: [[N; S]; 2],
    element: [N; E],
) -> [[N; S]; 2] {
    let next = operator.step(each!(|i| Dual(state[i], Slope::Of(change[i]))), seed(element, None));
    [each!(|i| next[i].0), each!(|i| next[i].1.value())]
}

/// The derivatives of an operator's `output` with respect to its state.
#[inline(always)]
pub(crate) fn output_by_state<N: Real, const E: usize, const S: usize, const O: usize>(
    operator: &impl Operator<E, S, O>,
    state: [N; S],
) -> Partials<N, S, O> {
    each!(|i| slopes(operator.output(seed(state, Some(i)))))
}

/// The derivatives of a tape's results with respect to the argument at index `varied`.
pub fn tape_by_argument(tape: &Tape, arguments: &[f64], varied: usize) -> Vec<f64> {
    let dual = |i| Dual(arguments[i], if i == varied { Slope::One } else { Slope::Zero });
    let results = tape.replay(&(0..arguments.len()).map(dual).collect::<Vec<_>>());
    results.into_iter().map(|result| result.1.value()).collect()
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
        Dual(quotient, dp.plus(dq.times(-quotient)).times(1.0 / q))
    },
});
unary_op!([N: Real] Dual<N> { Neg::neg(Dual(p, dp)) => Dual(-p, dp.negated()) });

literal_ops!([N: Real] Dual<N>);

/// Implements each function of one number by the chain rule.
macro_rules! chained {
    ($($name:ident: $function:ident),*) => {$(
        #[inline(always)]
        fn $name(self) -> Self {
            let value = self.0.$name();
            Dual(value, self.1.through(Unary::$function, self.0, value))
        }
    )*};
}

impl<N: Real> Real for Dual<N> {
    type Mask = N::Mask;

    const HAS_GRADIENT: bool = true;

    chained!(exp: Exp, exp_m1: ExpM1, ln: Ln, ln_1p: Ln1p, sqrt: Sqrt);
    chained!(abs: Abs, sin: Sin, cos: Cos, round_ties_even: Round);

    #[inline(always)]
    fn constant(value: f64) -> Self {
        Dual(N::constant(value), Slope::Zero)
    }

    #[inline(always)]
    fn less(self, other: impl Into<Self>) -> N::Mask {
        self.0.less(other.into().0)
    }

    #[inline(always)]
    fn at_most(self, other: impl Into<Self>) -> N::Mask {
        self.0.at_most(other.into().0)
    }

    #[inline(always)]
    fn equals(self, other: impl Into<Self>) -> N::Mask {
        self.0.equals(other.into().0)
    }

    #[inline(always)]
    fn differs(self, other: impl Into<Self>) -> N::Mask {
        self.0.differs(other.into().0)
    }

    #[inline(always)]
    fn select(mask: N::Mask, yes: impl Into<Self>, no: impl Into<Self>) -> Self {
        let (yes, no): (Self, Self) = (yes.into(), no.into());
        Dual(N::select(mask, yes.0, no.0), Slope::select(mask, yes.1, no.1))
    }

    // `max` and `min` take their values from `N`'s own functions, so that the value is computed
    // once and shared by all its derivatives.
    #[inline(always)]
    fn max(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        Dual(self.0.max(other.0), real::max(self, other).1)
    }

    #[inline(always)]
    fn min(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        Dual(self.0.min(other.0), real::min(self, other).1)
    }

    #[inline(always)]
    fn with_gradient_of(self, surrogate: Self) -> Self {
        Dual(self.0, surrogate.1)
    }
}
