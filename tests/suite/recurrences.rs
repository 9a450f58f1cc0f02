//! Recurrences defined outside the library, against a plain loop with derivatives written by hand.

use std::array::from_fn;

use burn::tensor::{DType, Int, Tensor};
use burn_scan::{tuning::Tuning, *};
use proptest::{option, prelude::*, sample::select};
use rand::{RngExt, SeedableRng};

use crate::support::{array::*, catalogue::directed, conditions::*, *};

#[path = "../../examples/spiking/neuron.rs"]
mod neuron;

/// A nonlinear recurrence whose `S` state numbers form a ring. Its inputs are `S` gates `a`, `S`
/// offsets `b` and `S` weights `w`. Number `i` of the next state is
/// `bend(a[i]·s[(i + 1) % S] + b[i])`, and output `i` is that number times `w[i]`.
///
/// The tests keep the gates below 1 in size, so rounding errors fade and do not build up.
struct Ring;

const START: f64 = 0.25;

#[operator]
impl<const I: usize, const S: usize> Recurrence<I, S, S> for Ring {
    fn start(&self) -> [f64; S] {
        [START; S]
    }

    fn step<N: Real>(&self, state: [N; S], input: [N; I]) -> ([N; S], [N; S]) {
        let (mut next, mut output) = (state, state);
        for i in 0..S {
            next[i] = bend(input[i] * state[(i + 1) % S] + input[S + i]);
            output[i] = next[i] * input[2 * S + i];
        }
        (next, output)
    }
}

#[operator]
fn bend<N: Real>(u: N) -> N {
    u / (1.0 + u * u)
}

fn slope_of_bend(u: f64) -> f64 {
    (1.0 - u * u) / (1.0 + u * u).powi(2)
}

/// An upper bound on the size of the terms that make up any result of one step. It holds because
/// the gates are at most 0.8 in size.
const MAGNITUDE: f64 = 25.0;

/// The options of a trial. Each `u8` is a mask with a bit set for every axis on which that operand
/// is broadcast. Input `i` takes the mask `inputs[i % 5]`, except that the last input is never
/// broadcast.
#[derive(Clone, Debug)]
struct Options {
    reverse: bool,
    inputs: [u8; 5],
    initial: Option<u8>,
    resets: Option<u8>,
}

fn options() -> impl Strategy<Value = Options> {
    let mask = || prop_oneof![Just(0), 0..16u8];
    (any::<bool>(), [(); 5].map(|()| mask()), option::of(mask()), option::of(mask()))
        .prop_map(|(reverse, inputs, initial, resets)| Options { reverse, inputs, initial, resets })
}

struct Trial<const I: usize, const S: usize> {
    shape: Shape,
    axis: usize,
    reverse: bool,
    /// The inputs, then the initial state.
    operands: Vec<Array>,
    resets: Option<Array>,
    /// The cotangents of the outputs, and then of the last state.
    cotangents: Vec<Array>,
    conditions: Conditions,
}

impl<const I: usize, const S: usize> Trial<I, S> {
    fn new((shape, axis): (Shape, usize), options: &Options, conditions: Conditions) -> Self {
        let (random, dtype) = (&mut Random::seed_from_u64(conditions.seed), conditions.dtype);
        let lanes = with_size(shape, axis, 1);
        let input = |i: usize| squeezed(shape, if i + 1 == I { 0 } else { options.inputs[i % 5] });
        let initial = options.initial.iter().flat_map(|&mask| [squeezed(lanes, mask); S]);
        let mut draw = |shape| Array::sample(shape, dtype, || random.random_range(-0.8..0.8));
        let operands = (0..I).map(input).chain(initial).map(&mut draw).collect();
        let cotangents = [[shape; S], [lanes; S]].concat().into_iter().map(draw).collect();
        let resets = options.resets.map(|mask| {
            Array::sample(squeezed(shape, mask), DType::F32, || random.random_bool(0.05).into())
        });
        Self { shape, axis, reverse: options.reverse, operands, resets, cotangents, conditions }
    }

    /// Runs the plain loop. Returns the expected outputs, the last state, and then the gradient of
    /// each operand.
    fn solve(&self) -> Vec<Expected> {
        let arrays = self.cotangents.iter().chain(&self.operands);
        let mut solution: Vec<_> = arrays.map(|array| Expected::zeros(array.shape)).collect();
        for lane in indices(with_size(self.shape, self.axis, 1)) {
            self.solve_lane(lane, &mut solution);
        }
        solution
    }

