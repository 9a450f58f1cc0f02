//! Programs as a user would write them, and the checks on their laws.

use std::array::from_fn;

use burn_scan_core::{
    Dtype, Law, Operator, Program, Real, Recurrence,
    cpu::{Settings, scan},
    operator,
};
use rand::RngExt;

use crate::support::*;

/// The complex maps `h ↦ a·h + b`, with an output that is not the state.
pub struct Rotation;

#[operator]
impl Operator<4, 2, 1> for Rotation {
    fn identity(&self) -> [f64; 4] {
        [1.0, 0.0, 0.0, 0.0]
    }

    fn combine<N: Real>(&self, [p, q, re, im]: [N; 4], later: [N; 4]) -> [N; 4] {
        let [re, im] = self.step([re, im], later);
        [p * later[0] - q * later[1], p * later[1] + q * later[0], re, im]
    }

    fn start(&self) -> [f64; 2] {
        [0.5, 0.0]
    }

    fn step<N: Real>(&self, [x, y]: [N; 2], [p, q, re, im]: [N; 4]) -> [N; 2] {
        [p * x - q * y + re, p * y + q * x + im]
    }

    fn output<N: Real>(&self, [x, y]: [N; 2]) -> [N; 1] {
        [x.sin() * y.tanh()]
    }
}

/// A recurrence in which each number of the state feeds its neighbour, through a gate, an offset
/// and a nonlinearity. The inputs are `S` gates, `S` offsets, and `S` weights for the outputs.
pub struct Ring;

#[operator]
impl<const I: usize, const S: usize> Recurrence<I, S, S> for Ring {
    fn start(&self) -> [f64; S] {
        [0.25; S]
    }

    fn step<N: Real>(&self, state: [N; S], input: [N; I]) -> ([N; S], [N; S]) {
        let next: [N; S] = from_fn(|i| {
            let sum = input[i] * state[(i + 1) % S] + input[S + i];
            sum / (1.0 + sum.abs().max(0.5))
        });
        (next, from_fn(|i| next[i] * input[2 * S + i]))
    }
}

/// A neuron with a made-up `combine`, which is right only while nothing spikes.
struct Neuron;

#[operator]
impl Operator<2, 1> for Neuron {
    fn identity(&self) -> [f64; 2] {
        [1.0, 0.0]
    }

    fn combine<N: Real>(&self, [a, b]: [N; 2], [c, d]: [N; 2]) -> [N; 2] {
        [a * c, b * c + d]
    }

    fn start(&self) -> [f64; 1] {
        [0.0]
    }

    fn step<N: Real>(&self, [m]: [N; 1], [leak, current]: [N; 2]) -> [N; 1] {
        [leak * m + current - N::select(m.greater(1.0), 1.0, 0.0)]
    }
}

#[test]
fn a_sample_shows_a_broken_law() {
    let (program, elements) = (Program::of_operator(Neuron), [0.5, 0.75].repeat(16));
    assert_eq!(program.spot_check(&[0.0], &elements).unwrap_err().law, Law::Composition);
    assert_eq!(program.spot_check(&[0.0], &[0.5, 0.25].repeat(16)), Ok(()));
}

#[test]
fn a_law_that_breaks_at_one_step_of_a_long_lane_leaves_the_result_of_the_loop() {
    let (program, shape) = (Program::of_operator(Neuron), [1, 50_000, 1]);
    let call = scan::Call::plain(&program, &shape, 1, &[Dtype::F64]);
    assert!(scan::may_regroup(Settings::default(), &call));
    let current = Values::from_fn(shape, |[_, t, _]| if t == 31_000 { 1.5 } else { 0.0 });
    let mut m = [0.0];
    let want = Values::from_fn(shape, |at| {
        m = Neuron.step(m, [0.9999, current[at]]);
        m[0]
    });
    let inputs = [Values::from_fn(shape, |_| 0.9999), current];
    let mut inputs = inputs.map(|values| Stored::row_major(values, Dtype::F64));
    let mut views = inputs.each_mut().map(Stored::view_mut);
    let results = scan::forward(Settings::default(), &call, &mut views, None).results;
    drop(views);
    want.assert_matches(&view_of(&results[0], &inputs));
}

/// The running sum, and where it peaks. A near tie turns one rounding into another position.
struct Peak;

#[operator]
impl Operator<3> for Peak {
    fn identity(&self) -> [f64; 3] {
        [0.0, f64::NEG_INFINITY, 0.0]
    }

    fn combine<N: Real>(&self, [p, p_top, p_at]: [N; 3], [q, q_top, q_at]: [N; 3]) -> [N; 3] {
        let is_later = (p + q_top).greater(p_top);
        [p + q, N::select(is_later, p + q_top, p_top), N::select(is_later, q_at, p_at)]
    }
}

#[test]
fn no_rounding_overflow_or_cancellation_faults_a_lawful_operator() {
    let programs = [Program::of_operator(Rotation), Program::of_operator(Peak)];
    let awkward =
        [0.0, 0.1, 0.2, 0.3, 1.0, 1e-200, 5e-324, 1e17, 1e200, f64::MAX, f64::INFINITY, f64::NAN];
    for_seeds(20_000, |random| {
        let (program, kinds) =
            (&programs[random.random_range(0..2)], random.random_range(2..=awkward.len()));
        let number = |_| pick(&awkward[..kinds], random) * pick(&[1.0, -1.0], random);
        let elements: Vec<f64> = (0..24 * program.traits().elements).map(number).collect();
        assert_eq!(program.spot_check(&program.start(), &elements), Ok(()));
    });
}
