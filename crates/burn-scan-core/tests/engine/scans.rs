//! Scans and reductions against the plain loop, under every option, layout and plan.

use burn_scan_core::{
    Dtype, Program, View, builtin,
    cpu::{
        Gradient, Settings,
        scan::{self, Call, Saved},
    },
};
use rand::RngExt;

use crate::{
    custom::{Ring, Rotation},
    oracle::Problem,
    support::*,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Sum,
    Product,
    Max,
    IndexedMin,
    SharedMax,
    LogSumExp,
    Affine,
    ComplexAffine,
    /// This op and the two rings are not built in, so their backward passes are interpreted.
    Rotation,
    NarrowRing,
    WideRing,
}

impl Op {
    fn program(self) -> Program {
        match self {
            Self::Sum => builtin::sum(Dtype::F64),
            Self::Product => builtin::product(Dtype::F64),
            Self::Max => builtin::max(Dtype::F64),
            Self::IndexedMin => builtin::indexed_min(Dtype::F64),
            Self::SharedMax => builtin::shared_max(),
            Self::LogSumExp => builtin::log_sum_exp(),
            Self::Affine => builtin::affine(),
            Self::ComplexAffine => builtin::complex_affine(),
            Self::Rotation => Program::of_operator(Rotation),
            Self::NarrowRing => Program::of_recurrence::<6, 2, 2>(Ring),
            Self::WideRing => Program::of_recurrence::<24, 8, 8>(Ring),
        }
    }

    fn inputs(self) -> usize {
        match self {
            Self::Affine => 2,
            Self::ComplexAffine | Self::Rotation => 4,
            Self::NarrowRing => 6,
            Self::WideRing => 24,
            _ => 1,
        }
    }

