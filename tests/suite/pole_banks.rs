//! Checks `PoleBank` and `InputBank` against plain loops in f64, and their derivatives against
//! finite differences.

use burn::tensor::{Bool, DType, Device, Tensor, TensorData};
use burn_scan::{tuning::Engine, *};
use proptest::prelude::*;
use rand::{RngExt, SeedableRng};

use crate::support::{array::*, conditions::*, *};

/// Returns a pole's real part, its imaginary part and its gain.
fn rectangular(log_rate: f64, angle: f64) -> [f64; 3] {
    let radius = (-log_rate.exp()).exp();
    [radius * angle.cos(), radius * angle.sin(), 1.0 - radius]
}

fn advance(state: &mut [f64; 2], [re, im, _]: [f64; 3], drive: f64) {
    *state = [re * state[0] - im * state[1] + drive, re * state[1] + im * state[0]];
}

/// Builds a bank from a matrix with a column for each pole. The four rows are the log rates, the
/// angles, and the residues of the state's real and imaginary parts.
fn bank_of(parameters: Tensor<2>) -> PoleBank {
    let row = |index| parameters.clone().narrow(0, index, 1).squeeze_dim(0);
    PoleBank {
        poles: StablePoles { log_rates: row(0), angles: row(1) },
        residues: parameters.narrow(0, 2, 2),
    }
}

fn mask(flags: &Array, device: &Device) -> Tensor<4, Bool> {
    Tensor::from_data(
        TensorData::new(flags.values.iter().map(|&flag| flag > 0.0).collect(), flags.shape),
        device,
    )
}

/// Returns the dtypes to test. A GPU is tested only in f32, because shaders have no `exp` in f64.
fn dtypes() -> &'static [DType] {
    if crate::target::accumulator(DType::F32) == DType::F64 { FLOATS } else { &[DType::F32] }
}

proptest! {
    #![proptest_config(seeded(180))]

    #[test]
    fn a_bank_matches_its_loop(
        (shape, axis) in shapes_with_axis(6000),
        poles in 1..10usize,
        [reverse, has_initial, has_resets] in any::<[bool; 3]>(),
        broadcast in 0..16u8,
        conditions in conditions(dtypes()),
    ) {
        let (dtype, device, random) = (conditions.dtype, conditions.device(), &mut Random::seed_from_u64(conditions.seed));
        let (signal, parameters) = (Array::uniform(shape, dtype, random), Array::uniform([1, 1, 4, poles], dtype, random));
        let state_shape = with_size(shape, axis, poles);
        let initial = [(); 2].map(|()| Array::uniform(squeezed(state_shape, broadcast), dtype, random));
        let resets = Array::sample(squeezed(shape, broadcast & !(1 << axis)), dtype, || f64::from(has_resets && random.random_bool(0.05)));

        let tensor = |array: &Array, operand| array.tensor(dtype, conditions.layout(operand), &device);
        let mut scan = if reverse { Scan::along(axis).reverse() } else { Scan::along(axis) };
        scan = if has_initial { scan.initial((tensor(&initial[0], 1), tensor(&initial[1], 2))) } else { scan };
        scan = if has_resets { scan.resets(mask(&resets, &device)) } else { scan };
        let bank = bank_of(tensor(&parameters, 1).flatten(0, 2));
        let (output, (re, im)) = conditions.tuning.apply(|| pole_bank_with_state(tensor(&signal, 0), bank, scan));

        let (mut want, mut last) = (Expected::zeros(shape), [Expected::zeros(state_shape), Expected::zeros(state_shape)]);
        indices(shape).for_each(|index| want.add(index, signal[index], 1.0));
        for lane in indices(state_shape) {
            let [log_rate, angle, by_re, by_im] = [0, 1, 2, 3].map(|row| parameters[[0, 0, row, lane[axis]]]);
            let (pole, mut state) = (rectangular(log_rate, angle), initial.each_ref().map(|part| part[lane] * f64::from(has_initial)));
            for step in (0..shape[axis]).map(|step| if reverse { shape[axis] - 1 - step } else { step }) {
                let index = with_size(lane, axis, step);
                state = if resets[index] > 0.0 { [0.0; 2] } else { state };
                advance(&mut state, pole, signal[index]);
                want.add(index, pole[2] * (by_re * state[0] + by_im * state[1]), 4.0);
            }
            last.iter_mut().zip(state).for_each(|(last, part)| last.add(lane, part, 4.0 / pole[2]));
        }
        // Without the fused CPU kernel, the poles and the sum are rounded to the state's dtype, so
        // the tolerance is wider.
        let is_fused = conditions.tuning.engine == Engine::Auto && crate::target::accumulator(DType::F32) == DType::F64;
        let noise = if is_fused || dtype == DType::F64 { 1e-15 } else { 2.0 * f64::from(f32::EPSILON) };
        want.check_with("the output", output, noise);
        last[0].check_with("the real parts", re, noise);
        last[1].check_with("the imaginary parts", im, noise);
    }
}

