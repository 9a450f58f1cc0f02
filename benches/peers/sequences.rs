//! The benchmark's rows for the selective scan and linear attention, with their operands and our
//! calls. `sequences.py` has the peers.
//!
//! Every operand has three axes. As in ONNX, the last axis packs together the vectors of all the
//! heads. The first operand is always the values.

use std::{cell::Cell, fmt};

use burn::{backend::DispatchTensor, tensor::Tensor};
use burn_scan::{
    Scan, Update, linear_attention, linear_attention_with_state, selective_scan,
    selective_scan_with_state,
};
use rand::{RngExt, rngs::Xoshiro256PlusPlus as Random, seq::IndexedRandom};
use serde::Serialize;

use crate::{
    inputs::Values,
    row::{Op, Row},
    suites::log_uniform,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Rule {
    Selective,
    Plain,
    /// Linear attention with one decay for each head, as in Mamba-2 and RetNet.
    HeadDecay,
    /// Linear attention with one decay for each component of the key, as in GLA.
    KeyDecay,
    /// The delta rule, with a decay for each head.
    GatedDelta,
    /// The low-rank update, with one decay for each component of the key, as in RWKV-7.
    LowRank,
}

/// The rule and the sizes of a sequence model. The row's own shape is that of the values.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Mixer {
    pub rule: Rule,
    pub groups: usize,
    pub heads: usize,
    /// The size of a key, or of the selective scan's state.
    pub keys: usize,
}

impl fmt::Display for Mixer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rule, groups, heads, keys } = *self;
        match rule {
            Rule::Selective => write!(f, "Selective, state {keys}"),
            _ => write!(f, "{rule:?}, heads {heads}, groups {groups}, K {keys}"),
        }
    }
}

fn row(rule: Rule, [batch, length, groups, heads, keys, values]: [usize; 6]) -> Row {
    let mixer = Some(Mixer { rule, groups, heads, keys });
    Row { mixer, ..Row::new(Op::Mixer, [batch, length, heads * values]) }
}

pub fn fixed() -> Vec<Row> {
    vec![
        row(Rule::Selective, [4, 1024, 1, 1, 16, 256]),
        row(Rule::Selective, [1, 2048, 1, 1, 16, 1536]),
        row(Rule::HeadDecay, [2, 1024, 4, 4, 64, 64]),
        row(Rule::HeadDecay, [1, 1024, 1, 12, 128, 64]),
        row(Rule::KeyDecay, [2, 1024, 4, 4, 64, 128]),
        row(Rule::GatedDelta, [2, 1024, 4, 4, 64, 64]),
        row(Rule::GatedDelta, [1, 1024, 4, 8, 128, 128]),
        row(Rule::LowRank, [2, 1024, 4, 4, 64, 64]),
    ]
}

/// Draws three rows for each rule. A row's size, counted as its steps times the numbers in its
/// state, is at most about 10^8.
pub fn drawn(random: &mut Random) -> Vec<Row> {
    use Rule::*;
    let draw = |rule| {
        let mut pick = |choices: &[usize]| *choices.choose(random).expect("there are choices");
        let [groups, in_group, keys, values] = match rule {
            Selective => {
                [1, 1, pick(&[4, 8, 16, 16, 32, 64]), pick(&[24, 64, 100, 256, 768, 2048])]
            }
            _ => {
                let sizes = [16, 24, 32, 48, 64, 64, 96, 128, 256];
                [pick(&[1, 2, 4, 6]), pick(&[1, 1, 1, 2, 4]), pick(&sizes), pick(&sizes)]
            }
        };
        let state = groups * in_group * keys * values;
        let steps = log_uniform(3e5, 1e8, random).div_ceil(state).max(16);
        let batch = random.random_range(1..=(steps / 64).clamp(1, 8));
        row(rule, [batch, steps / batch, groups, groups * in_group, keys, values])
    };
    [Selective, Plain, HeadDecay, KeyDecay, GatedDelta, LowRank]
        .repeat(3)
        .into_iter()
        .map(draw)
        .collect()
}

/// Returns rows of a single step, whose states range from tiny to the size of a large model's.
pub fn decoding() -> Vec<Row> {
    let selective = [[1, 4, 4], [1, 16, 64], [32, 4, 8], [1, 16, 1536], [16, 16, 1536]]
        .map(|[batch, keys, channels]| row(Rule::Selective, [batch, 1, 1, 1, keys, channels]));
    let attention = |rule| {
        [[1, 1, 4], [1, 2, 16], [16, 8, 4], [1, 16, 128], [16, 8, 64]]
            .map(|[batch, heads, size]| row(rule, [batch, 1, heads, heads, size, size]))
    };
    [selective, attention(Rule::Plain), attention(Rule::HeadDecay), attention(Rule::GatedDelta)]
        .concat()
}

