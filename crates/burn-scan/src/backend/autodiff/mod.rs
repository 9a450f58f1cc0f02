//! Connects the backward kernels to Burn's graph.

mod node;

use burn::{
    backend::{
        Autodiff, BackendTensor, TensorMetadata, autodiff::checkpoint::strategy::CheckpointStrategy,
    },
    tensor::{DType, FloatDType},
};
use node::{Rule, record};

use super::{Operand, ScanGradients, ScanOps, Tensors};
use crate::call::{GradientRule, List, ScanCall, WindowCall};

impl<B: ScanGradients, C: CheckpointStrategy> ScanOps for Autodiff<B, C> {
    fn scan(operands: Tensors<Self>, call: ScanCall) -> Tensors<Self> {
        let resets = operands.0.iter().find_map(|operand| match operand {
            BackendTensor::Bool(mask) => Some(mask.clone()),
            _ => None,
        });
        record(operands, ScanRule { call: call.clone(), resets }, |operands| {
            B::scan(operands, call)
        })
    }

    fn windowed_sum(operands: Tensors<Self>, call: WindowCall) -> Tensors<Self> {
        record(operands, call.clone(), |operands| B::windowed_sum(operands, call))
    }
}

#[derive(Clone, Debug)]
struct ScanRule<B: ScanGradients> {
    call: ScanCall,
    resets: Option<B::BoolTensorPrimitive>,
}

impl<B: ScanGradients> Rule<B> for ScanRule<B> {
    fn needs_operands(&self) -> bool {
        self.call.gradient == GradientRule::Derived
    }

    fn gradients(
        self,
        operands: List<Operand<B::FloatTensorPrimitive>>,
        cotangents: List<Option<B::FloatTensorPrimitive>>,
    ) -> List<Option<B::FloatTensorPrimitive>> {
        match self.call.gradient {
            GradientRule::Broadcast { divisor } => {
                let spread = |cotangent| broadcast::<B>(cotangent, divisor, &operands[0]);
                cotangents.into_iter().map(|cotangent| cotangent.map(spread)).collect()
            }
            GradientRule::Derived | GradientRule::Additive => {
                B::scan_backward(operands, self.resets, cotangents, &self.call)
            }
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

impl<B: ScanGradients> Rule<B> for WindowCall {
    fn needs_operands(&self) -> bool {
        true
    }

    fn gradients(
        self,
        operands: List<Operand<B::FloatTensorPrimitive>>,
        mut cotangents: List<Option<B::FloatTensorPrimitive>>,
    ) -> List<Option<B::FloatTensorPrimitive>> {
        let cotangent = cotangents.pop().flatten().expect("a lone result has its cotangent");
        B::windowed_sum_backward(operands, cotangent, &self)
    }
}
