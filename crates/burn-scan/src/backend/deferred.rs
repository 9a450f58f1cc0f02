//! Ops as data, for backends that do not run them at once.
//!
//! Burn's fusion queues an op and its remote backend sends it to a server. Both want a flat list of
//! tensors and the shapes of the results in advance. A [`Command`] holds everything else about the
//! op, and later runs it on the backend that has the kernels.

use burn::{
    backend::{Backend, tensor::FloatTensor},
    tensor::{DType, Shape},
};
use burn_ir::{BackendIr, CustomOpIr, HandleContainer};

use super::{ScanGradients, Tensors, converted};
use crate::call::{MatrixScanCall, Operand, ScanCall, WindowCall};

/// One pass of one op.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "remote", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Command {
    Forward(OpCall),
    /// A backward pass. The saved operands and the cotangents travel in one list of float tensors,
    /// and these fields hold indices into that list.
    Backward {
        op: OpCall,
        operands: Vec<Operand<usize>>,
        cotangents: Vec<Option<usize>>,
    },
}

#[derive(Clone, Debug)]
#[cfg_attr(feature = "remote", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum OpCall {
    Scan(ScanCall),
    WindowedSum(WindowCall),
    MatrixScan(MatrixScanCall),
}

impl Command {
    /// The shape and dtype of each result. `first` is the dtype of the first tensor.
    pub fn results(&self, first: DType) -> Vec<(Shape, DType)> {
        match self {
            Self::Forward(OpCall::Scan(call)) => call.results(),
            Self::Forward(OpCall::WindowedSum(call)) => vec![(call.shape.clone(), first)],
            Self::Forward(OpCall::MatrixScan(call)) => call.results(),
            Self::Backward { operands, .. } => {
                let wanted = operands.iter().filter(|operand| operand.wants_gradient);
                wanted.map(|operand| (operand.shape.clone(), operand.dtype)).collect()
            }
        }
    }

    /// Takes the inputs of `description` from `handles`, and leaves its outputs there.
    pub fn run<B: BackendIr + ScanGradients>(
        self,
        description: &CustomOpIr,
        handles: &mut HandleContainer<B::Handle>,
    ) {
        let mut tensors = Tensors::<B>::of_floats(Vec::new());
        for input in &description.inputs {
            match input.dtype {
                DType::Bool(_) => tensors.mask = Some(handles.get_bool_tensor::<B>(input)),
                dtype if dtype.is_float() => {
                    tensors.floats.push(handles.get_float_tensor::<B>(input))
                }
                _ => tensors.integers.push(handles.get_int_tensor::<B>(input)),
            }
        }
        let Tensors { floats, integers, .. } = self.run_on(tensors);
        let mut outputs = description.outputs.iter();
        for (result, output) in floats.into_iter().zip(&mut outputs) {
            handles.register_float_tensor::<B>(&output.id, result);
        }
        for (result, output) in integers.into_iter().zip(outputs) {
            handles.register_int_tensor::<B>(&output.id, result);
        }
    }

    fn run_on<B: ScanGradients>(self, tensors: Tensors<B>) -> Tensors<B> {
        let (op, operands, cotangents) = match self {
            Self::Forward(OpCall::Scan(call)) => return B::scan(tensors, call),
            Self::Forward(OpCall::WindowedSum(call)) => return B::windowed_sum(tensors, call),
            Self::Forward(OpCall::MatrixScan(call)) => return B::matrix_scan(tensors, call),
            Self::Backward { op, operands, cotangents } => (op, operands, cotangents),
        };
        // Tensors are moved out of the list, since a kernel may overwrite one that nothing else holds.
        let (mut floats, resets) = (converted(tensors.floats, Some), tensors.mask);
        let mut take = |index: usize| floats[index].take().expect("each index is used once");
        let operands = converted(operands, |operand| operand.map(&mut take));
        let mut cotangents = converted(cotangents, |cotangent| cotangent.map(&mut take));
        let gradients = match &op {
            OpCall::Scan(call) => {
                B::scan_backward(operands, resets, cotangents, Default::default(), call)
            }
            OpCall::WindowedSum(call) => {
                let cotangent = cotangents.remove(0).expect("a lone result has its cotangent");
                B::windowed_sum_backward(operands, cotangent, call)
            }
            OpCall::MatrixScan(call) => B::matrix_scan_backward(operands, resets, cotangents, call),
        };
        Tensors::of_floats(gradients.into_iter().flatten().collect())
    }
}

