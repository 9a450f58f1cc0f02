//! Series and pole banks on the host.

use burn::{
    backend::{Autodiff, TensorMetadata, autodiff::checkpoint::strategy::CheckpointStrategy},
    tensor::{DType, Shape, TensorData},
};
use burn_scan_core::cpu::{
    Settings,
    bank::{self, BankCall, DrivenCall},
    series::{self, SeriesCall},
};

use super::{Host, HostTensor, Primitive, saved_views, views};
use crate::{
    backend::{
        Tensors,
        autodiff::{BackwardRule, record},
        converted,
        fused::{ColumnOps, FusedOps},
    },
    call::Operand,
    dtype::state_dtype,
    tuning::Tuning,
};

fn current_settings<B: Host>() -> Settings {
    Primitive::<B>::settings(Tuning::current())
}

impl<B: Host> FusedOps for B {
    fn gaussian_series(Tensors { floats, .. }: Tensors<B>, call: SeriesCall) -> Tensors<B> {
        let sums = series::forward(current_settings::<B>(), &call, &views(&floats));
        Tensors::of_floats(vec![HostTensor::from_array(sums, floats[0].dtype())])
    }

    fn pole_bank(Tensors { floats, mask, .. }: Tensors<B>, call: BankCall) -> Tensors<B> {
        let (resets, dtype) = (mask.as_ref().map(HostTensor::view), floats[0].dtype());
        let results =
            bank::forward(current_settings::<B>(), &call, &views(&floats), resets.as_ref());
        let results = results.into_iter().zip([dtype, state_dtype(dtype), state_dtype(dtype)]);
        Tensors::of_floats(
            results.map(|(array, dtype)| HostTensor::from_array(array, dtype)).collect(),
        )
    }
}

impl<B: Host> ColumnOps for B {
    fn series_columns(
        Tensors { floats, .. }: Tensors<B>,
        call: SeriesCall,
        derivatives: bool,
    ) -> Tensors<B> {
        let results = series::columns(current_settings::<B>(), &call, &views(&floats), derivatives);
        Tensors::of_floats(converted(results, |array| {
            HostTensor::from_array(array, floats[0].dtype())
        }))
    }

    fn driven_poles(Tensors { floats, mask, .. }: Tensors<B>, call: DrivenCall) -> Tensors<B> {
        let (resets, dtype) = (mask.as_ref().map(HostTensor::view), floats[0].dtype());
        let (columns, state) =
            bank::driven(current_settings::<B>(), &call, &views(&floats), resets.as_ref());
        let [re, im] = state.map(|part| rounded(part, call.state_shape.into(), dtype));
        Tensors::of_floats(vec![HostTensor::from_array(columns, dtype), re, im])
    }
}

impl<B: Host, C: CheckpointStrategy> FusedOps for Autodiff<B, C> {
    fn gaussian_series(operands: Tensors<Self>, call: SeriesCall) -> Tensors<Self> {
        let rule = SeriesRule { call, settings: current_settings::<B>() };
        record(operands, true, |operands| (B::gaussian_series(operands, call), rule))
    }

    fn pole_bank(operands: Tensors<Self>, call: BankCall) -> Tensors<Self> {
        let (resets, settings) = (operands.mask.clone(), current_settings::<B>());
        let rule = BankRule::<B> { call, settings, resets };
        record(operands, true, |operands| (B::pole_bank(operands, call), rule))
    }
}

#[derive(Clone, Debug)]
struct SeriesRule {
    call: SeriesCall,
    settings: Settings,
}

impl<B: Host> BackwardRule<B> for SeriesRule {
    fn gradients(
        self,
        operands: Vec<Operand<Primitive<B>>>,
        cotangents: Vec<Option<Primitive<B>>>,
    ) -> Vec<Option<Primitive<B>>> {
        let cotangent = cotangents[0].as_ref().expect("a lone result has its cotangent").view();
        let (x, views) = (&operands[0], saved_views(&operands));
        let (dx, parameters) =
            series::backward(self.settings, &self.call, &views, &cotangent, x.wants_gradient);
        let dx = dx.map(|dx| HostTensor::from_array(dx, x.dtype));
        [dx].into_iter().chain(operands[1..].iter().zip(parameters).map(gradient)).collect()
    }
}

#[derive(Clone, Debug)]
struct BankRule<B: Host> {
    call: BankCall,
    settings: Settings,
    resets: Option<Primitive<B>>,
}

impl<B: Host> BackwardRule<B> for BankRule<B> {
    fn gradients(
        self,
        operands: Vec<Operand<Primitive<B>>>,
        cotangents: Vec<Option<Primitive<B>>>,
    ) -> Vec<Option<Primitive<B>>> {
        let wanted: Vec<bool> = operands.iter().map(|operand| operand.wants_gradient).collect();
        let cotangents: Vec<_> =
            cotangents.iter().map(|cotangent| Some(cotangent.as_ref()?.view())).collect();
        let bank::Gradients { signal, parameters, initial } = bank::backward(
            self.settings,
            &self.call,
            &saved_views(&operands),
            self.resets.as_ref().map(HostTensor::view).as_ref(),
            &cotangents,
            &wanted,
        );
        let tensor = |(operand, array): (&Operand<_>, Option<_>)| {
            Some(HostTensor::from_array(array?, operand.dtype))
        };
        [tensor((&operands[0], signal))]
            .into_iter()
            .chain(operands[1..4].iter().zip(parameters).map(gradient))
            .chain(operands[4..].iter().zip(initial).map(tensor))
            .collect()
    }
}

/// Turns row-major sums into an operand's gradient, or returns `None` if the operand wants none.
fn gradient<T: HostTensor>((operand, sums): (&Operand<T>, Vec<f64>)) -> Option<T> {
    operand.wants_gradient.then(|| rounded(sums, operand.shape.clone(), operand.dtype))
}

fn rounded<T: HostTensor>(values: Vec<f64>, shape: Shape, dtype: DType) -> T {
    T::from_data(TensorData::new(values, shape).convert_dtype(dtype))
}
