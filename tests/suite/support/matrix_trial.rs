//! One call of the selective scan or of linear attention, and the plain loop that it must match.

use burn::tensor::{Bool, DType, Tensor, TensorData};
use burn_scan::*;
use rand::{RngExt, SeedableRng};

use super::{array::*, catalogue::directed, conditions::Conditions, graph::*, values};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decay {
    None,
    ByHead,
    ByKey,
    Selective,
}

/// How the state is updated. The selective scan has one head, and uses neither the delta rule nor
/// the low-rank term.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub decay: Decay,
    pub delta_rule: bool,
    pub low_rank: bool,
}

impl Rule {
    pub fn plain(decay: Decay) -> Self {
        Self { decay, delta_rule: false, low_rank: false }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub batch: usize,
    pub length: usize,
    pub groups: usize,
    pub heads: usize,
    pub keys: usize,
    pub values: usize,
}

/// The name of an operand. In the selective scan, `Q`, `K` and `V` stand for `c`, `b` and `u`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Name {
    Q,
    K,
    V,
    LogDecay,
    Beta,
    LowRankA,
    LowRankB,
    Delta,
    /// The selective scan's `a`.
    Rates,
    Initial,
}

/// One call of either op, with its operands and cotangents.
///
/// Every array has four axes, so that one loop can check both ops. The selective scan's arrays have
/// size 1 on the axis where attention has its heads. Its rates and its state end in
/// `[state, channels]`, to match the `[keys, values]` of attention's state.
#[derive(Clone)]
pub struct Trial {
    pub rule: Rule,
    pub sizes: Sizes,
    pub reverse: bool,
    pub operands: Vec<(Name, Array)>,
    /// The reset mask, of shape `[batch, length, 1, 1]`.
    pub resets: Option<Array>,
    /// The cotangents of the output and of the last state. One of the two may be absent.
    pub cotangents: [Option<Array>; 2],
    pub conditions: Conditions,
}

impl Trial {
    /// Draws random operands that keep the state bounded. The trial has an initial state and no
    /// resets.
    pub fn new(rule: Rule, sizes: Sizes, conditions: Conditions) -> Self {
        let Sizes { batch, length, groups, heads, keys, values } = sizes;
        let random = &mut Random::seed_from_u64(conditions.seed);
        let mut draw = |shape, low: f64, high: f64| {
            Array::sample(shape, conditions.dtype, || random.random_range(low..high))
        };
        let (by_head, state) = (|size| [batch, length, heads, size], [batch, heads, keys, values]);
        let unit = (keys.max(1) as f64).sqrt().recip();
        let mut operands = vec![
            (Name::Q, draw([batch, length, groups, keys], -1.0, 1.0)),
            (Name::K, draw([batch, length, groups, keys], -unit, unit)),
            (Name::V, draw(by_head(values), -1.0, 1.0)),
            (Name::Initial, draw(state, -1.0, 1.0)),
        ];
        match rule.decay {
            Decay::None => {}
            Decay::ByHead => operands.push((Name::LogDecay, draw(by_head(1), -0.3, 0.0))),
            Decay::ByKey => operands.push((Name::LogDecay, draw(by_head(keys), -0.3, 0.0))),
            Decay::Selective => operands.extend([
                (Name::Delta, draw(by_head(values), 0.0, 0.5)),
                (Name::Rates, draw([1, 1, keys, values], -2.0, 0.0)),
            ]),
        }
        if rule.delta_rule {
            operands.push((Name::Beta, draw(by_head(1), 0.0, 2.0)));
        }
        if rule.low_rank {
            let names = [Name::LowRankA, Name::LowRankB];
            operands.extend(names.map(|name| (name, draw(by_head(keys), -unit / 2.0, unit / 2.0))));
        }
        let cotangents = [by_head(values), state].map(|shape| Some(draw(shape, -1.0, 1.0)));
        Self { rule, sizes, reverse: false, operands, resets: None, cotangents, conditions }
    }

    pub fn position(&self, name: Name) -> Option<usize> {
        self.operands.iter().position(|&(own, _)| own == name)
    }

    /// Replaces each number of the named operand with `change(index, old_value)`.
    pub fn with(mut self, name: Name, change: impl Fn(Shape, f64) -> f64) -> Self {
        let position = self.position(name).expect("the rule has that operand");
        let array = &mut self.operands[position].1;
        let mut changed = indices(array.shape).map(|index| change(index, array[index]));
        let changed =
            Array::sample(array.shape, self.conditions.dtype, move || changed.next().unwrap());
        *array = changed;
        self
    }

