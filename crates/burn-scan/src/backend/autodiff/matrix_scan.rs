//! The graph's node for the selective scan and linear attention.

use burn::{
    backend::{Autodiff, TensorMetadata, autodiff::checkpoint::strategy::CheckpointStrategy},
    tensor::DType,
};
use burn_scan_core::cpu::matrix_scan::Input;

use super::{BackwardRule, record};
use crate::{
    backend::{ScanGradients, Tensors},
    call::{MatrixScanCall, Operand},
    dtype::state_dtype,
};

pub(super) fn forward<B: ScanGradients, C: CheckpointStrategy>(
    operands: Tensors<Autodiff<B, C>>,
    mut call: MatrixScanCall,
) -> Tensors<Autodiff<B, C>> {
    let is_tracked = operands.floats.iter().any(|operand| operand.is_tracked());
    call.scan.checkpoint_interval = call.scan.checkpoint_interval.filter(|_| is_tracked);
    record(operands, true, |operands| {
        let resets = operands.mask.clone();
        let mut results = B::matrix_scan(operands, call);
        let checkpoints = results.floats.pop_if(|_| is_tracked);
        (results, MatrixScanRule { call, resets, checkpoints })
    })
}

#[derive(Clone, Debug)]
struct MatrixScanRule<B: ScanGradients> {
    call: MatrixScanCall,
    resets: Option<B::BoolTensorPrimitive>,
    /// This is `None` if no operand is tracked.
    checkpoints: Option<B::FloatTensorPrimitive>,
}

impl<B: ScanGradients> BackwardRule<B> for MatrixScanRule<B> {
    fn gradients(
        self,
        mut operands: Vec<Operand<B::FloatTensorPrimitive>>,
        mut cotangents: Vec<Option<B::FloatTensorPrimitive>>,
    ) -> Vec<Option<B::FloatTensorPrimitive>> {
        let (call, checkpoints) = (self.call, self.checkpoints.expect("an operand is tracked"));
        cotangents[0].get_or_insert_with(|| {
            B::float_zeros(operands[0].shape.clone(), &checkpoints.device(), call.dtype.into())
        });
        let wanted: Vec<_> =
            operands.iter().map(|operand| (operand.shape.clone(), operand.dtype)).collect();
        for (input, operand) in call.scan.inputs().zip(&mut operands) {
            if !input.has_steps() {
                operand.shape = call.scan.gradient_shape(input)[..].into();
                operand.dtype = state_dtype(call.dtype);
            }
        }
        let (shape, dtype) = (checkpoints.shape(), checkpoints.dtype());
        operands.push(Operand { tensor: Some(checkpoints), shape, dtype, wants_gradient: false });

        let gradients = B::matrix_scan_backward(operands, self.resets, cotangents, &call);
        let finished = |((input, (shape, dtype)), gradient): ((_, (_, DType)), Option<_>)| {
            let mut gradient: B::FloatTensorPrimitive = gradient?;
            if input == Input::Rate {
                gradient = B::float_reshape(B::float_sum_dim(gradient, 0), shape);
            }
            Some(if gradient.dtype() == dtype {
                gradient
            } else {
                B::float_cast(gradient, dtype.into())
            })
        };
        call.scan.inputs().zip(wanted).zip(gradients).map(finished).collect()
    }
}
