//! Lanes that are cut into chunks, and results that are large enough for the pool.

use burn_scan_core::{
    Dtype, SimdLevel, builtin,
    cpu::{
        Gradient, Plan, Settings, scan,
        scan::{Call, Saved},
        timeline,
    },
};

use crate::support::*;

fn constant(shape: Shape, value: f64, dtype: Dtype) -> Stored {
    Stored::row_major(Values::from_fn(shape, |_| value), dtype)
}

#[test]
fn an_unstable_fixed_point_holds_as_in_the_loop() {
    let shapes = [8000, 20_000, 100_003].map(|length| [1, length, 1]);
    for shape in shapes.into_iter().chain([[3, 30_000, 2], [1, 9001, 20]]) {
        for (growth, dtype) in [(1.0 / 256.0, Dtype::F32), (1.0 / 512.0, Dtype::F64)] {
            let (program, outputs, ends) = (builtin::affine(), [dtype], [shape[0], 1, shape[2]]);
            let call = Call { state: Some(dtype), ..Call::plain(&program, &shape, 1, &outputs) };
            let mut operands = [(shape, 1.0 + growth), (shape, -1000.0 * growth), (ends, 1000.0)]
                .map(|(shape, value)| constant(shape, value, dtype));
            let settings = Settings::default();

            // With these cotangents, the adjoint has the same fixed point.
            let cotangents = [(shape, -1000.0 * growth), (ends, 1000.0 * (1.0 + growth))]
                .map(|(shape, value)| constant(shape, value, dtype));
            let zeros = constant(shape, 0.0, dtype);
            let saved = Saved {
                operands: &[operands[0].view(), zeros.view()],
                resets: None,
                checkpoints: None,
            };
            let wanted = [None, Some(Gradient { shape: &shape, dtype })];
            let mut lent = cotangents.each_ref().map(|array| Some(array.view()));
            let db = scan::backward(settings, &call, saved, &mut lent, &wanted).remove(1).unwrap();
            let want = Values::from_fn(shape, |_| 1000.0);
            want.assert_matches(&view_of(&db, &[]));

            let mut lent = operands.each_mut().map(Stored::view_mut);
            let results = scan::forward(settings, &call, &mut lent, None).results;
            want.assert_matches(&view_of(&results[0], &operands));
        }
    }
}

#[test]
fn a_maximum_over_chunks_keeps_every_digit_of_f64() {
    let shape = [5, 40, 1];
    let x = Values::from_fn(shape, |[lane, t, _]| 0.1 * (lane + t) as f64);
    let (want, x) = (
        Values::from_fn([5, 1, 1], |[lane, ..]| x[[lane, 39, 0]]),
        Stored::row_major(x.clone(), Dtype::F64),
    );
    for program in [builtin::max(Dtype::F64), builtin::shared_max()] {
        let call =
            Call { inputs: 1, reduces: true, ..Call::plain(&program, &shape, 1, &[Dtype::F64]) };
        let settings = Settings { plan: Plan::Chunks(8), ..Settings::default() };
        let results = scan::forward(settings, &call, &mut [x.view()], None).results;
        want.assert_matches(&view_of(&results[0], &[]));
    }
}

#[test]
fn ordinary_recurrences_keep_their_chunks() {
    let shape = [1, 300_000, 1];
    let wave = |rate: f64| move |[_, t, _]: Shape| (t as f64 * rate).sin();
    let gates: [&dyn Fn(Shape) -> f64; 4] =
        [&|_| 0.9, &|_| 1.0, &|_| 1.0001, &|at| 1.0 + 0.01 * wave(0.37)(at)];
    for gate in gates {
        let operands = [Values::from_fn(shape, gate), Values::from_fn(shape, wave(0.011))]
            .map(|values| Stored::row_major(values, Dtype::F32));
        let program = builtin::affine();
        let call = Call::plain(&program, &shape, 1, &[Dtype::F32]);
        let mut views = operands.each_ref().map(Stored::view);
        assert!(scan::forward(Settings::default(), &call, &mut views, None).checkpoints.is_some());
    }
}

#[test]
fn large_results_are_right_in_memory_that_earlier_ones_have_used() {
    let shapes =
        [[1, 2_200_003, 1], [130, 16_400, 1], [271, 8001, 1], [70_001, 31, 1], [2, 700, 1531]];
    for (shape, simd) in shapes.into_iter().zip(SimdLevel::available().into_iter().rev().cycle()) {
        let x =
            Stored::row_major(Values::from_fn(shape, |[o, _, i]| ((o + i) % 3) as f64), Dtype::F32);
        let program = builtin::sum(Dtype::F32);
        let call = Call::plain(&program, &shape, 1, &[Dtype::F32]);
        let settings = Settings { simd: Some(simd), ..Settings::default() };
        let results = scan::forward(settings, &call, &mut [x.view()], None).results;
        Values::from_fn(shape, |at| x.values[at] * (at[1] + 1) as f64)
            .assert_matches(&view_of(&results[0], &[]));
    }
}

#[test]
fn large_jobs_have_tasks_for_many_threads() {
    let (program, one) = (builtin::affine(), [1f32]);
    for (shape, gates) in [
        ([32, 420_000, 1], [32, 1, 1]),
        ([1, 100_000, 128], [1, 1, 128]),
        ([2, 100_000, 64], [1, 100_000, 64]),
    ] {
        let repeated = |shape: &Shape| {
            burn_scan_core::View::new(bytemuck::cast_slice(&one), Dtype::F32, 0, shape, &[0; 3])
        };
        let call = Call::plain(&program, &shape, 1, &[Dtype::F32]);
        let saved = Saved {
            operands: &[repeated(&gates), repeated(&shape)],
            resets: None,
            checkpoints: None,
        };
        let wanted = [Some(Gradient { shape: &gates, dtype: Dtype::F32 }), None];
        let (_, timeline) = timeline::record(64, || {
            scan::backward(
                Settings::default(),
                &call,
                saved,
                &mut [Some(repeated(&shape))],
                &wanted,
            )
        });
        let relays = timeline.batches.iter().filter(|batch| batch[0].turn.is_some());
        assert_eq!(relays.filter(|batch| batch.len() >= 48).count(), 2, "{shape:?}");
    }
}

/// In a plain loop, the product would stay at the smallest subnormal number.
#[test]
fn a_product_that_has_underflowed_ends_at_zero_and_a_maximum_keeps_a_subnormal() {
    let (shape, last, smallest) = ([1, 4000, 20], [1, 1, 20], f64::from_bits(1));
    for (program, value, want) in
        [(builtin::product(Dtype::F64), 0.75, 0.0), (builtin::max(Dtype::F64), smallest, smallest)]
    {
        let call = Call { reduces: true, ..Call::plain(&program, &shape, 1, &[Dtype::F64]) };
        let operands = [constant(shape, value, Dtype::F64)];
        let results =
            scan::forward(Settings::default(), &call, &mut [operands[0].view()], None).results;
        assert_eq!(view_of(&results[0], &operands).to_f64(), vec![want; last.iter().product()]);
    }
}