fn draws<const D: usize>(shape: [usize; D], seed: u64, device: &Device) -> Tensor<D> {
    let drawn = Array::uniform(
        [1, 1, 1, shape.iter().product()],
        DType::F64,
        &mut Random::seed_from_u64(seed),
    );
    f64s(TensorData::new(drawn.values, shape), device)
}

fn every_seventh<const D: usize>(shape: [usize; D], device: &Device) -> Tensor<D, Bool> {
    Tensor::from_data(
        TensorData::new(
            (1..=shape.iter().product()).map(|at: usize| at.is_multiple_of(7)).collect(),
            shape,
        ),
        device,
    )
}

#[test]
fn on_the_cpu_a_bank_passes_the_gradient_check_with_every_option() {
    let device = Device::flex();
    for (tuning, reverse) in
        every_engine().into_iter().zip([false, true]).chain([(Default::default(), false)])
    {
        for [outer, steps, inner] in [[1, 5, 1], [2, 70, 19], [18, 3, 1]] {
            let state = |seed| draws([outer, 5, inner], seed, &device);
            let inputs = (
                draws([outer, steps, inner], 1, &device),
                draws([4, 5], 2, &device),
                state(3),
                state(4),
            );
            let filter =
                |(signal, parameters, re, im): (Tensor<3>, Tensor<2>, Tensor<3>, Tensor<3>)| {
                    let scan = Scan::along(1)
                        .initial((re, im))
                        .resets(every_seventh([outer, steps, 1], &device));
                    tuning.apply(|| {
                        pole_bank_with_state(
                            signal,
                            bank_of(parameters),
                            if reverse { scan.reverse() } else { scan },
                        )
                    })
                };
            GradientCheck::default().random_directions(4).run(inputs, filter).unwrap();
        }
    }
}

#[test]
fn on_the_cpu_nothing_crosses_a_reset_or_a_zero_cotangent() {
    let device = Device::flex().autodiff();
    let run = |outside: f64| {
        let signal = f64s::<1>([outside, 1.0, 2.0, outside], &device).require_grad();
        let parameters = draws([4, 3], 1, &device).require_grad();
        let resets = Tensor::<1, Bool>::from_data([false, true, false, false], &device);
        let kept =
            pole_bank(signal.clone(), bank_of(parameters.clone()), Scan::along(0).resets(resets))
                .narrow(0, 1, 2);
        let grads = kept.clone().sum().backward();
        [
            values(kept),
            values(signal.grad(&grads).unwrap()),
            values(parameters.grad(&grads).unwrap()),
        ]
    };
    assert_eq!(run(f64::NAN), run(5.0));
}

const INPUTS: usize = 3;
const POLES: usize = 11;
const STEPS: usize = 150;

/// Builds an input bank from a matrix with a column for each pole. The rows are the taps, and then
/// the levels, the log rates and the angles, in the same order as the rows of the Jacobian.
fn input_bank(parameters: &Tensor<2>) -> InputBank {
    let row = |index| parameters.clone().narrow(0, INPUTS + index, 1).squeeze_dim(0);
    InputBank {
        poles: StablePoles { log_rates: row(1), angles: row(2) },
        taps: parameters.clone().narrow(0, 0, INPUTS),
        levels: Some(row(0)),
    }
}

/// Computes the input bank's states with a plain loop and a reset at every seventh step. The result
/// is `[2 · POLES, STEPS]`, with the real parts before the imaginary parts.
fn states_by_loop(inputs: &[f64], parameters: &[f64]) -> Vec<f64> {
    let mut states = vec![0.0; 2 * POLES * STEPS];
    for index in 0..POLES {
        let own = |row: usize| parameters[row * POLES + index];
        let (pole, mut state) = (rectangular(own(INPUTS + 1), own(INPUTS + 2)), [0.0; 2]);
        for step in 0..STEPS {
            state = if step % 7 == 6 { [0.0; 2] } else { state };
            let drive = own(INPUTS)
                + (0..INPUTS).map(|input| own(input) * inputs[input * STEPS + step]).sum::<f64>();
            advance(&mut state, pole, pole[2] * drive);
            [states[index * STEPS + step], states[(POLES + index) * STEPS + step]] = state;
        }
    }
    states
}