    /// Evaluates the formula in f64. Returns the expected output, the last state, and then the
    /// gradient of each operand.
    pub fn solve(&self) -> Vec<Expected> {
        let Sizes { batch, length, heads, keys, values, .. } = self.sizes;
        let graph = Graph::default();
        let leaves: Vec<Leaves> = self.operands.iter().map(|(_, own)| graph.leaves(own)).collect();
        let mut results =
            [[batch, length, heads, values], [batch, heads, keys, values]].map(Expected::zeros);
        let mut loss = graph.constant(0.0);
        let mut keep = |result: usize, index: Shape, number, magnitude: f64| {
            let number: Number = number;
            results[result].add(index, number.value, magnitude);
            let weight = self.cotangents[result].as_ref().map_or(0.0, |own| own[index]);
            loss = loss + number * graph.constant(weight);
        };

        for [b, _, h, column] in indices([batch, 1, heads, values]) {
            let number = |name: Name, [b, t, h, last]: Shape| {
                let own = &leaves[self.position(name)?];
                Some(own.at([b, t, h * own.shape()[2] / heads, last]))
            };
            let of_state = |name, n| Some(leaves[self.position(name)?].at([b, h, n, column]));
            let zero = graph.constant(0.0);
            let mut state: Vec<_> =
                (0..keys).map(|n| of_state(Name::Initial, n).unwrap_or(zero)).collect();
            for turn in 0..length {
                let t = if self.reverse { length - 1 - turn } else { turn };
                if self.resets.as_ref().is_some_and(|mask| mask[[b, t, 0, 0]] != 0.0) {
                    state.fill(zero);
                }
                let input = |name, last| number(name, [b, t, h, last]);
                let read = |name, state: &Vec<_>| -> Vec<Number> {
                    (0..keys).map(|n| input(name, n).unwrap() * state[n]).collect()
                };
                let delta = input(Name::Delta, column);
                let decay = |n| match delta.zip(of_state(Name::Rates, n)) {
                    Some((delta, rate)) => (delta * rate).exp(),
                    None => input(Name::LogDecay, n).unwrap_or(zero).exp(),
                };
                let decayed: Vec<_> = (0..keys).map(|n| decay(n) * state[n]).collect();
                let mut w = input(Name::V, column).unwrap();
                if let Some(delta) = delta {
                    w = delta * w;
                }
                if let Some(beta) = input(Name::Beta, 0) {
                    w = beta * (w - graph.sum(read(Name::K, &decayed)));
                }
                let z = self.rule.low_rank.then(|| graph.sum(read(Name::LowRankA, &state)));
                for n in 0..keys {
                    state[n] = decayed[n] + input(Name::K, n).unwrap() * w;
                    if let Some((b, z)) = input(Name::LowRankB, n).zip(z) {
                        state[n] = state[n] + b * z;
                    }
                }
                let terms = read(Name::Q, &state);
                let magnitude = terms.iter().map(|term| term.value.abs()).sum();
                keep(0, [b, t, h, column], graph.sum(terms), magnitude);
            }
            (0..keys).for_each(|n| keep(1, [b, h, n, column], state[n], state[n].value.abs()));
        }
        results.into_iter().chain(graph.gradients(loss, &leaves)).collect()
    }

    pub fn leaves(&self) -> Vec<Tensor<4>> {
        let (device, dtype) = (self.conditions.device(), self.conditions.dtype);
        let leaf = |(i, (name, array)): (usize, &(Name, Array))| {
            // A half-precision model usually keeps its decays and its state in f32, so half of the
            // trials do the same.
            let is_wide = self.conditions.seed.is_multiple_of(2)
                && dtype.size() == 2
                && matches!(name, Name::LogDecay | Name::Delta | Name::Rates | Name::Initial);
            let dtype = if is_wide { DType::F32 } else { dtype };
            array
                .tensor::<burn::tensor::Float>(dtype, self.conditions.layout(i), &device)
                .require_grad()
        };
        self.operands.iter().enumerate().map(leaf).collect()
    }

