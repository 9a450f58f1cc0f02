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
    /// The results for these arguments. `constant` says what the tape's constants become.
    pub fn replay<N: Real>(&self, arguments: &[N], constant: impl Fn(f64) -> N) -> Vec<N> {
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
                Node::Constant(bits) => Number(constant(f64::from_bits(bits))),
                Node::Unary(function, p) => Number(unary(function, number(p))),
                Node::Binary(function, p, q) => Number(binary(function, number(p), number(q))),
                Node::Compare(Comparison::Less, p, q) => Mask(number(p).less(number(q))),
                Node::Compare(Comparison::AtMost, p, q) => Mask(number(p).at_most(number(q))),
                Node::Compare(Comparison::Equal, p, q) => Mask(number(p).equals(number(q))),
                Node::And(p, q) => Mask(mask(p) & mask(q)),
                Node::Or(p, q) => Mask(mask(p) | mask(q)),
                Node::Not(p) => Mask(!mask(p)),
                Node::Select(test, p, q) => Number(N::select(mask(test), number(p), number(q))),
            });
        }
        self.results.iter().map(|&symbol| number_in(&values, symbol)).collect()
    }
}

fn unary<N: Real>(function: Unary, p: N) -> N {
    match function {
        Unary::Neg => -p,
        Unary::Exp => p.exp(),
        Unary::Ln => p.ln(),
        Unary::Ln1p => p.ln_1p(),
        Unary::Sqrt => p.sqrt(),
    }
}

fn binary<N: Real>(function: Binary, p: N, q: N) -> N {
    match function {
        Binary::Add => p + q,
        Binary::Sub => p - q,
        Binary::Mul => p * q,
        Binary::Div => p / q,
        Binary::WithGradientOf => p.with_gradient_of(q),
    }
}
