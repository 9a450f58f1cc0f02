//! Every scan against the oracle, under every option and condition.

use burn::tensor::{DType, Device, Int, Tensor, TensorData};
use burn_scan::{
    tuning::{GpuTuning, Tuning},
    *,
};
use proptest::{option, prelude::*, sample::select};
use rand::{RngExt, SeedableRng};

use crate::support::{array::*, catalogue::*, conditions::*, oracle::Problem, *};

/// The options of a trial. Each `u8` is a mask with a bit set for every axis on which that operand
/// is broadcast.
#[derive(Clone, Debug)]
struct Options {
    reverse: bool,
    exclusive: bool,
    gates: u8,
    wide_gates: bool,
    initial: Option<u8>,
    resets: Option<u8>,
}

fn options() -> impl Strategy<Value = Options> {
    let mask = || prop_oneof![Just(0), 0..16u8];
    (any::<[bool; 3]>(), mask(), option::of(mask()), option::of(mask())).prop_map(
        |([reverse, exclusive, wide_gates], gates, initial, resets)| Options {
            reverse,
            exclusive,
            gates,
            wide_gates,
            initial,
            resets,
        },
    )
}

struct Trial {
    problem: Problem,
    /// The dtypes of the inputs, and then of the initial state.
    dtypes: Vec<DType>,
    conditions: Conditions,
}

impl Trial {
    fn new(
        op: Op,
        (shape, axis): (Shape, usize),
        options: &Options,
        conditions: Conditions,
    ) -> Self {
        let random = &mut Random::seed_from_u64(conditions.seed);
        let (dtype, size, lanes) = (conditions.dtype, op.start().len(), with_size(shape, axis, 1));
        let wide = if dtype.is_float() && dtype.size() == 2 { DType::F32 } else { dtype };
        let mut dtypes = vec![if options.wide_gates { wide } else { dtype }; op.gates()];
        dtypes.extend(vec![dtype; size].into_iter().chain(vec![wide; size]));
        let mut draw = |operand: usize, shape| {
            let integer = |random: &mut Random| {
                f64::from(random.random_range(if dtype.is_uint() { 0 } else { -100 }..100) | 1)
            };
            Array::sample(shape, dtypes[operand], || {
                if dtype.is_float() { op.sample(operand, random) } else { integer(random) }
            })
        };
        let count = op.identity().len();
        let inputs = (0..count)
            .map(|i| draw(i, squeezed(shape, if i < op.gates() { options.gates } else { 0 })))
            .collect();
        let initial =
            options.initial.iter().flat_map(|&mask| (count..count + size).map(move |i| (i, mask)));
        let initial = initial.map(|(i, mask)| draw(i, squeezed(lanes, mask))).collect();
        let rate = if conditions.seed.is_multiple_of(2) { 0.2 } else { 0.004 };
        let resets = options.resets.map(|mask| {
            Array::sample(squeezed(shape, mask), DType::F32, || random.random_bool(rate).into())
        });
        let states = if op.gates() > 0 { size } else { 0 };
        let shapes = vec![shape; size].into_iter().chain(vec![lanes; states]);
        let cotangents = shapes
            .map(|shape| {
                Array::uniform(shape, if dtype.is_float() { dtype } else { DType::F32 }, random)
            })
            .collect();
        let Options { reverse, exclusive, .. } = *options;
        Self {
            problem: Problem {
                op,
                shape,
                axis,
                reverse,
                exclusive,
                inputs,
                initial,
                resets,
                cotangents,
            },
            dtypes,
            conditions,
        }
    }

    fn operands<K: burn::tensor::kind::Basic>(&self, device: &Device) -> Vec<Tensor<4, K>> {
        let arrays = self.problem.inputs.iter().chain(&self.problem.initial).enumerate();
        arrays
            .map(|(i, array)| array.tensor(self.dtypes[i], self.conditions.layout(i), device))
            .collect()
    }

    fn scan(&self, device: &Device) -> Scan {
        let scan = directed(self.problem.axis, self.problem.reverse, self.problem.exclusive);
        let mask = |mask: &Array| {
            mask.tensor::<Int>(DType::I32, Layout::RowMajor, device).not_equal_elem(0)
        };
        self.problem.resets.iter().map(mask).fold(scan, Scan::resets)
    }

