//! A list of tensors that can cross Burn's dispatch boundary, which a `Vec` cannot.

use burn::backend::{
    Backend, BackendTensor, Dispatch, DispatchAutodiffContext, DispatchTensor, DispatchTensorKind,
    ExtensionType, TensorMetadata,
};

use crate::{call::List, cpu::HostTensor};

pub(crate) struct Tensors<B: Backend>(pub List<BackendTensor<B>>);

impl Tensors<Dispatch> {
    pub fn new(tensors: impl IntoIterator<Item = DispatchTensor>) -> Self {
        Self(tensors.into_iter().map(tag).collect())
    }

    pub fn into_inner(self) -> impl Iterator<Item = DispatchTensor> {
        self.0.into_iter().map(untag)
    }

    fn iter(&self) -> impl Iterator<Item = &DispatchTensor> {
        self.0.iter().map(peek)
    }
}

impl<T: HostTensor, B: OneTensorType<T>> Tensors<B>
where
    B: Backend<FloatTensorPrimitive = T>,
{
    pub(super) fn from_host(tensors: impl IntoIterator<Item = T>) -> Self {
        Self(tensors.into_iter().map(tag).collect())
    }

    pub(super) fn into_host(self) -> List<T> {
        self.0.into_iter().map(untag).collect()
    }
}

impl<B: Backend> ExtensionType<B> for Tensors<B> {
    type Target = Tensors<Dispatch>;

    fn map_to_dispatch<F>(self, kind: F, autodiff: DispatchAutodiffContext) -> Self::Target
    where
        F: Fn(BackendTensor<B>) -> DispatchTensorKind,
    {
        Tensors::new(
            self.0.into_iter().map(|tensor| DispatchTensor { kind: kind(tensor), autodiff }),
        )
    }

    fn map_from_dispatch<F>(target: Self::Target, unwrap: F) -> Self
    where
        F: Fn(DispatchTensor) -> BackendTensor<B>,
    {
        Self(target.into_inner().map(unwrap).collect())
    }

    fn routing_tensor(target: &Self::Target) -> Option<&DispatchTensor> {
        target.iter().next()
    }

    fn routing_float_tensor(target: &Self::Target) -> Option<&DispatchTensor> {
        target.iter().find(|tensor| tensor.dtype().is_float())
    }

    fn autodiff_context(target: &Self::Target) -> DispatchAutodiffContext {
        target
            .iter()
            .map(|tensor| tensor.autodiff)
            .fold(Default::default(), DispatchAutodiffContext::merge)
    }
}

/// A backend whose float, int and bool tensors are all `T`.
pub(crate) trait OneTensorType<T>:
    Backend<FloatTensorPrimitive = T, IntTensorPrimitive = T, BoolTensorPrimitive = T>
{
}

impl<T, B> OneTensorType<T> for B where
    B: Backend<FloatTensorPrimitive = T, IntTensorPrimitive = T, BoolTensorPrimitive = T>
{
}

fn tag<T: TensorMetadata, B: OneTensorType<T>>(tensor: T) -> BackendTensor<B> {
    match tensor.dtype() {
        dtype if dtype.is_float() => BackendTensor::Float(tensor),
        dtype if dtype.is_bool() => BackendTensor::Bool(tensor),
        _ => BackendTensor::Int(tensor),
    }
}

fn untag<T, B: OneTensorType<T>>(tensor: BackendTensor<B>) -> T {
    match tensor {
        BackendTensor::Float(tensor) | BackendTensor::Int(tensor) | BackendTensor::Bool(tensor) => {
            tensor
        }
        BackendTensor::Autodiff(tensor) => tensor.into_primitive(),
        BackendTensor::Quantized(_) => unreachable!("ops refuse quantized tensors"),
    }
}

fn peek<T, B: OneTensorType<T>>(tensor: &BackendTensor<B>) -> &T {
    match tensor {
        BackendTensor::Float(tensor) | BackendTensor::Int(tensor) | BackendTensor::Bool(tensor) => {
            tensor
        }
        BackendTensor::Autodiff(tensor) => tensor.primitive(),
        BackendTensor::Quantized(_) => unreachable!("ops refuse quantized tensors"),
    }
}

pub(super) fn is_strided<T: HostTensor, B: OneTensorType<T>>(tensor: &BackendTensor<B>) -> bool {
    !peek(tensor).storage().is_row_major()
}