    fn solve_lane(&self, lane: Shape, solution: &mut [Expected]) {
        let (results, gradients) = solution.split_at_mut(2 * S);
        let (length, x) = (self.shape[self.axis], &self.operands);
        let resets_at = |at| self.resets.as_ref().is_some_and(|mask| mask[at] != 0.0);
        let mut state: [f64; S] = from_fn(|i| x.get(I + i).map_or(START, |initial| initial[lane]));
        let mut history = Vec::new();
        for turn in 0..length {
            let at =
                with_size(lane, self.axis, if self.reverse { length - 1 - turn } else { turn });
            let before = if resets_at(at) { [START; S] } else { state };
            let sums: [f64; S] = from_fn(|i| x[i][at] * before[(i + 1) % S] + x[S + i][at]);
            state = sums.map(bend);
            (0..S).for_each(|i| results[i].add(at, state[i] * x[2 * S + i][at], MAGNITUDE));
            history.push((at, before, sums));
        }
        (0..S).for_each(|i| results[S + i].add(lane, state[i], MAGNITUDE));

        let mut adjoint: [f64; S] = from_fn(|i| self.cotangents[S + i][lane]);
        for (at, before, sums) in history.into_iter().rev() {
            let after = adjoint;
            for i in 0..S {
                let cotangent = self.cotangents[i][at];
                let by_sum = (after[i] + cotangent * x[2 * S + i][at]) * slope_of_bend(sums[i]);
                gradients[i].add(at, by_sum * before[(i + 1) % S], MAGNITUDE);
                gradients[S + i].add(at, by_sum, MAGNITUDE);
                gradients[2 * S + i].add(at, cotangent * bend(sums[i]), MAGNITUDE);
                adjoint[(i + 1) % S] = if resets_at(at) { 0.0 } else { by_sum * x[i][at] };
            }
        }
        for (gradient, adjoint) in gradients[I..].iter_mut().zip(adjoint) {
            gradient.add(lane, adjoint, MAGNITUDE);
        }
    }

    /// Runs the op, and returns its results and gradients in the order of `solve`.
    fn run(&self) -> Vec<Tensor<4>> {
        let Conditions { dtype, tuning, .. } = self.conditions;
        let device = self.conditions.device();
        let leaf = |(i, array): (usize, &Array)| -> Tensor<4> {
            array.tensor(dtype, self.conditions.layout(i), &device).require_grad()
        };
        let leaves: Vec<_> = self.operands.iter().enumerate().map(leaf).collect();
        let mut along = directed(self.axis, self.reverse, false);
        if leaves.len() > I {
            along = along.initial(from_fn::<_, S, _>(|i| leaves[I + i].clone()));
        }
        if let Some(mask) = &self.resets {
            along = along.resets(
                mask.tensor::<Int>(DType::I32, Layout::RowMajor, &device).not_equal_elem(0),
            );
        }
        let inputs: [_; I] = from_fn(|i| leaves[i].clone());
        let (outputs, last) = tuning.apply(|| recur_with_state::<4, I, S, S>(Ring, inputs, along));

        let results: Vec<_> = outputs.into_iter().chain(last).collect();
        let weigh = |(result, cotangent): (&Tensor<4>, &Array)| {
            let cotangent = cotangent.tensor(result.dtype(), Layout::RowMajor, &device);
            (result.clone() * cotangent).cast(DType::F64).sum()
        };
        let grads = results
            .iter()
            .zip(&self.cotangents)
            .map(weigh)
            .reduce(|p, q| p + q)
            .unwrap()
            .backward();
        let gradient = |leaf: &Tensor<4>| leaf.grad(&grads).expect("every operand gets a gradient");
        results.into_iter().chain(leaves.iter().map(gradient)).collect()
    }

    fn check(&self) {
        for (i, (want, got)) in self.solve().iter().zip(self.run()).enumerate() {
            want.check(&format!("result or gradient {i}"), got);
        }
    }
}

/// The portable engine takes a few dozen ops for each step, so it gets only short lanes.
fn affordable((shape, axis): (Shape, usize), conditions: &Conditions) -> (Shape, usize) {
    let longest = if crate::target::is_portable(conditions.tuning) { 9 } else { usize::MAX };
    (with_size(shape, axis, shape[axis].min(longest)), axis)
}

