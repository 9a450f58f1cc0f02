//! Tests series and pole banks. Batches must match single rows, and gradients must match finite
//! differences.

use burn_scan_core::{
    Dtype, View,
    cpu::{
        bank::{self, BankCall, DrivenCall, RowBank, RowInputBank},
        series::{self, RowSeries, SeriesCall},
    },
};
use rand::RngExt;

use crate::support::*;

fn uniform(count: usize, random: &mut Random) -> Vec<f64> {
    (0..count).map(|_| random.random_range(-1.0..1.0)).collect()
}

fn view<'a>(values: &'a [f64], shape: &[usize]) -> View<'a> {
    View::row_major(bytemuck::cast_slice(values), Dtype::F64, shape)
}

/// The first operand has `shape`, and the others are flat.
fn views<'a>(operands: &'a [Vec<f64>], shape: &[usize]) -> Vec<View<'a>> {
    let parameters = operands[1..].iter().map(|array| view(array, &[array.len()]));
    [view(&operands[0], shape)].into_iter().chain(parameters).collect()
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(p, q)| p * q).sum()
}

/// Compares each operand's gradient with a central difference in a random direction.
pub fn check_gradients(
    operands: &[Vec<f64>],
    gradients: Vec<Vec<f64>>,
    loss: impl Fn(&[Vec<f64>]) -> f64,
    random: &mut Random,
) {
    const STEP: f64 = 1e-6;
    assert_eq!(gradients.len(), operands.len());
    for (index, gradient) in gradients.iter().enumerate() {
        let direction = uniform(gradient.len(), random);
        let [ahead, behind] = [STEP, -STEP].map(|step| {
            let mut moved = operands.to_vec();
            moved[index].iter_mut().zip(&direction).for_each(|(value, way)| *value += step * way);
            loss(&moved)
        });
        let (got, want) = (dot(gradient, &direction), (ahead - behind) / (2.0 * STEP));
        assert!(
            (got - want).abs() < 1e-6 * (1.0 + want.abs()),
            "operand {index}: {got}, not {want}"
        );
    }
}

#[test]
fn a_series_matches_its_rows_and_its_differences() {
    for_seeds(60, |random| {
        let (rows, width) = (pick(&[1, 17, 70, 600], random), random.random_range(1..12));
        let (is_mixed, settings) = (random.random(), settings(random));
        let call = SeriesCall {
            rows,
            width,
            modes: if is_mixed { random.random_range(1..12) } else { width },
            order: random.random_range(1..7),
            outputs: 1,
            is_mixed,
            has_slopes: random.random(),
            has_intercepts: random.random(),
            is_wide: true,
        };
        let sizes =
            [rows * width].into_iter().chain(call.parameter_sizes()).filter(|&size| size > 0);
        let operands: Vec<_> = sizes.map(|size| uniform(size, random)).collect();
        let sums = |operands: &[Vec<f64>]| {
            series::forward(settings, &call, &views(operands, &[rows, width])).view().to_f64()
        };

        let by_row = RowSeries::new(call.parameters(operands[1..].to_vec()), call, settings.simd);
        let mut want = vec![0.0; rows];
        for (row, sum) in operands[0].chunks(width).zip(want.chunks_mut(1)) {
            by_row.evaluate(row, sum);
        }
        let lent = views(&operands, &[rows, width]);
        assert_eq!(sums(&operands), want);
        assert_eq!(series::columns(settings, &call, &lent, true)[2].view().to_f64(), want);

        let g = uniform(rows, random);
        let (dx, mut gradients) =
            series::backward(settings, &call, &lent, &view(&g, &[rows, 1]), true);
        gradients.insert(0, dx.unwrap().view().to_f64());
        check_gradients(&operands, gradients, |operands| dot(&sums(operands), &g), random);
    });
}

#[test]
fn a_bank_matches_its_steps_and_its_differences() {
    for_seeds(60, |random| {
        let (signals, steps) = (pick(&[1, 5, 19], random), pick(&[1, 64, 150], random));
        let (poles, settings) = (random.random_range(1..7), settings(random));
        let call = BankCall { shape: [signals, steps, 1], reverse: false, returns_state: false };
        let operands = [signals * steps, poles, poles, 2 * poles].map(|size| uniform(size, random));
        let outputs = |operands: &[Vec<f64>]| {
            bank::forward(settings, &call, &views(operands, &call.shape), None)[0].view().to_f64()
        };

        let by_step = RowBank::new([1, 2, 3].map(|index| operands[index].clone()), settings.simd);
        let mut want = Vec::new();
        for signal in operands[0].chunks(steps) {
            let mut states = vec![[0.0; 2]; poles];
            want.extend(signal.iter().map(|&value| by_step.step(&mut states, value)));
        }
        assert_eq!(outputs(&operands), want);

        let g = uniform(want.len(), random);
        let (lent, cotangents) = (views(&operands, &call.shape), [Some(view(&g, &call.shape))]);
        let found = bank::backward(settings, &call, &lent, None, &cotangents, &[true; 4]);
        let gradients = [found.signal.unwrap().view().to_f64()].into_iter().chain(found.parameters);
        check_gradients(
            &operands,
            gradients.collect(),
            |operands| dot(&outputs(operands), &g),
            random,
        );
    });
}

#[test]
fn driven_poles_match_their_steps() {
    for_seeds(30, |random| {
        let (inputs, poles) = (random.random_range(1..4), random.random_range(1..12));
        let (steps, settings) = (pick(&[1, 64, 150], random), settings(random));
        let operands =
            [inputs * steps, poles, poles, inputs * poles].map(|size| uniform(size, random));
        let call = DrivenCall { states: true, ..DrivenCall::default() };
        let (columns, _) =
            bank::driven(settings, &call, &views(&operands, &[inputs, 1, steps]), None);

        let by_step = RowInputBank::new(operands[1..].to_vec(), settings.simd);
        let (columns, mut states) = (columns.view().to_f64(), vec![[0.0; 2]; poles]);
        let at_step =
            |rows: &[f64], t| rows.iter().skip(t).step_by(steps).copied().collect::<Vec<_>>();
        for t in 0..steps {
            by_step.step(&mut states, &at_step(&operands[0], t));
            let want =
                [0, 1].map(|part| states.iter().map(|state| state[part]).collect::<Vec<_>>());
            assert_eq!(at_step(&columns, t), want.concat());
        }
    });
}
