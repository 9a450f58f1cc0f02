//! One tensor or several, taken as one value.

use burn::{
    backend::DispatchTensor,
    tensor::{Tensor, kind::Basic},
};

/// A tensor, or a tuple or array of them. Members may differ in rank and kind.
pub trait TensorTuple: Sized {
    #[doc(hidden)]
    fn flatten_into(self, tensors: &mut Vec<DispatchTensor>);

    #[doc(hidden)]
    fn rebuild(tensors: &mut impl Iterator<Item = DispatchTensor>) -> Self;
}

pub(crate) fn flatten(tuple: impl TensorTuple) -> Vec<DispatchTensor> {
    let mut tensors = Vec::new();
    tuple.flatten_into(&mut tensors);
    tensors
}

pub(crate) fn rebuild<T: TensorTuple>(tensors: impl IntoIterator<Item = DispatchTensor>) -> T {
    T::rebuild(&mut tensors.into_iter())
}

impl<const D: usize, K: Basic> TensorTuple for Tensor<D, K> {
    fn flatten_into(self, tensors: &mut Vec<DispatchTensor>) {
        tensors.push(self.into_dispatch());
    }

    fn rebuild(tensors: &mut impl Iterator<Item = DispatchTensor>) -> Self {
        Self::from_dispatch(tensors.next().expect("there is a tensor for each member"))
    }
}

impl<T: TensorTuple, const N: usize> TensorTuple for [T; N] {
    fn flatten_into(self, tensors: &mut Vec<DispatchTensor>) {
        self.into_iter().for_each(|member| member.flatten_into(tensors));
    }

    fn rebuild(tensors: &mut impl Iterator<Item = DispatchTensor>) -> Self {
        std::array::from_fn(|_| T::rebuild(tensors))
    }
}

macro_rules! tuples {
    ($(($($member:ident $index:tt),+))*) => {$(
        impl<$($member: TensorTuple),+> TensorTuple for ($($member,)+) {
            fn flatten_into(self, tensors: &mut Vec<DispatchTensor>) {
                $(self.$index.flatten_into(tensors);)+
            }

            fn rebuild(tensors: &mut impl Iterator<Item = DispatchTensor>) -> Self {
                ($($member::rebuild(tensors),)+)
            }
        }
    )*};
}
tuples!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5));
