//! Tests an operator's laws on a few of its real inputs, without ever rejecting a lawful operator.
//!
//! Each short group of elements is applied step by step, and also combined in the ways that engines
//! combine it. The results are first compared in `f64`, which is quick. A difference there may be
//! only rounding, so it counts only if interval arithmetic finds it too.

use std::array::from_fn;

use super::{Law, LawViolation, Operator, Real, interval::Interval};

/// The number of elements in a group.
const GROUP: usize = 8;

/// A smaller relative difference is accepted. It may come from a guard such as `+ 1e-6`, which
/// breaks a law slightly and does no harm.
const TOLERANCE: f64 = 1e-4;

/// Tests the laws on `elements`, which holds the numbers of consecutive elements of a lane that
/// starts from `state`.
pub(crate) fn spot_check<P: Operator<E, S, O>, const E: usize, const S: usize, const O: usize>(
    operator: &P,
    state: &[f64],
    elements: &[f64],
) -> Result<(), LawViolation> {
    let mut state: [f64; S] = from_fn(|i| state[i]);
    for group in elements.as_chunks::<E>().0.chunks(GROUP) {
        if check_group::<f64, P, E, S, O>(operator, state, group).is_err() {
            check_group::<Interval, P, E, S, O>(operator, state, group)?;
        }
        state = group.iter().fold(state, |state, &element| step(operator, state, element));
    }
    Ok(())
}

fn check_group<N: Bounded, P: Operator<E, S, O>, const E: usize, const S: usize, const O: usize>(
    operator: &P,
    state: [f64; S],
    group: &[[f64; E]],
) -> Result<(), LawViolation> {
    let (before, identity) = (state.map(N::constant), operator.identity().map(N::constant));
    let elements = || group.iter().map(|element| element.map(N::constant));
    let compare = |law, count: usize, total, stepped| {
        let outputs = [step(operator, before, total), stepped].map(|state| output(operator, state));
        if !(0..O).any(|i| lie_apart(outputs[0][i].bounds(), outputs[1][i].bounds())) {
            return Ok(());
        }
        let elements = group[..count].iter().map(|element| element.to_vec()).collect();
        let outputs = outputs.map(|output| output.map(N::middle).to_vec());
        Err(LawViolation { law, state: state.to_vec(), elements, outputs })
    };

    let (mut total, mut stepped) = (identity, before);
    for (count, element) in (1..).zip(elements()) {
        (total, stepped) = (combine(operator, total, element), step(operator, stepped, element));
        compare(if count == 1 { Law::Identity } else { Law::Composition }, count, total, stepped)?;
    }
    let nested =
        elements().rev().fold(identity, |later, element| combine(operator, element, later));
    compare(Law::Associativity, group.len(), nested, stepped)?;
    if P::COMMUTATIVE {
        let reversed =
            elements().fold(identity, |total, element| combine(operator, element, total));
        compare(Law::Commutativity, group.len(), reversed, stepped)?;
    }
    Ok(())
}

fn lie_apart(p: Interval, q: Interval) -> bool {
    let gap = f64::max(p.low - q.high, q.low - p.high);
    let size = [p.low, p.high, q.low, q.high].into_iter().map(f64::abs).fold(1.0, f64::max);
    gap > TOLERANCE * size
}

trait Bounded: Real {
    fn bounds(self) -> Interval;

    fn middle(self) -> f64 {
        f64::midpoint(self.bounds().low, self.bounds().high)
    }
}

impl Bounded for f64 {
    fn bounds(self) -> Interval {
        Interval::constant(self)
    }
}

impl Bounded for Interval {
    fn bounds(self) -> Interval {
        self
    }
}

// An operator's methods are always inlined. Calling them through these wrappers keeps the user's
// crate from compiling them again at every call.
#[inline(never)]
fn step<N: Real, const E: usize, const S: usize, const O: usize>(
    operator: &impl Operator<E, S, O>,
    state: [N; S],
    element: [N; E],
) -> [N; S] {
    operator.step(state, element)
}

#[inline(never)]
fn combine<N: Real, const E: usize, const S: usize, const O: usize>(
    operator: &impl Operator<E, S, O>,
    earlier: [N; E],
    later: [N; E],
) -> [N; E] {
    operator.combine(earlier, later)
}

#[inline(never)]
fn output<N: Real, const E: usize, const S: usize, const O: usize>(
    operator: &impl Operator<E, S, O>,
    state: [N; S],
) -> [N; O] {
    operator.output(state)
}
