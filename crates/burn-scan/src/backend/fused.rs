//! The ops that have one fused kernel on the CPU. On other devices they are made of the scans.

use burn::backend::{
    Autodiff, Backend, autodiff::checkpoint::strategy::CheckpointStrategy, backend_extension,
    tensor::FloatTensor,
};

use super::{
    Host, Operand, Tensors,
    autodiff::{Rule, record},
};
use crate::{
    call::{BankCall, DrivenCall, SeriesCall},
    cpu,
};

#[backend_extension(Flex: cfg(feature = "flex"), NdArray: cfg(feature = "ndarray"), Autodiff)]
pub(crate) trait FusedOps: Backend {
    fn gaussian_series(
        #[extension_type] operands: Tensors<Self>,
        call: SeriesCall,
    ) -> Tensors<Self>;

    fn pole_bank(#[extension_type] operands: Tensors<Self>, call: BankCall) -> Tensors<Self>;
}

/// These have no backward rules, so they serve only tensors outside the graph.
#[backend_extension(Flex: cfg(feature = "flex"), NdArray: cfg(feature = "ndarray"))]
pub(crate) trait ColumnOps: Backend {
    fn series_columns(
        #[extension_type] operands: Tensors<Self>,
        call: SeriesCall,
        derivatives: bool,
    ) -> Tensors<Self>;

    fn driven_poles(#[extension_type] operands: Tensors<Self>, call: DrivenCall) -> Tensors<Self>;
}

impl<B: Host> FusedOps for B {
    fn gaussian_series(operands: Tensors<Self>, call: SeriesCall) -> Tensors<Self> {
        Tensors::of_floats(vec![cpu::series::forward(&operands.floats, &call)])
    }

    fn pole_bank(operands: Tensors<Self>, call: BankCall) -> Tensors<Self> {
        Tensors::of_floats(cpu::bank::forward(&operands.floats, operands.mask.as_ref(), &call))
    }
}

impl<B: Host> ColumnOps for B {
    fn series_columns(
        operands: Tensors<Self>,
        call: SeriesCall,
        derivatives: bool,
    ) -> Tensors<Self> {
        Tensors::of_floats(cpu::series::columns(&operands.floats, &call, derivatives))
    }

    fn driven_poles(operands: Tensors<Self>, call: DrivenCall) -> Tensors<Self> {
        Tensors::of_floats(cpu::bank::driven(&operands.floats, operands.mask.as_ref(), &call))
    }
}

impl<B: Host, C: CheckpointStrategy> FusedOps for Autodiff<B, C> {
    fn gaussian_series(operands: Tensors<Self>, call: SeriesCall) -> Tensors<Self> {
        record(operands, true, |operands| (B::gaussian_series(operands, call), call))
    }

    fn pole_bank(operands: Tensors<Self>, call: BankCall) -> Tensors<Self> {
        record(operands, true, |operands| {
            let resets = operands.mask.clone();
            (B::pole_bank(operands, call), BankRule::<B> { call, resets })
        })
    }
}

impl<B: Host> Rule<B> for SeriesCall {
    fn gradients(
        self,
        operands: Vec<Operand<FloatTensor<B>>>,
        cotangents: Vec<Option<FloatTensor<B>>>,
    ) -> Vec<Option<FloatTensor<B>>> {
        let cotangent = cotangents[0].as_ref().expect("a lone result has its cotangent");
        cpu::series::backward(&operands, cotangent, &self)
    }
}

#[derive(Clone, Debug)]
struct BankRule<B: Host> {
    call: BankCall,
    resets: Option<B::BoolTensorPrimitive>,
}

impl<B: Host> Rule<B> for BankRule<B> {
    fn gradients(
        self,
        operands: Vec<Operand<FloatTensor<B>>>,
        cotangents: Vec<Option<FloatTensor<B>>>,
    ) -> Vec<Option<FloatTensor<B>>> {
        cpu::bank::backward(&operands, self.resets.as_ref(), &cotangents, &self.call)
    }
}