    /// Calls the op with one tensor for each operand. Returns the output and the last state.
    pub fn call(&self, tensors: &[Tensor<4>]) -> (Tensor<4>, Tensor<4>) {
        let given = |name| Some(tensors[self.position(name)?].clone());
        let [q, k, v] = [Name::Q, Name::K, Name::V].map(|name| given(name).unwrap());
        let mut along = directed(1, self.reverse, false);
        if let Some(mask) = &self.resets {
            let flags = mask.values.iter().map(|&flag| flag != 0.0).collect();
            let mask = TensorData::new(flags, [mask.shape[0], mask.shape[1]]);
            along = along.resets(Tensor::<2, Bool>::from_data(mask, &v.device()));
        }
        self.conditions.tuning.apply(|| match given(Name::Delta).zip(given(Name::Rates)) {
            Some((delta, a)) => {
                let by_channel = |own: Tensor<4>| squeeze::<4, 3>(own, 1).swap_dims(1, 2);
                let along =
                    given(Name::Initial).map(by_channel).into_iter().fold(along, Scan::initial);
                let [u, delta, b, c] = [v, delta, k, q].map(|own| squeeze(own, 2));
                let (y, h) =
                    selective_scan_with_state(u, delta, squeeze(by_channel(a), 0), b, c, along);
                (unsqueeze(y, 2), unsqueeze(h.swap_dims(1, 2), 1))
            }
            None => {
                let mut update = Update::default();
                update = given(Name::LogDecay).into_iter().fold(update, Update::log_decay);
                update = given(Name::Beta).into_iter().fold(update, Update::delta_rule);
                if let Some((a, b)) = given(Name::LowRankA).zip(given(Name::LowRankB)) {
                    update = update.low_rank(a, b);
                }
                let along = given(Name::Initial).into_iter().fold(along, Scan::initial);
                linear_attention_with_state(q, k, v, update, along)
            }
        })
    }

    /// Runs the op, and returns its results and gradients in the order of [`solve`](Self::solve).
    pub fn run(&self) -> Vec<Tensor<4>> {
        self.run_as(|leaves| self.call(leaves))
    }

    /// Does what [`run`](Self::run) does, but gets the output and the last state from `call`.
    pub fn run_as(&self, call: impl Fn(&[Tensor<4>]) -> (Tensor<4>, Tensor<4>)) -> Vec<Tensor<4>> {
        let leaves = self.leaves();
        let results = <[_; 2]>::from(call(&leaves));
        let weigh = |(result, cotangent): (&Tensor<4>, &Option<Array>)| {
            let cotangent =
                cotangent.as_ref()?.tensor(result.dtype(), Layout::RowMajor, &result.device());
            Some((result.clone() * cotangent).cast(DType::F32).sum())
        };
        let loss = results.iter().zip(&self.cotangents).filter_map(weigh).reduce(|p, q| p + q);
        let grads = loss.expect("a result is used").backward();
        let gradient = |leaf: &Tensor<4>| leaf.grad(&grads).expect("every operand gets a gradient");
        results.into_iter().chain(leaves.iter().map(gradient)).collect()
    }

    #[track_caller]
    pub fn check(&self) -> Vec<Vec<f64>> {
        self.check_results(self.run())
    }

    /// Checks `results` against the loop, and returns their values.
    ///
    /// The tolerance covers one rounding to each tensor's dtype, plus several roundings in the
    /// state's precision, relative to the largest magnitude in that tensor. Every step rounds the
    /// state again, and those errors add up like a random walk, so the tolerance grows with the
    /// square root of the length.
    #[track_caller]
    pub fn check_results(&self, results: Vec<Tensor<4>>) -> Vec<Vec<f64>> {
        let is_f64 = self.conditions.dtype == DType::F64;
        let epsilon = if is_f64 { f64::EPSILON } else { f32::EPSILON.into() };
        let noise = epsilon * (8.0 + 2.0 * (self.sizes.length as f64).sqrt());
        let gradients = self.operands.iter().map(|(name, _)| format!("the gradient of {name:?}"));
        let names = ["the output".into(), "the last state".into()].into_iter().chain(gradients);
        for ((name, mut want), got) in names.zip(self.solve()).zip(&results) {
            let magnitudes = &mut want.magnitudes.values;
            let largest =
                magnitudes.iter().copied().filter(|own| own.is_finite()).fold(0.0, f64::max);
            magnitudes.fill(largest);
            want.check_with(&format!("{name} under {:?}", self.rule), got.clone(), noise);
        }
        results.into_iter().map(values).collect()
    }
}

fn squeeze<const D: usize, const E: usize>(tensor: Tensor<D>, axis: usize) -> Tensor<E> {
    let dims = tensor.dims();
    reshape(tensor, std::array::from_fn(|at| dims[at + usize::from(at >= axis)]))
}

fn unsqueeze(tensor: Tensor<3>, axis: usize) -> Tensor<4> {
    let dims = tensor.dims();
    let size = |at| if at == axis { 1 } else { dims[at - usize::from(at > axis)] };
    reshape(tensor, std::array::from_fn(size))
}

/// Reshapes a tensor that may be empty. Burn's `reshape` cannot, because it takes a size of 0 to
/// mean "keep this axis's size".
fn reshape<const D: usize, const E: usize>(tensor: Tensor<D>, dims: [usize; E]) -> Tensor<E> {
    if dims.contains(&0) {
        Tensor::zeros(dims, (&tensor.device(), tensor.dtype())) + tensor.sum().unsqueeze()
    } else {
        tensor.reshape(dims)
    }
}
