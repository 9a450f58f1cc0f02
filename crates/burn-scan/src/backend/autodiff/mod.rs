//! Connects the backward kernels to Burn's graph.
//!
//! Burn's autodiff backend wraps another backend. Each op here runs its forward pass on that inner
//! backend, and records a [`BackwardRule`] that Burn calls during the backward pass. `node` does
//! the recording. The rules for scans and windowed sums are in this file, and the rule for the
//! selective scan and linear attention is in `matrix_scan`.

mod matrix_scan;
mod node;

use burn::{
    backend::{Autodiff, TensorMetadata, autodiff::checkpoint::strategy::CheckpointStrategy},
    tensor::{DType, FloatDType},
};
pub(super) use node::{BackwardRule, record};

use super::{ScanGradients, ScanOps, Tensors, converted};
use crate::{
    call::{GradientRule, MatrixScanCall, Operand, ScanCall, WindowCall},
    dtype::state_dtype,
};

/// The gradient of `Max`, `Min` or `LogSumExp` can be found in any order if every peak is below
/// +inf. Along an axis shorter than this, checking the peaks costs more than that freedom saves.
const SHORTEST_ELEMENTWISE_AXIS: usize = 64;

impl<B: ScanGradients, C: CheckpointStrategy> ScanOps for Autodiff<B, C> {
    fn scan(operands: Tensors<Self>, call: ScanCall) -> Tensors<Self> {
        let is_tracked = operands.floats.iter().any(|operand| operand.is_tracked());
        record(operands, call.gradient.needs_inputs(), |operands| {
            let resets = operands.mask.clone();
            let mut forward = call.clone();
            let keeps_state = matches!(call.gradient, GradientRule::Scanned(_));
            if keeps_state {
                forward.state = Some(state_dtype(call.outputs[0]));
            }
            let (mut results, checkpoints) = match is_tracked {
                true => B::scan_with_checkpoints(operands, forward),
                false => (B::scan(operands, forward), Default::default()),
            };
            let state = if keeps_state { results.floats.split_off(1) } else { Vec::new() };
            (results, ScanRule { call, resets, state, checkpoints })
        })
    }

    fn windowed_sum(operands: Tensors<Self>, call: WindowCall) -> Tensors<Self> {
        record(operands, true, |operands| (B::windowed_sum(operands, call.clone()), call))
    }

    fn matrix_scan(operands: Tensors<Self>, call: MatrixScanCall) -> Tensors<Self> {
        matrix_scan::forward(operands, call)
    }
}

#[derive(Clone, Debug)]
struct ScanRule<B: ScanGradients> {
    call: ScanCall,
    resets: Option<B::BoolTensorPrimitive>,
    /// The last state, for [`GradientRule::Scanned`].
    state: Vec<B::FloatTensorPrimitive>,
    checkpoints: B::Checkpoints,
}

impl<B: ScanGradients> BackwardRule<B> for ScanRule<B> {
    fn gradients(
        self,
        mut operands: Vec<Operand<B::FloatTensorPrimitive>>,
        cotangents: Vec<Option<B::FloatTensorPrimitive>>,
    ) -> Vec<Option<B::FloatTensorPrimitive>> {
        match self.call.gradient {
            GradientRule::Broadcast { divisor } if B::EXPANDS_WITHOUT_COPYING => {
                let spread = |cotangent| broadcast::<B>(cotangent, divisor, &operands[0]);
                cotangents.into_iter().map(|cotangent| cotangent.map(spread)).collect()
            }
            GradientRule::Scanned(ref program) => {
                // Only a NaN or an infinite peak makes the order of the elements matter.
                let elementwise = self.call.length() >= SHORTEST_ELEMENTWISE_AXIS
                    && B::is_known_below_infinity(&self.state[0]);
                let (input, cotangents) =
                    (operands[0].tensor.take(), cotangents.into_iter().flatten());
                let elements: Vec<_> =
                    input.into_iter().chain(self.state).chain(cotangents).collect();
                let call = ScanCall {
                    program: program.clone(),
                    inputs: elements.len(),
                    reduces: false,
                    elementwise,
                    gradient: GradientRule::Derived,
                    ..self.call
                };
                B::scan(Tensors::of_floats(elements), call).floats.into_iter().map(Some).collect()
            }
            // The gradient of a plain cumulative sum is that sum in the other direction.
            GradientRule::Additive
                if operands.len() == 1 && self.resets.is_none() && self.call.state.is_none() =>
            {
                let call = ScanCall { reverse: !self.call.reverse, ..self.call };
                let cotangents = Tensors::of_floats(cotangents.into_iter().flatten().collect());
                converted(B::scan(cotangents, call).floats, Some)
            }
            _ => B::scan_backward(operands, self.resets, cotangents, self.checkpoints, &self.call),
        }
    }
}

fn broadcast<B: ScanGradients>(
    mut cotangent: B::FloatTensorPrimitive,
    divisor: f64,
    operand: &Operand<B::FloatTensorPrimitive>,
) -> B::FloatTensorPrimitive {
    if divisor != 1.0 {
        // Half precision cannot hold a large count.
        if cotangent.dtype().size() < DType::F32.size() {
            cotangent = B::float_cast(cotangent, FloatDType::F32);
        }
        cotangent = B::float_div_scalar(cotangent, divisor.into());
    }
    if cotangent.dtype() != operand.dtype {
        cotangent = B::float_cast(cotangent, operand.dtype.into());
    }
    B::float_expand(cotangent, operand.shape.clone())
}

impl<B: ScanGradients> BackwardRule<B> for WindowCall {
    fn gradients(
        self,
        operands: Vec<Operand<B::FloatTensorPrimitive>>,
        mut cotangents: Vec<Option<B::FloatTensorPrimitive>>,
    ) -> Vec<Option<B::FloatTensorPrimitive>> {
        let cotangent = cotangents.pop().flatten().expect("a lone result has its cotangent");
        B::windowed_sum_backward(operands, cotangent, &self)
    }
}
