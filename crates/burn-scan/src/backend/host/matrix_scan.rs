//! The selective scan and linear attention on the host.

use burn_scan_core::{
    View,
    cpu::{
        Output,
        matrix_scan::{self, Cotangents, Forward, Input},
    },
};
use smallvec::SmallVec;

use super::{Host, HostTensor, Primitive, saved_views};
use crate::{
    backend::Tensors,
    call::{MatrixScanCall, Operand},
    dtype::{state_dtype, stored_as},
};

pub(crate) fn matrix_scan<B: Host>(operands: Tensors<B>, call: &MatrixScanCall) -> Tensors<B> {
    let Tensors { mut floats, mask, .. } = operands;
    let mut views = SmallVec::<[View; Input::ALL.len()]>::new();
    for (input, operand) in call.scan.inputs().zip(&mut floats) {
        views.push(if input == Input::Initial { operand.view_mut() } else { operand.view() });
    }
    let (settings, resets) =
        (Primitive::<B>::settings(call.tuning), mask.as_ref().map(HostTensor::view));
    let Forward { output, state, checkpoints } =
        matrix_scan::forward(settings, &call.scan, &mut views, resets.as_ref());
    drop(views);

    let of_state = |array| HostTensor::from_array(array, state_dtype(call.dtype));
    let state = state.map(|state| match state {
        Output::New(array) => of_state(array),
        Output::Overwritten(index) => floats.swap_remove(index),
    });
    floats.clear();
    floats.push(HostTensor::from_array(output, call.dtype));
    floats.extend(state.into_iter().chain(checkpoints.map(of_state)));
    Tensors::of_floats(floats)
}

pub(super) fn backward<T: HostTensor>(
    operands: &[Operand<T>],
    resets: Option<&T>,
    cotangents: &[Option<T>],
    call: &MatrixScanCall,
) -> Vec<Option<T>> {
    let (views, resets) = (saved_views(operands), resets.map(T::view));
    let (checkpoints, views) = views.split_last().expect("the checkpoints follow the operands");
    let [output, state] = [0, 1].map(|index| Some(cotangents.get(index)?.as_ref()?.view()));
    let output = output.expect("the output has a cotangent");
    let dtype = |operand: &Operand<T>| operand.wants_gradient.then(|| stored_as(operand.dtype));
    let wanted: Vec<_> = operands[..views.len()].iter().map(dtype).collect();

    let gradients = matrix_scan::backward(
        T::settings(call.tuning),
        &call.scan,
        (views, resets.as_ref()),
        checkpoints,
        Cotangents { output: &output, state: state.as_ref() },
        &wanted,
    );
    let tensor =
        |(array, operand): (Option<_>, &Operand<T>)| Some(T::from_array(array?, operand.dtype));
    gradients.into_iter().zip(operands).map(tensor).collect()
}
