//! Turns the arguments of any scan into a call, and sends it to an engine.

use burn::{
    backend::{Dispatch, TensorMetadata},
    tensor::Tensor,
};
use burn_scan_core::Program;

use super::check::Check;
use crate::{
    Scan,
    backend::{ScanOps, Tensors, direct::ResultTensors},
    call::ScanCall,
    dtype::state_dtype,
    erased::Erased,
    kernels::{Kernels, any_in_graph, is_remote},
    portable,
    shape::{broadcast, resized},
};

/// A validated scan, ready to run. By default each output has the dtype of the last input, which is
/// called the *values*. An op may change that through `call`.
pub(super) struct Request {
    check: Check,
    pub call: ScanCall,
    pub operands: Vec<Erased>,
    resets: Option<Erased>,
}

impl Request {
    /// `initial` is how many tensors the op's initial state consists of.
    #[track_caller]
    pub fn new(
        check: Check,
        program: Program,
        inputs: Vec<Erased>,
        scan: Scan,
        initial: usize,
    ) -> Self {
        let (values, others) = inputs.split_last().expect("an element has a number");
        check.numeric(values);
        let axis = check.axis(scan.axis, &values.shape());
        let dtypes = [values.dtype(), state_dtype(values.dtype())];
        for other in others {
            check.goes_with("an input", other, &dtypes, values);
        }
        let Some(shape) = broadcast(inputs.iter().map(Erased::shape)) else {
            let shapes: Vec<_> = inputs.iter().map(|input| input.shape().to_vec()).collect();
            check.fail(format_args!("the shapes {shapes:?} do not broadcast"));
        };
        check.addressable(values, &shape);
        check.options(&scan, initial, [&shape, &resized(&shape, axis, 1)], &dtypes, values);

        let call = ScanCall {
            reverse: scan.reverse,
            exclusive: scan.exclusive,
            inputs: inputs.len(),
            ..ScanCall::plain(program, shape, axis, values.dtype())
        };
        let mut operands = inputs;
        operands.extend(scan.initial);
        Self { check, call, operands, resets: scan.resets }
    }

    pub fn returning(mut self, state: LastState) -> Self {
        self.call.state = (state == LastState::Returned).then(|| state_dtype(self.call.outputs[0]));
        self
    }

    /// The kernels that will run the request, or `None` if the portable engine will.
    pub fn kernels(&self) -> Option<Kernels> {
        let Self { call, operands, .. } = self;
        let values = &operands[call.inputs - 1];
        // A server does not have the code of a user's operator.
        if is_remote(&values.kind) && call.program.builtin().is_none() {
            return None;
        }
        Kernels::of(values, call.tuning).filter(|kernels| match kernels {
            Kernels::Cpu => true,
            Kernels::Gpu(limits) => {
                limits.fit_scan(call, operands.len(), values.dtype(), any_in_graph(operands))
            }
        })
    }

    #[track_caller]
    pub fn run(self) -> Vec<Erased> {
        match self.kernels() {
            None => return portable::scan(self.operands, self.resets, &self.call),
            Some(Kernels::Gpu(limits)) => self.check.results_fit(limits, &self.call.results()),
            Some(Kernels::Cpu) => {}
        }
        Dispatch::scan(Tensors::new(self.operands, self.resets), self.call).into_numbers()
    }
}

/// Whether an op returns its last state after its outputs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LastState {
    Dropped,
    Returned,
}

/// Validates and runs a scan whose call needs no changes. `initial` is the number of tensors in the
/// op's initial state.
#[track_caller]
pub(super) fn run_scan<const N: usize>(
    check: Check,
    program: Program,
    inputs: [Erased; N],
    scan: Scan,
    (initial, state): (usize, LastState),
) -> ResultTensors {
    match scan.try_directly(&program, &inputs, initial, state == LastState::Returned) {
        Some(results) => results,
        None => {
            Request::new(check, program, inputs.into(), scan, initial).returning(state).run().into()
        }
    }
}

pub(super) fn erase<const D: usize, const N: usize>(tensors: [Tensor<D>; N]) -> [Erased; N] {
    tensors.map(Tensor::into_dispatch)
}
