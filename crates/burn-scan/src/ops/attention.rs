//! Linear attention, with decay, the delta rule and a low-rank term.

use burn::{backend::TensorMetadata, tensor::Tensor};
use burn_scan_core::cpu::matrix_scan::{Decay, Rule};

use super::{
    check::Check,
    matrix_scan::{MatrixSizes, run},
    request::LastState,
};
use crate::{Scan, erased::Erased, tuple::rebuild};

/// How a step of [`linear_attention`] changes the state. By default it only adds `k · vᵀ`.
///
/// Its tensors broadcast over the batch, the length and the heads. A constant decay for each head,
/// as in RetNet, can have the shape `[1, 1, heads, 1]`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Update {
    log_decay: Option<Tensor<4>>,
    beta: Option<Tensor<4>>,
    low_rank: Option<[Tensor<4>; 2]>,
}

impl Update {
    /// Multiplies the state by `exp(g)` before each step. `g` is `[batch, length, heads, 1]`, or
    /// `[batch, length, heads, K]` to give each row its own decay. A `g` of -inf clears the state.
    pub fn log_decay(self, g: Tensor<4>) -> Self {
        Self { log_decay: Some(g), ..self }
    }

    /// Writes `beta · (v - S'ᵀ·k)` in place of `v`, where `S'` is the decayed state. `beta` is
    /// `[batch, length, heads, 1]`. The state stays bounded if `beta · |k|²` is from 0 to 2.
    pub fn delta_rule(self, beta: Tensor<4>) -> Self {
        Self { beta: Some(beta), ..self }
    }

    /// Also adds `b · (Sᵀ·a)ᵀ`, as RWKV-7 does, where `S` is the state before it decays. `a` and
    /// `b` are `[batch, length, heads, K]`, or have the shape of `k`.
    pub fn low_rank(self, a: Tensor<4>, b: Tensor<4>) -> Self {
        Self { low_rank: Some([a, b]), ..self }
    }
}

/// The recurrence of Mamba-2, RetNet, GLA, gated DeltaNet and RWKV-7. Each head has a state `S` of
/// `K` rows and `V` columns, which starts at 0:
///
/// ```text
/// S' = diag(exp g[t]) · S[t-1]        S[t] = S' + k[t] · wᵀ        o[t] = S[t]ᵀ · q[t]
/// ```
///
/// The written vector `w` is `v[t]`, unless the [`Update`] has the delta rule.
///
/// | Argument | Shape |
/// |---|---|
/// | `q`, `k` | `[batch, length, groups, K]` |
/// | `v` and the result | `[batch, length, heads, V]`, where neighbouring heads share a group |
/// | [`Scan::initial`] | `[batch, heads, K, V]` |
/// | [`Scan::resets`] | `[batch, length]` |
///
/// The axis must be 1, and the scan cannot be [`exclusive`](Scan::exclusive). The caller scales `q`.
/// When `v` is half precision, any other tensor may be f32. The kernels never store `S` for each
/// step, forwards or backwards.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// use burn_scan::{Update, linear_attention};
///
/// // The same key twice. The plain rule adds up its values, and the delta rule replaces them.
/// let device = Device::flex();
/// let k = Tensor::<4>::from_floats([[[[0.0, 1.0]], [[0.0, 1.0]]]], &device);
/// let v = Tensor::<4>::from_floats([[[[5.0]], [[3.0]]]], &device);
/// let recall = |update| linear_attention(k.clone(), k.clone(), v.clone(), update, 1);
///
/// let added = recall(Update::default());
/// assert_eq!(added.try_into_vec_as::<f32>().unwrap(), [5.0, 8.0]);
/// let replaced = recall(Update::default().delta_rule(v.ones_like()));
/// assert_eq!(replaced.try_into_vec_as::<f32>().unwrap(), [5.0, 3.0]);
/// ```
#[track_caller]
pub fn linear_attention(
    q: Tensor<4>,
    k: Tensor<4>,
    v: Tensor<4>,
    update: Update,
    along: impl Into<Scan>,
) -> Tensor<4> {
    rebuild(attend(Check("linear_attention"), [q, k, v], update, along.into(), LastState::Dropped))
}

/// Returns the result of [`linear_attention`] and its last state. Pass that state to
/// [`Scan::initial`] to continue the sequence in another call.
///
/// The state is f32 when `v` is half precision. Outside the autodiff graph, an initial state that
/// nothing else holds is updated in place, so decoding token by token allocates no new one.
#[track_caller]
pub fn linear_attention_with_state(
    q: Tensor<4>,
    k: Tensor<4>,
    v: Tensor<4>,
    update: Update,
    along: impl Into<Scan>,
) -> (Tensor<4>, Tensor<4>) {
    let check = Check("linear_attention_with_state");
    rebuild(attend(check, [q, k, v], update, along.into(), LastState::Returned))
}

#[track_caller]
fn attend(
    check: Check,
    tensors: [Tensor<4>; 3],
    Update { log_decay, beta, low_rank }: Update,
    scan: Scan,
    state: LastState,
) -> Vec<Erased> {
    let [q, k, v] = tensors.map(Tensor::into_dispatch);
    let ([batch, length, heads, lanes], [_, _, groups, rows]) =
        (v.shape().dims(), q.shape().dims());
    if !heads.is_multiple_of(groups) {
        check.fail(format_args!(
            "`v` has {heads} heads, which is no multiple of the {groups} groups of `q`; \
             if several queries share each value, repeat `k` and `v` for each of them"
        ));
    }
    let sizes = MatrixSizes { batch, length, groups, heads, rows, lanes };
    let decay = match log_decay.as_ref().map(|g| g.dims()[3]) {
        None => Decay::None,
        Some(1) => Decay::ByHead,
        Some(_) => Decay::ByRow,
    };
    let rule = Rule { decay, delta_rule: beta.is_some(), low_rank: low_rank.is_some() };

    let mut operands = Vec::with_capacity(7);
    operands.extend([("`v`", v), ("`q`", q), ("`k`", k)]);
    operands.extend(log_decay.map(|g| ("the log decay", g.into_dispatch())));
    operands.extend(beta.map(|beta| ("`beta`", beta.into_dispatch())));
    if let Some([a, b]) = low_rank {
        operands.extend([
            ("the low-rank `a`", a.into_dispatch()),
            ("the low-rank `b`", b.into_dispatch()),
        ]);
    }
    run(check, rule, sizes, operands, scan, state)
}