    /// Runs the op, and returns its results and the gradient of each operand.
    fn run(&self) -> (Vec<Tensor<4>>, Vec<Tensor<4>>) {
        let (device, problem) = (self.conditions.device(), &self.problem);
        let leaves: Vec<Tensor<4>> =
            self.operands(&device).into_iter().map(Tensor::require_grad).collect();
        // Under gradient checkpointing, Burn recomputes these negations during the backward pass.
        // That tests the op on inputs that were not stored.
        let recomputed = |leaf: &Tensor<4>| {
            if self.conditions.checkpointing { leaf.clone().neg().neg() } else { leaf.clone() }
        };
        let operands: Vec<Tensor<4>> = leaves.iter().map(recomputed).collect();
        let (inputs, initial) = operands.split_at(problem.inputs.len());
        let results = self
            .conditions
            .tuning
            .apply(|| problem.op.call(inputs, starting_from(self.scan(&device), initial)));
        let weigh = |(result, cotangent): (&Tensor<4>, &Array)| {
            (result.clone() * cotangent.tensor(result.dtype(), Layout::RowMajor, &device))
                .cast(DType::F64)
                .sum()
        };
        let grads = results
            .iter()
            .zip(&problem.cotangents)
            .map(weigh)
            .reduce(|p, q| p + q)
            .unwrap()
            .backward();
        (
            results,
            leaves
                .iter()
                .map(|leaf| leaf.grad(&grads).expect("every operand gets a gradient"))
                .collect(),
        )
    }

    fn check(&self) {
        let (want, (results, gradients)) = (self.problem.solve(), self.run());
        assert_eq!(results[0].dtype(), self.conditions.dtype);
        for (i, (want, got)) in want.results.iter().zip(results).enumerate() {
            want.check(&format!("result {i}"), got);
        }
        for (i, (want, got)) in want.gradients.iter().zip(gradients).enumerate() {
            assert_eq!(got.dtype(), self.dtypes[i]);
            want.check(&format!("gradient {i}"), got);
        }
    }

    /// Returns the expected outputs of a scan over wrapping integers. For a maximum or a minimum,
    /// the second list gives the position that each output came from, or -1 if it came from no
    /// element.
    fn integer_solution(&self) -> (Vec<i128>, Vec<f64>) {
        let (problem, dtype) = (&self.problem, self.conditions.dtype);
        let span = 1i128 << (8 * dtype.size());
        let lowest = if dtype.is_uint() { 0 } else { -span / 2 };
        let start = (problem.op.start()[0] as i128).clamp(lowest, lowest + span - 1);
        let mut found = std::collections::BTreeMap::new();
        for lane in problem.lanes() {
            let mut state =
                (problem.initial.first().map_or(start, |initial| initial[lane] as i128), -1.0);
            for index in problem.path(lane) {
                let before = if problem.resets_at(index) { (start, -1.0) } else { state };
                let x = problem.inputs[0][index] as i128;
                let next = match problem.op {
                    Op::Sum => before.0 + x,
                    Op::Product => before.0 * x,
                    Op::Max => before.0.max(x),
                    _ => before.0.min(x),
                };
                state = (
                    (next - lowest).rem_euclid(span) + lowest,
                    if next == x { index[problem.axis] as f64 } else { before.1 },
                );
                found.insert(index, if problem.exclusive { before } else { state });
            }
        }
        found.into_values().unzip()
    }
}

