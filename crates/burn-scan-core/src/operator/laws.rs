//! Checks the laws that engines rely on when they regroup an operator's elements.

use std::{error::Error, fmt};

use super::Operator;

/// The largest relative difference that counts as equal. Rounding stays far below it, and a broken
/// law gives differences far above it.
const TOLERANCE: f64 = 1e-9;

/// A property that every [`Operator`] must have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Law {
    /// The identity changes neither a state nor, on either side, an element.
    Identity,
    /// Stepping by `combine(p, q)` is stepping by `p` and then by `q`.
    Composition,
    /// `combine(combine(p, q), r)` acts as `combine(p, combine(q, r))`.
    Associativity,
    /// `combine(p, q)` acts as `combine(q, p)`, if the operator says that it is commutative.
    Commutativity,
}

/// A counterexample found by [`check_laws`].
#[derive(Clone, Debug, PartialEq)]
pub struct LawViolation {
    /// The law that failed.
    pub law: Law,
    /// The state that both sides of the law were applied to.
    pub state: Vec<f64>,
    /// The elements involved, in order.
    pub elements: Vec<Vec<f64>>,
    /// The two outputs that should have been equal.
    pub outputs: [Vec<f64>; 2],
}

impl fmt::Display for LawViolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let law = match self.law {
            Law::Identity => "the identity changes what it is combined with",
            Law::Composition => "one step by the combined elements differs from a step by each",
            Law::Associativity => "`combine` is not associative",
            Law::Commutativity => "`COMMUTATIVE` is set, but order matters",
        };
        let Self { state, elements, outputs: [left, right], .. } = self;
        write!(f, "{law}: from state {state:?}, elements {elements:?} give {left:?} and {right:?}")
    }
}

impl Error for LawViolation {}

/// Tries every [`Law`] on every triple of `samples`, and returns the first counterexample.
///
/// Elements are compared by what they do: by their outputs from the start state and from the
/// state after each sample. So an operator may rescale its elements. A handful of varied samples
/// is enough; the work grows with the fourth power of their number.
///
/// # Panics
///
/// If there are fewer than two samples, with which most wrong operators would pass.
#[track_caller]
pub fn check_laws<P: Operator<E, S, O>, const E: usize, const S: usize, const O: usize>(
    operator: &P,
    samples: &[[f64; E]],
) -> Result<(), LawViolation> {
    assert!(samples.len() >= 2, "check_laws: needs two samples or more, got {}", samples.len());
    let (identity, start) = (operator.identity(), operator.start());
    let states = samples.iter().map(|&sample| operator.step(start, sample));
    let combine = |p, q| operator.combine::<f64>(p, q);

    for state in [start].into_iter().chain(states) {
        let check = |law, elements: &[[f64; E]], left: &[[f64; E]], right: &[[f64; E]]| {
            let outputs = [left, right].map(|steps| {
                let last = steps.iter().fold(state, |state, &step| operator.step(state, step));
                operator.output(last).to_vec()
            });
            if outputs[0].iter().zip(&outputs[1]).all(|(&p, &q)| agree(p, q)) {
                return Ok(());
            }
            let elements = elements.iter().map(|element| element.to_vec()).collect();
            Err(LawViolation { law, state: state.to_vec(), elements, outputs })
        };
        check(Law::Identity, &[identity], &[identity], &[])?;
        for &p in samples {
            check(Law::Identity, &[identity, p], &[combine(identity, p)], &[p])?;
            check(Law::Identity, &[p, identity], &[combine(p, identity)], &[p])?;
            for &q in samples {
                for &r in samples {
                    let (left, right) = (combine(combine(p, q), r), combine(p, combine(q, r)));
                    check(Law::Associativity, &[p, q, r], &[left], &[right])?;
                }
                check(Law::Composition, &[p, q], &[combine(p, q)], &[p, q])?;
                if P::COMMUTATIVE {
                    check(Law::Commutativity, &[p, q], &[combine(p, q)], &[combine(q, p)])?;
                }
            }
        }
    }
    Ok(())
}

fn agree(p: f64, q: f64) -> bool {
    if p.is_finite() && q.is_finite() {
        (p - q).abs() <= TOLERANCE * p.abs().max(q.abs()).max(1.0)
    } else {
        p == q || (p.is_nan() && q.is_nan())
    }
}
