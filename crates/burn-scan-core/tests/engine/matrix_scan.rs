//! Tests matrix scans. The output must match a plain loop, and gradients must match finite
//! differences.

use burn_scan_core::{
    Dtype, View,
    cpu::{
        Output, Settings,
        matrix_scan::{self, Cotangents, Decay, Input, MatrixScan, Rule},
    },
};
use rand::RngExt;

use crate::{fused::check_gradients, support::*};

fn draw_call(random: &mut Random) -> MatrixScan {
    let decay = pick(&[Decay::None, Decay::ByHead, Decay::ByRow, Decay::Selective], random);
    let (rule, groups, heads) = match decay {
        Decay::Selective => (Rule::SELECTIVE, 1, 1),
        _ => {
            let (groups, heads) = pick(&[(1, 1), (1, 2), (2, 2), (1, 0)], random);
            (Rule { decay, delta_rule: random.random(), low_rank: random.random() }, groups, heads)
        }
    };
    MatrixScan {
        rule,
        batch: pick(&[1, 1, 1, 2], random),
        length: pick(&[0, 1, 5, 17, 35, 35], random),
        groups,
        heads,
        rows: pick(&[0, 1, 3, 4, 4, 6], random),
        lanes: pick(&[0, 1, 7, 16, 30, 67], random),
        dtype: Dtype::F64,
        reverse: random.random(),
        has_initial: random.random(),
        returns_state: true,
        checkpoint_interval: Some(32),
    }
}

/// Draws an input. Its numbers are exact in f32, and keep the state bounded.
fn draw(call: &MatrixScan, input: Input, random: &mut Random) -> Vec<f64> {
    let range = match input {
        Input::LogDecay | Input::Rate => -1.0..0.0,
        Input::Beta | Input::StepSize => 0.0..1.0,
        _ => -0.4f32..0.4,
    };
    (0..call.shape(input).iter().product())
        .map(|_| random.random_range(range.clone()).into())
        .collect()
}

/// The output and then the last state.
fn plain_loop(call: &MatrixScan, operands: &[Vec<f64>], resets: &[u8]) -> [Vec<f64>; 2] {
    let MatrixScan { batch, length, groups, heads, rows, lanes, .. } = *call;
    let operand = |input| Some(&operands[call.inputs().position(|given| given == input)?]);
    let mut outputs = vec![0.0; batch * length * heads * lanes];
    let mut states =
        operand(Input::Initial).cloned().unwrap_or(vec![0.0; batch * heads * rows * lanes]);
    for [b, h, lane] in indices([batch, heads, lanes]) {
        let place = |n| match call.rule.is_selective() {
            true => (b * lanes + lane) * rows + n,
            false => ((b * heads + h) * rows + n) * lanes + lane,
        };
        let mut state: Vec<f64> = (0..rows).map(|n| states[place(n)]).collect();
        for turn in 0..length {
            let step = b * length + if call.reverse { length - 1 - turn } else { turn };
            let at = |input: Input, column: usize| {
                let (values, size) = (operand(input)?, *call.shape(input).last()?);
                let count = if matches!(input, Input::Query | Input::Key) { groups } else { heads };
                Some(values[(step * count + h * count / heads) * size + column % size])
            };
            let read = |input, state: &[f64]| -> f64 {
                (0..rows).map(|n| at(input, n).unwrap_or(0.0) * state[n]).sum()
            };
            if resets[step] != 0 {
                state.fill(0.0);
            }
            let (step_size, z) =
                (at(Input::StepSize, lane).unwrap_or(1.0), read(Input::LowRankA, &state));
            for (n, number) in state.iter_mut().enumerate() {
                let rate = operand(Input::Rate).map(|rates| rates[lane * rows + n]);
                *number *= (step_size * rate.or(at(Input::LogDecay, n)).unwrap_or(0.0)).exp();
            }
            let value = step_size * at(Input::Value, lane).unwrap();
            let w =
                at(Input::Beta, 0).map_or(value, |beta| beta * (value - read(Input::Key, &state)));
            for (n, number) in state.iter_mut().enumerate() {
                *number +=
                    at(Input::Key, n).unwrap() * w + at(Input::LowRankB, n).unwrap_or(0.0) * z;
            }
            outputs[(step * heads + h) * lanes + lane] = read(Input::Query, &state);
        }
        (0..rows).for_each(|n| states[place(n)] = state[n]);
    }
    [outputs, states]
}

fn view<'a>(call: &MatrixScan, (input, values): (Input, &'a Vec<f64>)) -> View<'a> {
    View::row_major(bytemuck::cast_slice(values), Dtype::F64, &call.shape(input))
}

