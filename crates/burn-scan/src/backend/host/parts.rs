//! Cutting and joining on the host.

use burn::backend::{Autodiff, autodiff::checkpoint::strategy::CheckpointStrategy};
use burn_scan_core::cpu::parts;

use super::{Host, HostTensor, Primitive};
use crate::{
    backend::{
        Tensors,
        autodiff::{BackwardRule, record},
        converted,
        parts::PartOps,
    },
    call::{Operand, PartsCall},
    tuning::Tuning,
};

impl<B: Host> PartOps for B {
    fn cut(whole: Tensors<Self>, call: PartsCall) -> Tensors<Self> {
        Tensors::of_floats(cut(&whole.floats[0], &call))
    }

    fn join(parts: Tensors<Self>, call: PartsCall) -> Tensors<Self> {
        Tensors::of_floats(vec![join(&converted(parts.floats, Some), &call)])
    }
}

impl<B: Host, C: CheckpointStrategy> PartOps for Autodiff<B, C> {
    fn cut(whole: Tensors<Self>, call: PartsCall) -> Tensors<Self> {
        record(whole, false, |whole| (B::cut(whole, call.clone()), PartsRule::OfCut(call)))
    }

    fn join(parts: Tensors<Self>, call: PartsCall) -> Tensors<Self> {
        record(parts, false, |parts| (B::join(parts, call.clone()), PartsRule::OfJoin(call)))
    }
}

#[derive(Clone, Debug)]
enum PartsRule {
    OfCut(PartsCall),
    OfJoin(PartsCall),
}

impl<B: Host> BackwardRule<B> for PartsRule {
    fn gradients(
        self,
        _: Vec<Operand<Primitive<B>>>,
        cotangents: Vec<Option<Primitive<B>>>,
    ) -> Vec<Option<Primitive<B>>> {
        match self {
            Self::OfCut(call) => vec![Some(join(&cotangents, &call))],
            Self::OfJoin(call) => {
                let whole = cotangents[0].as_ref().expect("a lone result has its cotangent");
                converted(cut(whole, &call), Some)
            }
        }
    }
}

fn cut<T: HostTensor>(whole: &T, call: &PartsCall) -> Vec<T> {
    let (settings, view) = (T::settings(Tuning::DEFAULT), whole.view());
    let copy = |&part| T::from_array(parts::cut(settings, &view, call.axis, part), whole.dtype());
    call.parts.iter().map(copy).collect()
}

/// Joins the parts, and fills with zeros whatever no tensor covers. At least one tensor must be
/// given.
fn join<T: HostTensor>(tensors: &[Option<T>], call: &PartsCall) -> T {
    let dtype = tensors.iter().flatten().next().expect("a part is given").dtype();
    let given = tensors.iter().zip(&*call.parts);
    let given: Vec<_> =
        given.filter_map(|(tensor, &part)| Some((tensor.as_ref()?.view(), part))).collect();
    T::from_array(parts::join(T::settings(Tuning::DEFAULT), &call.shape, call.axis, &given), dtype)
}