impl Mixer {
    /// Returns the shape and the distribution of each operand. The selective scan has
    /// `u, delta, a, b, c`. Linear attention has `v, q, k`, and then the operands of its update.
    pub fn operands(
        self,
        shape @ [batch, length, channels]: [usize; 3],
    ) -> Vec<([usize; 3], Values)> {
        use Values::*;
        let Self { rule, groups, heads, keys } = self;
        let by_step = |size, values| ([batch, length, size], values);
        // A vector whose `keys` components are uniform between `-unit` and `unit` has a length of
        // about 1.
        let unit = (3.0 / keys as f32).sqrt();
        let (vector, log_decay) = (Between(-unit, unit), Between(-0.2, 0.0));
        let attention =
            [(shape, Normal), by_step(groups * keys, vector), by_step(groups * keys, vector)];
        let with = |update: &[_]| [&attention, update].concat();
        match rule {
            Rule::Selective => vec![
                (shape, Normal),
                (shape, Between(0.001, 0.1)),
                ([1, channels, keys], Between(-8.0, -0.5)),
                by_step(keys, Normal),
                by_step(keys, Normal),
            ],
            Rule::Plain => with(&[]),
            Rule::HeadDecay => with(&[by_step(heads, log_decay)]),
            Rule::KeyDecay => with(&[by_step(heads * keys, log_decay)]),
            Rule::GatedDelta => {
                with(&[by_step(heads, log_decay), by_step(heads, Between(0.0, 1.0))])
            }
            Rule::LowRank => {
                let factor = by_step(heads * keys, Between(-unit / 2.0, unit / 2.0));
                with(&[by_step(heads * keys, log_decay), factor, factor])
            }
        }
    }

    pub fn ours(self, operands: &[Tensor<3>]) -> Tensor<3> {
        let x = |index: usize| operands[index].clone();
        if self.rule == Rule::Selective {
            return selective_scan(x(0), x(1), x(2).squeeze_dim(0), x(3), x(4), 1);
        }
        let unpacked = self.unpacked(operands);
        let [v, q, k] = [0, 1, 2].map(|index| unpacked[index].clone());
        linear_attention(q, k, v, update(&unpacked), 1).flatten(2, 3)
    }

    /// Returns a call that takes one decoding step from the state that the previous call left. It
    /// uses our op if `is_ours` is set, and otherwise Burn's ordinary ops.
    pub fn decoder(self, operands: &[Tensor<3>], is_ours: bool) -> Box<dyn Fn() -> DispatchTensor> {
        let ([batch, _, width], device) = (operands[0].dims(), operands[0].device());
        if self.rule == Rule::Selective {
            let (x, a) = (operands.to_vec(), operands[2].clone().squeeze_dim::<2>(0));
            return carrying(Tensor::zeros([batch, width, self.keys], &device), move |h| {
                let [u, delta, b, c] = [0, 1, 3, 4].map(|index| x[index].clone());
                if is_ours {
                    return selective_scan_with_state(
                        u,
                        delta,
                        a.clone(),
                        b,
                        c,
                        Scan::along(1).initial(h),
                    );
                }
                let by_channel = |own: Tensor<3>| own.reshape([batch, width, 1]);
                let h = (by_channel(delta.clone()) * x[2].clone()).exp() * h
                    + by_channel(delta * u) * b;
                ((h.clone() * c).sum_dim(2), h)
            });
        }

        // For Burn's ops, the operands are reshaped here, outside the timed call, into rows and
        // columns that broadcast against the state.
        let mut x = self.unpacked(operands);
        if !is_ours {
            let (v, others) = x.split_first_mut().expect("there are values");
            *v = v.clone().reshape([batch as i32, self.heads as i32, 1, -1]);
            others.iter_mut().for_each(|own| {
                *own = own.clone().reshape([batch as i32, self.heads as i32, -1, 1])
            });
        }
        carrying(
            Tensor::zeros([batch, self.heads, self.keys, width / self.heads], &device),
            move |mut s| {
                let [mut v, q, k] = [0, 1, 2].map(|index| x[index].clone());
                if is_ours {
                    return linear_attention_with_state(
                        q,
                        k,
                        v,
                        update(&x),
                        Scan::along(1).initial(s),
                    );
                }
                if let Some(g) = x.get(3) {
                    s = s * g.clone().exp();
                }
                if let Some(beta) = x.get(4) {
                    v = (v - (s.clone() * k.clone()).sum_dim(2)) * beta.clone();
                }
                s = s + k * v;
                ((s.clone() * q).sum_dim(2), s)
            },
        )
    }

    fn unpacked(self, operands: &[Tensor<3>]) -> Vec<Tensor<4>> {
        let unpack = |(index, operand): (usize, &Tensor<3>)| {
            let count = if [1, 2].contains(&index) { self.groups } else { self.heads };
            operand.clone().reshape([0, 0, count as i32, -1])
        };
        operands.iter().enumerate().map(unpack).collect()
    }
}

fn update(operands: &[Tensor<4>]) -> Update {
    let update = Update::default();
    match &operands[3..] {
        [] => update,
        [g] => update.log_decay(g.clone()),
        [g, beta] => update.log_decay(g.clone()).delta_rule(beta.clone()),
        [g, a, b, ..] => update.log_decay(g.clone()).low_rank(a.clone(), b.clone()),
    }
}

/// Returns a call that runs `step` on the state that the previous call left, starting from `first`.
fn carrying<const D: usize>(
    first: Tensor<D>,
    step: impl Fn(Tensor<D>) -> (Tensor<D>, Tensor<D>) + 'static,
) -> Box<dyn Fn() -> DispatchTensor> {
    let carried = Cell::new(Some(first));
    Box::new(move || {
        let (output, state) = step(carried.take().expect("each call leaves one"));
        carried.set(Some(state));
        output.into_dispatch()
    })
}