/// The output, the last state and the gradients. The call's dtype decides the precision.
fn engine(
    settings: Settings,
    call: &MatrixScan,
    (operands, resets): (&[Vec<f64>], &[u8]),
    cotangents: &[Vec<f64>; 2],
) -> Vec<Vec<f64>> {
    let mut views: Vec<_> =
        call.inputs().zip(operands).map(|operand| view(call, operand)).collect();
    let resets = View::row_major(resets, Dtype::U8, &[call.batch, call.length]);
    let results = matrix_scan::forward(settings, call, &mut views, Some(&resets));
    let gradients = matrix_scan::backward(
        settings,
        call,
        (&views, Some(&resets)),
        &results.checkpoints.unwrap().view(),
        Cotangents {
            output: &view(call, (Input::Value, &cotangents[0])),
            state: Some(&view(call, (Input::Initial, &cotangents[1]))),
        },
        &vec![Some(call.dtype); views.len()],
    );
    let arrays = [results.output, new_array(results.state.unwrap())].into_iter();
    arrays.chain(gradients.into_iter().flatten()).map(|array| array.view().to_f64()).collect()
}

#[track_caller]
fn assert_near(got: &[Vec<f64>], want: &[Vec<f64>], tolerance: f64) {
    for (index, (got, want)) in got.iter().zip(want).enumerate() {
        let allowed = tolerance * want.iter().fold(1.0, |most, value| value.abs().max(most));
        let is_near = got.iter().zip(want).all(|(got, want)| (got - want).abs() <= allowed);
        assert!(got.len() == want.len() && is_near, "array {index}: got {got:?}, want {want:?}");
    }
}

#[test]
fn a_matrix_scan_matches_its_loop_and_its_differences() {
    for_seeds(150, |random| {
        let (call, settings) = (draw_call(random), settings(random));
        let operands: Vec<_> = call.inputs().map(|input| draw(&call, input, random)).collect();
        let cotangents = [Input::Value, Input::Initial].map(|like| draw(&call, like, random));
        let resets: Vec<u8> =
            (0..call.batch * call.length).map(|_| random.random_bool(0.05).into()).collect();

        let mut results = engine(settings, &call, (&operands, &resets), &cotangents);
        assert_near(&results, &plain_loop(&call, &operands, &resets), 1e-13);
        let in_f32 = MatrixScan { dtype: Dtype::F32, ..call };
        assert_near(&engine(settings, &in_f32, (&operands, &resets), &cotangents), &results, 2e-6);

        let mut gradients = results.split_off(2);
        // The gradient of the rates comes back for each sequence separately, so sum it over the
        // batch.
        for (gradient, operand) in gradients.iter_mut().zip(&operands) {
            let total = |first| gradient[first..].iter().step_by(operand.len()).sum();
            *gradient = (0..operand.len()).map(total).collect();
        }
        let loss = |operands: &[Vec<f64>]| {
            let results = plain_loop(&call, operands, &resets);
            results.iter().flatten().zip(cotangents.iter().flatten()).map(|(p, q)| p * q).sum()
        };
        check_gradients(&operands, gradients, loss, random);
    });
}

#[test]
fn a_single_step_matches_its_loop() {
    for_seeds(100, |random| {
        let (batch, (dtype, tolerance)) =
            (pick(&[1, 3, 400], random), pick(&[(Dtype::F64, 1e-13), (Dtype::F32, 2e-6)], random));
        let call =
            MatrixScan { batch, length: 1, dtype, checkpoint_interval: None, ..draw_call(random) };
        let operands: Vec<_> = call.inputs().map(|input| draw(&call, input, random)).collect();
        let resets: Vec<u8> = (0..batch).map(|_| random.random_bool(0.3).into()).collect();

        let mut views: Vec<_> =
            call.inputs().zip(&operands).map(|operand| view(&call, operand)).collect();
        let mask = View::row_major(&resets, Dtype::U8, &[batch, 1]);
        let results = matrix_scan::forward(settings(random), &call, &mut views, Some(&mask));
        let results =
            [results.output, new_array(results.state.unwrap())].map(|array| array.view().to_f64());
        assert_near(&results, &plain_loop(&call, &operands, &resets), tolerance);
    });
}

#[test]
fn an_overwritable_state_is_updated_in_place() {
    let call = MatrixScan {
        rule: Rule { decay: Decay::None, delta_rule: false, low_rank: false },
        batch: 1,
        length: 1,
        groups: 1,
        heads: 1,
        rows: 2,
        lanes: 2,
        dtype: Dtype::F32,
        reverse: false,
        has_initial: true,
        returns_state: true,
        checkpoint_interval: None,
    };
    let (pair, mut state) = ([1f32, 2.0], [10f32; 4]);
    let input = || View::row_major(bytemuck::cast_slice(&pair), Dtype::F32, &[1, 1, 1, 2]);
    let initial =
        View::overwritable(bytemuck::cast_slice_mut(&mut state), Dtype::F32, &[1, 1, 2, 2]);
    let results = matrix_scan::forward(
        Settings::default(),
        &call,
        &mut [input(), input(), input(), initial],
        None,
    );
    assert!(matches!(results.state, Some(Output::Overwritten(3))));
    assert_eq!(state, [11.0, 12.0, 12.0, 14.0]);
}
