//! Checks the arguments of the selective scan and of linear attention, and sends them to an engine.

use burn::{
    backend::{Dispatch, TensorMetadata},
    tensor::Shape,
};
use burn_scan_core::cpu::matrix_scan::{Input, MatrixScan, Rule, checkpoint_interval};

use super::{check::Check, request::LastState};
use crate::{
    Scan,
    backend::{ScanOps, Tensors},
    call::MatrixScanCall,
    dtype::{state_dtype, stored_as},
    erased::{Erased, ErasedOps},
    kernels::{Kernels, any_in_graph},
    portable,
    tuning::Tuning,
};

/// The sizes of a [`MatrixScan`], which every operand is checked against.
pub(super) struct MatrixSizes {
    pub batch: usize,
    pub length: usize,
    pub groups: usize,
    pub heads: usize,
    pub rows: usize,
    pub lanes: usize,
}

/// Validates a matrix scan and runs it. `named` has each of the rule's inputs in the order of
/// [`Input`], with the name that error messages use for it.
#[track_caller]
pub(super) fn run(
    check: Check,
    rule: Rule,
    MatrixSizes { batch, length, groups, heads, rows, lanes }: MatrixSizes,
    named: impl IntoIterator<Item = (&'static str, Erased)>,
    Scan { axis, reverse, exclusive, mut initial, mut resets }: Scan,
    state: LastState,
) -> Vec<Erased> {
    let mut named = named.into_iter();
    let (_, values) = named.next().expect("the values come first");
    let (shape, dtype) = (values.shape(), values.dtype());
    check.numeric(&values);
    if check.axis(axis, &shape) != 1 {
        check.fail(format_args!(
            "the steps must be on axis 1, after the batch, and not on axis {axis}; \
             `swap_dims` moves them without a copy"
        ));
    }
    if exclusive {
        check.fail("the output includes the current step, so it cannot be `exclusive`");
    }
    if initial.len() > 1 {
        check.fail(format_args!("the initial state takes 1 tensor, got {}", initial.len()));
    }
    let scan = MatrixScan {
        rule,
        batch,
        length,
        groups,
        heads,
        rows,
        lanes,
        dtype: stored_as(dtype),
        reverse,
        has_initial: !initial.is_empty(),
        returns_state: state == LastState::Returned,
        checkpoint_interval: None,
    };
    check.addressable(&values, &shape);
    check.addressable(&values, &scan.shape(Input::Initial));

    let dtypes = [dtype, state_dtype(dtype)];
    let mut operands = Vec::with_capacity(Input::ALL.len());
    operands.push(values);
    let others = named.chain(initial.pop().map(|state| ("the initial state", state)));
    for (input, (name, tensor)) in scan.inputs().skip(1).zip(others) {
        check.shares_dtype_and_device(name, &tensor, &dtypes, &operands[0]);
        let is_low_rank = matches!(input, Input::LowRankA | Input::LowRankB);
        operands.push(if is_low_rank && 1 < groups && groups < heads && tensor.size(2) == groups {
            let by_group = fitted(check, name, tensor, &scan.shape(Input::Key), 2);
            widened(by_group).repeat_each(2, scan.heads_in_group())
        } else {
            fitted(check, name, tensor, &scan.shape(input), broadcasting_axes(input))
        });
    }
    if let Some(mask) = resets.take() {
        check.shares_dtype_and_device("the reset mask", &mask, &[mask.dtype()], &operands[0]);
        resets = Some(fitted(check, "the reset mask", mask, &[batch, length], 2));
    }

    let call = MatrixScanCall { scan, dtype, tuning: Tuning::current() };
    match for_kernels(check, call, &operands) {
        Some(call) => Dispatch::matrix_scan(Tensors::new(operands, resets), call).floats,
        None => portable::matrix_scan(operands, resets, &call),
    }
}

/// Returns the call with the checkpoint interval that its backward pass needs, or `None` if no
/// kernels can run it.
#[track_caller]
fn for_kernels(
    check: Check,
    mut call: MatrixScanCall,
    operands: &[Erased],
) -> Option<MatrixScanCall> {
    let is_in_graph = any_in_graph(operands);
    match Kernels::of(&operands[0], call.tuning)? {
        Kernels::Cpu => {
            call.scan.checkpoint_interval = is_in_graph.then(|| checkpoint_interval(&call.scan));
            Some(call)
        }
        Kernels::Gpu(limits) => {
            check.results_fit(limits, &call.results());
            call.scan.checkpoint_interval = is_in_graph.then(|| limits.checkpoint_interval(&call));
            limits.fit_matrix_scan(&call).then_some(call)
        }
    }
}

/// How many of an input's first axes may have size 1.
fn broadcasting_axes(input: Input) -> usize {
    match input {
        Input::Value | Input::Query | Input::Key | Input::StepSize | Input::Rate => 0,
        Input::LogDecay | Input::Beta | Input::LowRankA | Input::LowRankB => 3,
        Input::Initial => 4,
    }
}

/// The tensor, broadcast to `shape` along its first few axes.
#[track_caller]
fn fitted(
    check: Check,
    name: &str,
    tensor: Erased,
    shape: &[usize],
    broadcasting: usize,
) -> Erased {
    let found = tensor.shape();
    if found[..] == *shape {
        return tensor;
    }
    let fits = |axis: usize| found[axis] == shape[axis] || found[axis] == 1 && axis < broadcasting;
    if found.num_dims() != shape.len() || !(0..shape.len()).all(fits) {
        check.fail(format_args!("{name} has shape {:?}, but needs {shape:?}", &found[..]));
    }
    check.addressable(&tensor, shape);
    widened(tensor).expand(&Shape::from(shape))
}

/// Casts half precision to f32 before a broadcast. Burn sums the gradient of a broadcast tensor in
/// that tensor's dtype, and half precision would lose too many digits.
fn widened(tensor: Erased) -> Erased {
    let dtype = state_dtype(tensor.dtype());
    tensor.cast(dtype)
}