/// A backend that hands commands on, and returns tensors that will hold their results.
pub(super) trait Defer: Backend {
    fn defer(command: Command, tensors: Tensors<Self>) -> Tensors<Self>;

    /// Defers a backward pass, and returns the gradient of each operand that wants one.
    fn defer_backward(
        op: OpCall,
        operands: Vec<Operand<FloatTensor<Self>>>,
        mask: Option<Self::BoolTensorPrimitive>,
        cotangents: Vec<Option<FloatTensor<Self>>>,
    ) -> Vec<Option<FloatTensor<Self>>> {
        let mut floats = Vec::new();
        let mut push = |tensor| {
            floats.push(tensor);
            floats.len() - 1
        };
        let operands = converted(operands, |operand| operand.map(&mut push));
        let cotangents = converted(cotangents, |cotangent| cotangent.map(&mut push));
        let wanted: Vec<bool> = operands.iter().map(|operand| operand.wants_gradient).collect();

        let command = Command::Backward { op, operands, cotangents };
        let tensors = Tensors { mask, ..Tensors::of_floats(floats) };
        let mut gradients = Self::defer(command, tensors).floats.into_iter();
        converted(wanted, |wanted| if wanted { gradients.next() } else { None })
    }
}

/// Implements the ops and their gradients through [`Defer`]. This has to be a macro, because a
/// blanket implementation would conflict with the one for the host's backends.
macro_rules! defer_every_op {
    (<$($parameter:ident: $bound:path)?> $backend:ty) => {
        const _: () = {
            use burn::backend::tensor::{BoolTensor, FloatTensor};
            use $crate::{
                backend::{ScanGradients, ScanOps, deferred::OpCall},
                call::{MatrixScanCall, Operand, ScanCall, WindowCall},
            };

            impl<$($parameter: $bound)?> ScanOps for $backend {
                fn scan(operands: Tensors<Self>, call: ScanCall) -> Tensors<Self> {
                    Self::defer(Command::Forward(OpCall::Scan(call)), operands)
                }

                fn windowed_sum(operands: Tensors<Self>, call: WindowCall) -> Tensors<Self> {
                    Self::defer(Command::Forward(OpCall::WindowedSum(call)), operands)
                }

                fn matrix_scan(operands: Tensors<Self>, call: MatrixScanCall) -> Tensors<Self> {
                    Self::defer(Command::Forward(OpCall::MatrixScan(call)), operands)
                }
            }

            impl<$($parameter: $bound)?> ScanGradients for $backend {
                const EXPANDS_WITHOUT_COPYING: bool = true;

                type Checkpoints = ();

                fn scan_backward(
                    operands: Vec<Operand<FloatTensor<Self>>>,
                    resets: Option<BoolTensor<Self>>,
                    cotangents: Vec<Option<FloatTensor<Self>>>,
                    (): (),
                    call: &ScanCall,
                ) -> Vec<Option<FloatTensor<Self>>> {
                    Self::defer_backward(OpCall::Scan(call.clone()), operands, resets, cotangents)
                }

                fn windowed_sum_backward(
                    operands: Vec<Operand<FloatTensor<Self>>>,
                    cotangent: FloatTensor<Self>,
                    call: &WindowCall,
                ) -> Vec<Option<FloatTensor<Self>>> {
                    let op = OpCall::WindowedSum(call.clone());
                    Self::defer_backward(op, operands, None, vec![Some(cotangent)])
                }

                fn matrix_scan_backward(
                    operands: Vec<Operand<FloatTensor<Self>>>,
                    resets: Option<BoolTensor<Self>>,
                    cotangents: Vec<Option<FloatTensor<Self>>>,
                    call: &MatrixScanCall,
                ) -> Vec<Option<FloatTensor<Self>>> {
                    Self::defer_backward(OpCall::MatrixScan(*call), operands, resets, cotangents)
                }
            }
        };
    };
}
pub(super) use defer_every_op;