fn integers(tensor: Tensor<4, Int>) -> Vec<i128> {
    match tensor.into_data() {
        data if data.dtype() == DType::U64 => data.iter::<u64>().map(i128::from).collect(),
        data => data.iter::<i64>().map(i128::from).collect(),
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn values_and_gradients_match_the_oracle(
        op in select(&Op::ALL[..]), shape in shapes_with_axis(12_000), options in options(), conditions in conditions(FLOATS),
    ) {
        Trial::new(op, shape, &options, conditions).check();
    }

    #[test]
    fn integers_wrap(
        op in select(&Op::ALL[..4]), shape in shapes_with_axis(6000), options in options(), conditions in conditions(INTEGERS),
    ) {
        let (trial, device) = (Trial::new(op, shape, &options, conditions), conditions.device());
        let mut operands = trial.operands::<Int>(&device).into_iter();
        let x = operands.next().unwrap();
        let scan = operands.fold(trial.scan(&device), Scan::initial);
        let (want, positions) = trial.integer_solution();
        let (got, indexed) = conditions.tuning.apply(|| match op {
            Op::Sum => (cumsum(x, scan), None),
            Op::Product => (cumprod(x, scan), None),
            Op::Max => (cummax(x.clone(), scan.clone()), Some(cummax_with_indices(x, scan))),
            _ => (cummin(x.clone(), scan.clone()), Some(cummin_with_indices(x, scan))),
        });
        assert_eq!((got.dtype(), integers(got)), (conditions.dtype, want.clone()));
        if let Some((best, at)) = indexed {
            assert_eq!((integers(best), values(at)), (want, positions));
        }
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn indices_point_at_the_latest_best(shape in shapes_with_axis(6000), options in options(), conditions in conditions(FLOATS)) {
        let (trial, device) = (Trial::new(Op::Max, shape, &options, conditions), conditions.device());
        let mut operands = trial.operands(&device).into_iter();
        let x: Tensor<4> = operands.next().unwrap().require_grad();
        let (best, at) = conditions.tuning.apply(|| cummax_with_indices(x.clone(), operands.fold(trial.scan(&device), Scan::initial)));
        assert_eq!(values(at), trial.integer_solution().1);
        let want = trial.problem.solve();
        let cotangent = trial.problem.cotangents[0].tensor(conditions.dtype, Layout::RowMajor, &device);
        want.gradients[0].check("dx", x.grad(&(best.clone() * cotangent).sum().backward()).unwrap());
        want.results[0].check("the values", best);
    }

    #[test]
    fn an_operand_that_nothing_else_holds_may_be_overwritten(
        shape in shapes_with_axis(12_000), options in options(), conditions in conditions(FLOATS),
    ) {
        let (trial, device) = (Trial::new(Op::Recurrence, shape, &options, conditions), conditions.device().without_autodiff());
        let mut operands = trial.operands(&device).into_iter();
        let (a, b): (Tensor<4>, _) = operands.next().zip(operands.next()).unwrap();
        let (kept, before) = (a.clone(), values(a.clone()));
        let h = conditions.tuning.apply(|| linear_recurrence(a, b, operands.fold(trial.scan(&device), Scan::initial)));
        trial.problem.solve().results[0].check("h", h);
        assert_eq!(values(kept), before);
    }
}

/// Draws shapes that are large enough to use several threads. Between them they reach every plan
/// that the engine picks by itself.
fn large_shapes() -> impl Strategy<Value = (Shape, usize)> {
    let shapes = [
        [1, 140_003, 1, 1],
        [3, 45_001, 1, 1],
        [1, 45_001, 1, 3],
        [1, 3500, 1, 40],
        [70, 2000, 1, 1],
        [3, 50, 1, 1000],
        [9000, 5, 1, 3],
        [2, 300, 15, 16],
        [40, 2048, 1, 1],
        [1, 70, 1, 1024],
    ];
    select(shapes.to_vec()).prop_map(|shape| (shape, 1))
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn large_scans_are_right_and_the_same_on_any_number_of_threads(
        op in select(&Op::ALL[..]), shape in large_shapes(), options in options(), conditions in conditions(&[DType::F32, DType::F64]),
    ) {
        let gpu = GpuTuning { shuffles: conditions.tuning.gpu.shuffles, ..GpuTuning::default() };
        let tuning = Tuning { simd: conditions.tuning.simd, gpu, ..Tuning::default() };
        let trial = Trial::new(op, shape, &options, Conditions { tuning, ..conditions });
        trial.check();
        assert_same_bits_on_any_threads(|| {
            let (results, gradients) = trial.run();
            results.into_iter().chain(gradients).flat_map(values).collect()
        });
    }
}

/// Checks a scan whose gates are broadcast along the axes in the mask `gates`.
pub fn check_shared_gates(op: Op, shape: (Shape, usize), gates: u8, conditions: Conditions) {
    let (initial, resets) = (Some(0), Some(0));
    let options = Options {
        reverse: gates % 2 == 1,
        exclusive: false,
        gates,
        wide_gates: true,
        initial,
        resets,
    };
    Trial::new(op, shape, &options, conditions).check();
}

/// The GPU sums a shared gate's gradient over groups of lanes. The shared axes' sizes here are not
/// powers of two, so some groups are only partly filled.
#[test]
fn a_gate_that_lanes_share_gets_the_sum_of_their_gradients() {
    for (shape, axis, gates) in [
        ([3, 21, 5, 37], 1, 0b1000),
        ([11, 21, 5, 3], 1, 0b0001),
        ([3, 21, 70, 3], 1, 0b1101),
        ([2, 1, 19, 150], 3, 0b0100),
    ] {
        check_shared_gates(Op::Recurrence, (shape, axis), gates, Conditions::plain(DType::F32));
    }
}

#[test]
fn unsigned_values_above_the_sign_bit_compare_as_large() {
    let x = Tensor::<1, Int>::from_data(
        TensorData::from([1, u64::MAX, 2]),
        (&main_device(), DType::U64),
    );
    assert_eq!(cummax(x, 0).try_into_vec_as::<u64>().unwrap(), [1, u64::MAX, u64::MAX]);
}

#[test]
fn an_expanded_view_is_read_and_never_overwritten() {
    for (device, tuning) in every_route() {
        let x = Tensor::<2>::from_floats([[1.0], [2.0]], &device).expand([2, 3]);
        assert_eq!(values(tuning.apply(|| cumsum(x, 1))), [1.0, 2.0, 3.0, 2.0, 4.0, 6.0]);
    }
}

#[test]
fn tracked_and_plain_operands_mix() {
    let a = f64s::<1>([0.5, 0.5], &main_device());
    let b = f64s::<1>([1.0, 1.0], &main_device().autodiff()).require_grad();
    let h = linear_recurrence(a, b.clone(), 0);
    assert_eq!(gradients(h.clone(), h.ones_like(), [&b]), [[1.5, 1.0]]);
}
