//! Lists of tensors that can cross Burn's dispatch boundary, which a `Vec` cannot.

use burn::backend::{
    Backend, BackendTensor, Dispatch, DispatchAutodiffContext, DispatchTensor, DispatchTensorKind,
    ExtensionType, TensorMetadata,
};

/// The operands or results of an op. In their order, floats come first, then integers.
pub(crate) struct Tensors<B: Backend> {
    pub floats: Vec<B::FloatTensorPrimitive>,
    pub integers: Vec<B::IntTensorPrimitive>,
    pub mask: Option<B::BoolTensorPrimitive>,
}

impl<B: Backend> Tensors<B> {
    pub fn of_floats(floats: Vec<B::FloatTensorPrimitive>) -> Self {
        Self { floats, integers: Vec::new(), mask: None }
    }
}

/// These methods are for backends that use one type for float, integer and Bool tensors.
impl<T: TensorMetadata, B> Tensors<B>
where
    B: Backend<FloatTensorPrimitive = T, IntTensorPrimitive = T, BoolTensorPrimitive = T>,
{
    pub fn new(mut numbers: Vec<T>, mask: Option<T>) -> Self {
        let integers = numbers
            .split_off(numbers.iter().take_while(|number| number.dtype().is_float()).count());
        Self { floats: numbers, integers, mask }
    }

    /// The floats and integers.
    pub fn into_numbers(mut self) -> Vec<T> {
        self.floats.append(&mut self.integers);
        self.floats
    }

    /// The floats, the integers and the mask.
    #[cfg(any(feature = "cube", feature = "remote"))]
    pub fn into_all(self) -> Vec<T> {
        self.floats.into_iter().chain(self.integers).chain(self.mask).collect()
    }
}

impl<B: Backend> ExtensionType<B> for Tensors<B> {
    type Target = Tensors<Dispatch>;

    fn map_to_dispatch<F>(self, kind: F, autodiff: DispatchAutodiffContext) -> Self::Target
    where
        F: Fn(BackendTensor<B>) -> DispatchTensorKind,
    {
        let wrap = |tensor| DispatchTensor { kind: kind(tensor), autodiff };
        Tensors {
            floats: converted(self.floats, |tensor| wrap(BackendTensor::Float(tensor))),
            integers: converted(self.integers, |tensor| wrap(BackendTensor::Int(tensor))),
            mask: self.mask.map(|tensor| wrap(BackendTensor::Bool(tensor))),
        }
    }

    fn map_from_dispatch<F>(target: Self::Target, unwrap: F) -> Self
    where
        F: Fn(DispatchTensor) -> BackendTensor<B>,
    {
        Self {
            floats: converted(target.floats, |tensor| unwrap(tensor).float()),
            integers: converted(target.integers, |tensor| unwrap(tensor).int()),
            mask: target.mask.map(|tensor| unwrap(tensor).bool()),
        }
    }

    fn routing_tensor(target: &Self::Target) -> Option<&DispatchTensor> {
        target.floats.first().or(target.integers.first())
    }

    fn routing_float_tensor(target: &Self::Target) -> Option<&DispatchTensor> {
        target.floats.first()
    }

    fn autodiff_context(target: &Self::Target) -> DispatchAutodiffContext {
        let all = target.floats.iter().chain(&target.integers).chain(&target.mask);
        all.map(|tensor| tensor.autodiff).fold(Default::default(), DispatchAutodiffContext::merge)
    }
}

/// Maps a `Vec` into a new one. `collect` would reuse the allocation and then resize it, which
/// takes a tenth of the time of a small op.
pub(crate) fn converted<A, B>(items: Vec<A>, convert: impl FnMut(A) -> B) -> Vec<B> {
    let mut results = Vec::with_capacity(items.len());
    results.extend(items.into_iter().map(convert));
    results
}
