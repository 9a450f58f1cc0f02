//! Runs a tape over any [`Real`], so that tapes can be composed and differentiated.

use super::{
    Real,
    tape::{Binary, Comparison, Node, Symbol, Tape, Unary},
};

#[derive(Clone, Copy)]
enum Computed<N: Real> {
    Number(N),
    Mask(N::Mask),
}

impl Tape {
    /// Evaluates the tape on these arguments, and returns its results.
    pub fn replay<N: Real>(&self, arguments: &[N]) -> Vec<N> {
        use Computed::{Mask, Number};
        let number_in = |values: &[Computed<N>], Symbol(index)| match values[index] {
            Number(number) => number,
            Mask(_) => unreachable!("the tape was traced from code that type-checks"),
        };
        let mut values = Vec::with_capacity(self.nodes.len());
        for &node in &self.nodes {
            let number = |symbol| number_in(&values, symbol);
            let mask = |Symbol(index)| match values[index] {
                Mask(mask) => mask,
                Number(_) => unreachable!("the tape was traced from code that type-checks"),
            };
            values.push(match node {
                Node::Argument(index) => Number(arguments[index]),
                Node::Constant(bits) => Number(N::constant(f64::from_bits(bits))),
                Node::Unary(function, p) => Number(function.apply(number(p))),
                Node::Binary(function, p, q) => Number(function.apply(number(p), number(q))),
                Node::Compare(comparison, p, q) => Mask(comparison.apply(number(p), number(q))),
                Node::And(p, q) => Mask(mask(p) & mask(q)),
                Node::Or(p, q) => Mask(mask(p) | mask(q)),
                Node::Not(p) => Mask(!mask(p)),
                Node::Select(test, p, q) => Number(N::select(mask(test), number(p), number(q))),
            });
        }
        self.results.iter().map(|&symbol| number_in(&values, symbol)).collect()
    }
}

impl Unary {
    #[inline(always)]
    pub(crate) fn apply<N: Real>(self, p: N) -> N {
        match self {
            Self::Neg => -p,
            Self::Abs => p.abs(),
            Self::Exp => p.exp(),
            Self::ExpM1 => p.exp_m1(),
            Self::Ln => p.ln(),
            Self::Ln1p => p.ln_1p(),
            Self::Sqrt => p.sqrt(),
            Self::Sin => p.sin(),
            Self::Cos => p.cos(),
            Self::Round => p.round_ties_even(),
        }
    }
}

impl Binary {
    #[inline(always)]
    pub(crate) fn apply<N: Real>(self, p: N, q: N) -> N {
        match self {
            Self::Add => p + q,
            Self::Sub => p - q,
            Self::Mul => p * q,
            Self::Div => p / q,
            Self::StrongZeroProduct => p.strong_zero_product(q),
            Self::WithGradientOf => p.with_gradient_of(q),
        }
    }
}

impl Comparison {
    #[inline(always)]
    pub(crate) fn apply<N: Real>(self, p: N, q: N) -> N::Mask {
        match self {
            Self::Less => p.less(q),
            Self::AtMost => p.at_most(q),
            Self::Equal => p.equals(q),
        }
    }
}