/// Returns the central differences of a vector-valued function, with a row for each parameter.
fn differences(parameters: &[f64], function: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
    let by = |index: usize| {
        let [up, down] = [1e-5, -1e-5].map(|step| {
            let mut moved = parameters.to_vec();
            moved[index] += step;
            function(&moved)
        });
        up.into_iter().zip(down).map(|(up, down)| (up - down) / 2e-5)
    };
    (0..parameters.len()).flat_map(by).collect()
}

/// Splits the steps into two chunks, calls `of_chunk` with the range and the resets of each, and
/// joins the results.
fn in_two_chunks(
    device: &Device,
    mut of_chunk: impl FnMut(std::ops::Range<usize>, Tensor<3, Bool>) -> Tensor<2>,
) -> Vec<f64> {
    let resets = every_seventh([1, 1, STEPS], device);
    values(Tensor::cat(
        [0..80, 80..STEPS]
            .map(|steps| of_chunk(steps.clone(), resets.clone().slice_dim(2, steps)))
            .into(),
        1,
    ))
}

#[test]
fn an_input_bank_and_both_jacobians_match_their_loops_across_chunks() {
    let host = Device::flex();
    let (inputs, parameters) =
        (values(draws([INPUTS, STEPS], 1, &host)), values(draws([INPUTS + 3, POLES], 2, &host)));
    let (weights, own) =
        (values(draws([2 * POLES, STEPS], 3, &host)), values(draws([4, POLES], 4, &host)));
    let by_input_bank = differences(&parameters, |parameters| {
        let states = states_by_loop(&inputs, parameters);
        (0..STEPS)
            .map(|step| {
                (step..states.len()).step_by(STEPS).map(|at| weights[at] * states[at]).sum()
            })
            .collect()
    });
    let by_output_bank = differences(&own, |own| {
        let bank = bank_of(f64s(TensorData::new(own.to_vec(), [4, POLES]), &host));
        values(pole_bank(
            f64s::<1>(&inputs[..STEPS], &host),
            bank,
            Scan::along(0).resets(every_seventh([STEPS], &host)),
        ))
    });

    let (dtype, tolerance) =
        if dtypes().contains(&DType::F64) { (DType::F64, 1e-8) } else { (DType::F32, 1e-5) };
    let (device, levels) =
        (main_device(), crate::target::every_tuning().into_iter().filter(|own| own.simd.is_some()));
    let matrix = |values: &[f64], rows| {
        Tensor::<2>::from_data(
            TensorData::new(values.to_vec(), [rows, values.len() / rows]),
            (&device, dtype),
        )
    };
    let (x, bank) = (matrix(&inputs, INPUTS), input_bank(&matrix(&parameters, INPUTS + 3)));
    for tuning in every_engine().into_iter().chain(levels) {
        let (mut state, mut by_input, mut by_output) = (None, None, None);
        let chunk = |steps| x.clone().slice_dim(1, steps);
        tuning.apply(|| {
            let extended = in_two_chunks(&device, |steps, resets| {
                bank.extend(chunk(steps).unsqueeze_dim(1), Some(resets), &mut state).squeeze_dim(1)
            });
            assert_within(
                &extended,
                &[inputs.clone(), states_by_loop(&inputs, &parameters)].concat(),
                tolerance,
            );
            let found = in_two_chunks(&device, |steps, resets| {
                bank.jacobian(
                    chunk(steps.clone()),
                    matrix(&weights, 2 * POLES).slice_dim(1, steps),
                    Some(resets),
                    &mut by_input,
                )
            });
            assert_within(&found, &by_input_bank, tolerance);
            let found = in_two_chunks(&device, |steps, resets| {
                bank_of(matrix(&own, 4)).jacobian(
                    chunk(steps).narrow(0, 0, 1),
                    Some(resets),
                    &mut by_output,
                )
            });
            assert_within(&found, &by_output_bank, tolerance);
        });
    }
}
