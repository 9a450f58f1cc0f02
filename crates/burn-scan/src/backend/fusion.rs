//! Under Burn's fusion, each op joins the stream as an opaque operation on the inner backend.
//!
//! This is compiled whether or not fusion is on, because a crate cannot tell.

use burn::{
    backend::tensor::{BoolTensor, FloatTensor},
    tensor::{DType, Shape},
};
use burn_fusion::{
    Fusion, FusionBackend, FusionHandle,
    custom::{CustomOpIr, HandleContainer, OperationFn, OperationIr, StreamId, TensorIr},
};

use super::{ScanGradients, ScanOps, Tensors, converted};
use crate::call::{MatrixScanCall, Operand, ScanCall, WindowCall};

impl<B: FusionBackend + ScanOps> ScanOps for Fusion<B> {
    fn scan(operands: Tensors<Self>, call: ScanCall) -> Tensors<Self> {
        defer("scan", operands, call.results(), move |operands| B::scan(operands, call.clone()))
    }

    fn windowed_sum(operands: Tensors<Self>, call: WindowCall) -> Tensors<Self> {
        let sums = vec![(call.shape.clone(), operands.floats[0].dtype)];
        defer("windowed_sum", operands, sums, move |operands| {
            B::windowed_sum(operands, call.clone())
        })
    }

    fn matrix_scan(operands: Tensors<Self>, call: MatrixScanCall) -> Tensors<Self> {
        defer("matrix_scan", operands, call.results(), move |operands| {
            B::matrix_scan(operands, call)
        })
    }
}

impl<B: FusionBackend + ScanGradients> ScanGradients for Fusion<B> {
    const EXPANDS_WITHOUT_COPYING: bool = B::EXPANDS_WITHOUT_COPYING;

    type Checkpoints = ();

    fn scan_backward(
        operands: Vec<Operand<FloatTensor<Self>>>,
        resets: Option<BoolTensor<Self>>,
        cotangents: Vec<Option<FloatTensor<Self>>>,
        (): (),
        call: &ScanCall,
    ) -> Vec<Option<FloatTensor<Self>>> {
        let call = call.clone();
        let rule = move |operands, resets, cotangents| {
            B::scan_backward(operands, resets, cotangents, Default::default(), &call)
        };
        defer_gradients::<B>("scan_backward", operands, resets, cotangents, rule)
    }

    fn windowed_sum_backward(
        operands: Vec<Operand<FloatTensor<Self>>>,
        cotangent: FloatTensor<Self>,
        call: &WindowCall,
    ) -> Vec<Option<FloatTensor<Self>>> {
        let call = call.clone();
        let rule = move |operands, _, mut cotangents: Sparse<B>| {
            B::windowed_sum_backward(operands, cotangents.remove(0).expect("it was given"), &call)
        };
        defer_gradients::<B>("windowed_sum_backward", operands, None, vec![Some(cotangent)], rule)
    }

    fn checkpoint_interval(call: &MatrixScanCall) -> usize {
        B::checkpoint_interval(call)
    }

    fn matrix_scan_backward(
        operands: Vec<Operand<FloatTensor<Self>>>,
        resets: Option<BoolTensor<Self>>,
        cotangents: Vec<Option<FloatTensor<Self>>>,
        call: &MatrixScanCall,
    ) -> Vec<Option<FloatTensor<Self>>> {
        let call = *call;
        let rule = move |operands, resets, cotangents| {
            B::matrix_scan_backward(operands, resets, cotangents, &call)
        };
        defer_gradients::<B>("matrix_scan_backward", operands, resets, cotangents, rule)
    }
}

/// Float tensors, some of them absent.
type Sparse<B> = Vec<Option<FloatTensor<B>>>;

/// The stream takes flat lists, so this takes the arguments apart and puts them together again.
fn defer_gradients<B: FusionBackend>(
    name: &'static str,
    operands: Vec<Operand<FloatTensor<Fusion<B>>>>,
    mask: Option<BoolTensor<Fusion<B>>>,
    cotangents: Sparse<Fusion<B>>,
    rule: impl Fn(Vec<Operand<FloatTensor<B>>>, Option<BoolTensor<B>>, Sparse<B>) -> Sparse<B>
    + Send
    + Sync
    + 'static,
) -> Sparse<Fusion<B>> {
    let mut floats = Vec::new();
    let operands = converted(operands, |operand| operand.map(|tensor| floats.push(tensor)));
    let cotangents = converted(cotangents, |cotangent| cotangent.map(|tensor| floats.push(tensor)));
    let wanted: Vec<bool> = operands.iter().map(|operand| operand.wants_gradient).collect();
    let results = operands.iter().filter(|operand| operand.wants_gradient);
    let results = results.map(|operand| (operand.shape.clone(), operand.dtype)).collect();

    let tensors = Tensors { mask, ..Tensors::of_floats(floats) };
    let gradients = defer(name, tensors, results, move |tensors: Tensors<B>| {
        let mut floats = tensors.floats.into_iter();
        let mut next = |()| floats.next().expect("each was put in the list");
        let operands = converted(operands.clone(), |operand| operand.map(&mut next));
        let cotangents = converted(cotangents.clone(), |cotangent| cotangent.map(&mut next));
        Tensors::of_floats(rule(operands, tensors.mask, cotangents).into_iter().flatten().collect())
    });
    let mut gradients = gradients.floats.into_iter();
    converted(wanted, |wanted| wanted.then(|| gradients.next()).flatten())
}

fn defer<B: FusionBackend>(
    name: &'static str,
    operands: Tensors<Fusion<B>>,
    results: Vec<(Shape, DType)>,
    run: impl Fn(Tensors<B>) -> Tensors<B> + Send + Sync + 'static,
) -> Tensors<Fusion<B>> {
    let Tensors { floats, integers, mask } = operands;
    let operands: Vec<_> = floats.into_iter().chain(integers).chain(mask).collect();
    let client = operands[0].client.clone();
    let inputs = converted(operands, |operand| operand.into_ir());
    let outputs = converted(results, |(shape, dtype)| {
        TensorIr::uninit(client.create_empty_handle(), shape, dtype)
    });
    let description = OperationIr::Custom(CustomOpIr::new(name, &inputs, &outputs));

    let operation =
        OperationFn(move |handles: &mut HandleContainer<FusionHandle<B::FusionRuntime>>| {
            let mut operands = Tensors::<B>::of_floats(Vec::new());
            for input in &inputs {
                match input.dtype {
                    DType::Bool(_) => operands.mask = Some(handles.get_bool_tensor::<B>(input)),
                    dtype if dtype.is_float() => {
                        operands.floats.push(handles.get_float_tensor::<B>(input));
                    }
                    _ => operands.integers.push(handles.get_int_tensor::<B>(input)),
                }
            }
            let Tensors { floats, integers, .. } = run(operands);
            let mut outputs = outputs.iter();
            for (result, output) in floats.into_iter().zip(&mut outputs) {
                handles.register_float_tensor::<B>(&output.id, result);
            }
            for (result, output) in integers.into_iter().zip(outputs) {
                handles.register_int_tensor::<B>(&output.id, result);
            }
            Ok(())
        });
    Tensors::new(client.register(StreamId::current(), description, operation), None)
}