proptest! {
    #![proptest_config(seeded(360))]

    #[test]
    fn values_and_gradients_match_the_loop(shape in shapes_with_axis(6000), options in options(), conditions in conditions(FLOATS)) {
        let shape = affordable(shape, &conditions);
        match conditions.seed % 2 {
            0 => Trial::<3, 1>::new(shape, &options, conditions).check(),
            _ => Trial::<6, 2>::new(shape, &options, conditions).check(),
        }
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn so_do_those_of_a_step_with_24_inputs(shape in shapes_with_axis(1200), options in options(), conditions in conditions(FLOATS)) {
        Trial::<24, 8>::new(affordable(shape, &conditions), &options, conditions).check();
    }

    #[test]
    fn large_recurrences_are_right_and_the_same_on_any_number_of_threads(
        shape in select(&[[1, 30_011, 1, 1], [3, 9001, 1, 1], [1, 8000, 1, 5], [2, 300, 1, 40], [70, 500, 1, 1], [3000, 5, 1, 3]][..]),
        options in options(), seed: u64,
    ) {
        let trial = Trial::<3, 1>::new((shape, 1), &options, Conditions { seed, ..Conditions::plain(DType::F32) });
        trial.check();
        assert_same_bits_on_any_threads(|| trial.run().into_iter().flat_map(values).collect());
    }
}

/// Pairs the main device with the tuning of each engine.
fn each_engine() -> impl Iterator<Item = (burn::tensor::Device, Tuning)> {
    every_engine().into_iter().map(|tuning| (main_device().autodiff(), tuning))
}

#[test]
fn the_gradient_checker_agrees() {
    for (device, tuning) in each_engine() {
        let random = &mut Random::seed_from_u64(5);
        let mut draw = |shape| {
            Array::uniform(shape, DType::F64, random).tensor(DType::F64, Layout::RowMajor, &device)
        };
        let inputs: [Tensor<4>; 24] = from_fn(|i| draw([1, if i % 3 == 0 { 1 } else { 5 }, 1, 2]));
        let initial: [Tensor<4>; 8] = from_fn(|_| draw([1; 4]));
        let mask = draw([1, 5, 1, 1]).greater_elem(0.5);
        let run = |(inputs, initial): ([Tensor<4>; 24], [Tensor<4>; 8])| {
            let along = Scan::along(1).reverse().initial(initial).resets(mask.clone());
            tuning.apply(|| recur_with_state::<4, 24, 8, 8>(Ring, inputs, along))
        };
        GradientCheck::default().random_directions(1).run((inputs, initial), run).unwrap();
    }
}

#[test]
fn a_neuron_is_right_on_one_lane_and_on_a_thousand() {
    for (device, tuning) in every_route() {
        let length = if crate::target::is_portable(tuning) { 12 } else { 3000 };
        let mut m = 0.0;
        let potentials = (0..length).map(|_| {
            m = 0.5 * m + 0.75 - f64::from(m > 1.0);
            m
        });
        let potentials: Vec<f64> = potentials.collect();
        assert_eq!(potentials[..5], [0.75, 1.125, 0.3125, 0.90625, 1.203125]);
        let want: Vec<f64> = potentials.iter().map(|&m| f64::from(m > 1.0)).collect();
        for lanes in [1, 1000] {
            let [leak, threshold] =
                [0.5, 1.0].map(|value| Tensor::<2>::full([1, 1], value, &device));
            let inputs = [leak, threshold, Tensor::full([lanes, length], 0.75, &device)];
            let ([spikes], [last]) = tuning.apply(|| recur_with_state(neuron::Neuron, inputs, 1));
            assert!(values(spikes) == want.repeat(lanes), "{lanes} lanes under {tuning:?}");
            assert_close(&values(last), &vec![potentials[length - 1]; lanes], 1e-6);
        }
    }
}

#[test]
fn a_spike_has_the_gradient_of_its_surrogate() {
    for (device, tuning) in each_engine() {
        let leaves =
            [[0.5; 2], [1.0; 2], [1.5, 1.25]].map(|row| f64s::<1>(row, &device).require_grad());
        let [spikes] = tuning.apply(|| recur(neuron::Neuron, leaves.clone(), 0));
        assert_eq!(values(spikes.clone()), [1.0, 0.0]);
        // The potential exceeds the threshold by 0.5 and then by 0. The surrogate's slopes there
        // are 1/4 and 1.
        let [leak, threshold, current] =
            gradients(spikes.clone(), spikes.ones_like(), leaves.each_ref());
        assert_eq!([leak, threshold, current], [[0.0, 1.5], [-0.25, -1.0], [0.75, 1.0]]);
    }
}

#[test]
fn neither_an_unused_output_nor_one_before_a_reset_spreads_nan() {
    for (device, tuning) in every_route() {
        let row = |values: [f64; 4]| f64s::<2>([values], &device).repeat_dim(0, 19);
        let offsets = row([1.0, f64::NAN, 0.0, 1.0]).require_grad();
        let inputs = [row([0.0, 1.0, 0.0, 1.0]), offsets.clone(), row([1.0; 4])];
        let along = Scan::along(1).resets(row([0.0, 0.0, 1.0, 0.0]).equal_elem(1.0));
        let [y] = tuning.apply(|| recur::<2, 3, 1, 1>(Ring, inputs, along));
        assert_close(&values(y.clone()), &[0.5, f64::NAN, 0.0, 0.5].repeat(19), 0.0);
        // Only the kernels promise that an unused NaN stays out of the gradient.
        if crate::target::is_portable(tuning) {
            continue;
        }
        let used = y.clone().narrow(1, 0, 1) + y.narrow(1, 2, 1);
        let [by_offset] = gradients(used.clone(), used.ones_like(), [&offsets]);
        assert_close(&by_offset, &[0.0, 0.0, 1.0, 0.0].repeat(19), 0.0);
    }
}