    /// Values that keep every result in the range of half precision.
    fn value(self, length: usize, random: &mut Random) -> f64 {
        let uniform = random.random_range(-0.7..0.7);
        match self {
            Self::Product => 1.0 + uniform / length.max(2) as f64,
            Self::SharedMax => (4.0 * uniform).round(),
            _ => uniform,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub op: Op,
    pub shape: Shape,
    pub dtype: Dtype,
    pub settings: Settings,
    /// The shape of the first half of the inputs, which may broadcast. An op with one input ignores
    /// it.
    pub gates: Shape,
}

impl Case {
    /// Draws the options and the values, checks results and gradients, and returns their bits.
    pub fn check(self, random: &mut Random) -> Vec<u64> {
        let Self { op, shape, dtype, settings, gates } = self;
        let (program, state_shape) = (op.program(), [shape[0], 1, shape[2]]);
        let mut outputs = [dtype; 8];
        if op == Op::IndexedMin {
            outputs[1] = Dtype::F64;
        }
        let traits = program.traits();
        let reduces = random.random_bool(0.3) && traits.regroups;
        let call = Call {
            reverse: random.random_bool(0.3),
            exclusive: !reduces && random.random_bool(0.3) && traits.regroups,
            inputs: op.inputs(),
            positions: op == Op::IndexedMin,
            reduces,
            state: random.random_bool(0.3).then_some(dtype.of_state()),
            additive: op == Op::Sum,
            keeps_checkpoints: true,
            ..Call::plain(&program, &shape, 1, &outputs[..traits.outputs])
        };
        println!("{self:?} {call:?}");

        let mut shapes = vec![shape; call.inputs];
        shapes[..call.inputs / 2].fill(gates);
        shapes.extend(random.random_bool(0.3).then(|| broadcast(state_shape, random)));
        let mut stored = |shape: Shape, dtype, value: &dyn Fn(&mut Random) -> f64| {
            Stored::random_layout(Values::from_fn(shape, |_| value(random)), dtype, random)
        };
        let mut operands: Vec<Stored> = shapes
            .iter()
            .map(|&array_shape| stored(array_shape, dtype, &|r| op.value(shape[1], r)))
            .collect();
        let mask = stored([shape[0], shape[1], 1], Dtype::U8, &|r| r.random_bool(0.01).into());
        let result_shapes = vec![if reduces { state_shape } else { shape }; traits.outputs]
            .into_iter()
            .chain(vec![state_shape; call.state.map_or(0, |_| traits.states)]);
        let mut cotangents: Vec<Stored> = result_shapes
            .map(|array_shape| stored(array_shape, dtype, &|r| r.random_range(-0.1..0.1)))
            .collect();
        let mask = random.random_bool(0.2).then_some(mask);

        let values = |arrays: &[Stored]| arrays.iter().map(|array| array.values.clone()).collect();
        let [results, gradients] = Problem {
            call,
            operands: values(&operands),
            resets: mask.as_ref().map(|mask| mask.values.clone()),
            cotangents: values(&cotangents),
        }
        .solve();
        let mut bits = Vec::new();
        let mut compare = |want: &Values, got: View| {
            want.assert_matches(&got);
            bits.extend(got.to_f64().into_iter().map(f64::to_bits));
        };

        let resets = mask.as_ref().map(Stored::view);
        let mut views: Vec<View> = operands.iter().map(Stored::view).collect();
        let checkpoints = scan::forward(settings, &call, &mut views, resets.as_ref()).checkpoints;
        let saved = Saved {
            operands: if call.additive { &[] } else { &views },
            resets: resets.as_ref(),
            checkpoints: checkpoints.as_ref().filter(|_| random.random()),
        };
        let wanted: Vec<_> = shapes.iter().map(|shape| Some(Gradient { shape, dtype })).collect();
        let mut lent: Vec<_> = cotangents.iter_mut().map(|array| Some(array.view_mut())).collect();
        let found = scan::backward(settings, &call, saved, &mut lent, &wanted);
        for (want, got) in gradients.iter().zip(found) {
            compare(want, view_of(&got.unwrap(), &cotangents));
        }

        let mut lent: Vec<View> = operands.iter_mut().map(Stored::view_mut).collect();
        let found = scan::forward(settings, &call, &mut lent, resets.as_ref()).results;
        assert_eq!(found.len(), results.len());
        for (want, got) in results.iter().zip(&found) {
            compare(want, view_of(got, &operands));
        }
        bits
    }
}

#[test]
fn results_and_gradients_match_the_loop() {
    use Dtype::*;
    use Op::*;
    for_seeds(4000, |random| {
        let ops = [Sum, Product, Max, IndexedMin, SharedMax, LogSumExp, Affine, ComplexAffine];
        let (op, shape) = (pick(&ops, random), shape(6000, random));
        let gates = if random.random() { shape } else { broadcast(shape, random) };
        let dtype = pick(&[F32, F32, F64, F16, BF16], random);
        Case { op, shape, dtype, settings: settings(random), gates }.check(random);
    });
}

#[test]
fn interpreted_gradients_match_the_loop() {
    use Dtype::*;
    for_seeds(900, |random| {
        let op = pick(
            &[Op::Rotation, Op::Rotation, Op::NarrowRing, Op::NarrowRing, Op::WideRing],
            random,
        );
        let shape = shape(if op == Op::WideRing { 300 } else { 5000 }, random);
        let gates = if random.random() { shape } else { broadcast(shape, random) };
        let dtype = pick(&[F32, F32, F64, F16], random);
        Case { op, shape, dtype, settings: settings(random), gates }.check(random);
    });
}

#[test]
fn the_dense_way_gives_the_same_results() {
    let taken = std::cell::Cell::new(0);
    for_seeds(300, |random| {
        let (op, shape) =
            (pick(&[Op::Sum, Op::Max, Op::Affine, Op::ComplexAffine], random), shape(400, random));
        let (program, dtype) = (op.program(), pick(&[Dtype::F32, Dtype::F64], random));
        let (outputs, reduces) = ([dtype; 2], random.random_bool(0.3));
        let call = Call {
            reverse: random.random(),
            exclusive: !reduces && random.random(),
            reduces,
            state: random.random::<bool>().then_some(dtype),
            ..Call::plain(&program, &shape, 1, &outputs[..program.traits().outputs])
        };
        let initial = random.random::<bool>().then_some([shape[0], 1, shape[2]]);
        let operands: Vec<Stored> = (vec![shape; call.inputs].into_iter().chain(initial))
            .map(|array_shape| {
                Stored::row_major(Values::from_fn(array_shape, |_| op.value(0, random)), dtype)
            })
            .collect();
        let bytes: Vec<&[u8]> = operands.iter().map(|array| &array.buffer[..]).collect();
        let Some(got) = scan::try_forward_dense(&call, dtype, &bytes) else { return };
        taken.set(taken.get() + 1);
        let mut views: Vec<View> = operands.iter().map(Stored::view).collect();
        let want = scan::forward(Settings::default(), &call, &mut views, None).results;
        assert_eq!(got.len(), want.len());
        assert!(got.iter().zip(want).all(|(got, want)| **got == *new_array(want).buffer));
        assert!(
            scan::try_forward_dense(&call, dtype, &vec![&bytes[0][4..]; call.inputs]).is_none()
        );
    });
    assert!(taken.get() > 20);
}

#[test]
fn integers_wrap_as_in_the_loop() {
    use Dtype::*;
    for_seeds(300, |random| {
        let (dtype, shape) =
            (pick(&[I8, I16, I32, I64, U8, U16, U32, U64], random), shape(6000, random));
        let x = Values::from_fn(shape, |_| random.random_range(0..100).into());
        let (program, step): (_, fn(i64, i64) -> i64) = match random.random_range(0..3) {
            0 => (builtin::sum(dtype), i64::wrapping_add),
            1 => (builtin::product(dtype), i64::wrapping_mul),
            _ => (builtin::max(dtype), i64::max),
        };
        let mut want: Vec<i64> = x.values.iter().map(|&value| value as i64).collect();
        for (at, _) in indices(shape).enumerate().filter(|(_, index)| index[1] > 0) {
            want[at] = step(want[at - shape[2]], want[at]);
        }
        let (x, outputs) = (Stored::random_layout(x, dtype, random), [dtype]);
        let call = Call::plain(&program, &shape, 1, &outputs);
        let mut results = scan::forward(settings(random), &call, &mut [x.view()], None).results;
        assert!(*new_array(results.remove(0)).buffer == *integers(want.into_iter(), dtype));
    });
}

#[test]
fn the_gradient_of_a_reduction_is_the_same_in_any_order_of_steps() {
    for_seeds(200, |random| {
        let (shape, is_soft) = (shape(20_000, random), random.random());
        let x = Values::from_fn(shape, |_| random.random_range(-3..3).into());
        let mut by_lane = |low: i32| {
            Values::from_fn([shape[0], 1, shape[2]], |_| random.random_range(low..3).into())
        };
        let [peak, rest, g] = [1, 0, -3].map(&mut by_lane);
        let want = Values::from_fn(shape, |at| {
            let weight =
                if is_soft { (x[at] - peak[at]).exp() } else { (x[at] == peak[at]).into() };
            g[at] * weight / (1.0 + rest[at])
        });
        let program =
            if is_soft { builtin::log_sum_exp_gradient() } else { builtin::extremum_gradient() };
        let call = Call {
            elementwise: random.random(),
            ..Call::plain(&program, &shape, 1, &[Dtype::F32])
        };
        let operands =
            [x, peak, rest, g].map(|array| Stored::random_layout(array, Dtype::F32, random));
        let mut views = operands.each_ref().map(Stored::view);
        let results = scan::forward(settings(random), &call, &mut views, None).results;
        want.assert_matches(&view_of(&results[0], &[]));
    });
}
