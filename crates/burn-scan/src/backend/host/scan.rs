//! Scans and windowed sums on the host.

use std::sync::Arc;

use burn::{backend::TensorMetadata, tensor::DType};
use burn_scan_core::{
    Dtype,
    cpu::{Gradient, Output, Settings, scan, windowed},
};
use smallvec::SmallVec;

use super::{Host, HostTensor, Primitive, Views, saved_views, views};
use crate::{
    backend::{ScanGradients, Tensors},
    call::{MatrixScanCall, Operand, ScanCall, WindowCall},
    dtype::stored_as,
};

/// Implements [`ScanOps`](crate::backend::ScanOps) with the CPU engine. This has to be a macro,
/// because a blanket implementation would conflict with those for the other backends.
macro_rules! use_cpu_engine {
    ($backend:ty) => {
        const _: () = {
            use $crate::{
                backend::{ScanOps, Tensors, host},
                call::{MatrixScanCall, ScanCall, WindowCall},
            };

            impl host::Host for $backend {}

            impl ScanOps for $backend {
                fn scan(operands: Tensors<Self>, call: ScanCall) -> Tensors<Self> {
                    host::forward(operands, &call, false).0
                }

                fn windowed_sum(operands: Tensors<Self>, call: WindowCall) -> Tensors<Self> {
                    host::windowed_sum(operands, &call)
                }

                fn matrix_scan(operands: Tensors<Self>, call: MatrixScanCall) -> Tensors<Self> {
                    host::matrix_scan(operands, &call)
                }
            }
        };
    };
}
pub(crate) use use_cpu_engine;

pub(crate) fn forward<B: Host>(
    mut operands: Tensors<B>,
    call: &ScanCall,
    keeps_checkpoints: bool,
) -> (Tensors<B>, Option<scan::Checkpoints>) {
    let resets = operands.mask.take();
    let mut operands = operands.into_numbers();
    let mut views = Views::new();
    for operand in &mut operands {
        views.push(if call.reduces { operand.view() } else { operand.view_mut() });
    }
    let (settings, outputs) = (Primitive::<B>::settings(call.tuning), output_dtypes(call));
    let scan::Forward { results, checkpoints } = scan::forward(
        settings,
        &scan::Call { keeps_checkpoints, ..scan_call(call, &outputs) },
        &mut views,
        resets.as_ref().map(HostTensor::view).as_ref(),
    );
    drop(views);
    let dtypes = call.outputs.iter().chain(call.state.iter().cycle());
    let results = results.into_iter().zip(dtypes).map(|(result, &dtype)| match result {
        Output::New(array) => HostTensor::from_array(array, dtype),
        Output::Overwritten(index) => operands[index].clone(),
    });
    (Tensors::new(results.collect(), None), checkpoints)
}

pub(crate) fn may_regroup(call: &ScanCall) -> bool {
    let settings = Settings { plan: call.tuning.plan, ..Settings::default() };
    scan::may_regroup(settings, &scan_call(call, &output_dtypes(call)))
}

pub(crate) fn windowed_sum<B: Host>(operands: Tensors<B>, call: &WindowCall) -> Tensors<B> {
    let (settings, dtype) = (Primitive::<B>::settings(call.tuning), operands.floats[0].dtype());
    let sums = windowed::forward(settings, &window_call(call), &views(&operands.floats));
    Tensors::of_floats(vec![HostTensor::from_array(sums, dtype)])
}

impl<B: Host + crate::backend::ScanOps> ScanGradients for B {
    const EXPANDS_WITHOUT_COPYING: bool = Primitive::<B>::EXPANDS_WITHOUT_COPYING;

    type Checkpoints = Option<Arc<scan::Checkpoints>>;

    fn scan_with_checkpoints(
        operands: Tensors<B>,
        call: ScanCall,
    ) -> (Tensors<B>, Self::Checkpoints) {
        let (results, checkpoints) = forward(operands, &call, true);
        (results, checkpoints.map(Arc::new))
    }

    fn is_known_below_infinity(tensor: &Primitive<B>) -> bool {
        tensor.view().to_f64().iter().all(|&value| value < f64::INFINITY)
    }

    fn scan_backward(
        operands: Vec<Operand<Primitive<B>>>,
        resets: Option<Primitive<B>>,
        mut cotangents: Vec<Option<Primitive<B>>>,
        checkpoints: Self::Checkpoints,
        call: &ScanCall,
    ) -> Vec<Option<Primitive<B>>> {
        let (views, resets) = (saved_views(&operands), resets.as_ref().map(HostTensor::view));
        let saved = scan::Saved {
            operands: &views,
            resets: resets.as_ref(),
            checkpoints: checkpoints.as_deref(),
        };
        let wanted: SmallVec<[_; 4]> = operands.iter().map(gradient_of).collect();
        let mut lent: SmallVec<[_; 2]> = cotangents
            .iter_mut()
            .map(|cotangent| cotangent.as_mut().map(HostTensor::view_mut))
            .collect();
        let (settings, outputs) = (Primitive::<B>::settings(call.tuning), output_dtypes(call));
        let gradients =
            scan::backward(settings, &scan_call(call, &outputs), saved, &mut lent, &wanted);
        drop(lent);
        let tensor = |(gradient, operand): (Option<Output>, &Operand<_>)| match gradient? {
            Output::New(array) => Some(HostTensor::from_array(array, operand.dtype)),
            Output::Overwritten(index) => cotangents[index].take(),
        };
        gradients.into_iter().zip(&operands).map(tensor).collect()
    }

    fn windowed_sum_backward(
        operands: Vec<Operand<Primitive<B>>>,
        cotangent: Primitive<B>,
        call: &WindowCall,
    ) -> Vec<Option<Primitive<B>>> {
        let wanted: Vec<bool> = operands.iter().map(|operand| operand.wants_gradient).collect();
        let (settings, views) = (Primitive::<B>::settings(call.tuning), saved_views(&operands));
        let gradients =
            windowed::backward(settings, &window_call(call), &views, &cotangent.view(), &wanted);
        let dtype: DType = operands[0].dtype;
        gradients.into_iter().map(|array| Some(HostTensor::from_array(array?, dtype))).collect()
    }

    fn matrix_scan_backward(
        operands: Vec<Operand<Primitive<B>>>,
        resets: Option<Primitive<B>>,
        cotangents: Vec<Option<Primitive<B>>>,
        call: &MatrixScanCall,
    ) -> Vec<Option<Primitive<B>>> {
        super::matrix_scan::backward(&operands, resets.as_ref(), &cotangents, call)
    }
}

fn gradient_of<T>(operand: &Operand<T>) -> Option<Gradient<'_>> {
    let gradient = Gradient { shape: &operand.shape, dtype: stored_as(operand.dtype) };
    operand.wants_gradient.then_some(gradient)
}

#[inline]
fn output_dtypes(call: &ScanCall) -> SmallVec<[Dtype; 4]> {
    call.outputs.iter().map(|&dtype| stored_as(dtype)).collect()
}

#[inline]
fn scan_call<'a>(call: &'a ScanCall, outputs: &'a [Dtype]) -> scan::Call<'a> {
    let ScanCall { axis, reverse, exclusive, inputs, positions, reduces, elementwise, .. } = *call;
    scan::Call {
        program: &call.program,
        shape: &call.shape,
        axis,
        reverse,
        exclusive,
        inputs,
        positions,
        reduces,
        outputs,
        state: call.state.map(stored_as),
        additive: !call.gradient.needs_inputs(),
        elementwise,
        keeps_checkpoints: false,
    }
}

fn window_call(call: &WindowCall) -> windowed::Call<'_> {
    let WindowCall { axis, elements, length, .. } = *call;
    windowed::Call { shape: &call.shape, axis, elements, length }
}
