//! Under Burn's fusion, each op joins the stream as an opaque operation on the inner backend.
//!
//! This module is compiled whether or not fusion is on, because a crate cannot see which of Burn's
//! features are enabled.

use burn_cubecl::CubeBackend;
use burn_fusion::{
    Fusion, FusionBackend,
    custom::{OperationFn, StreamId},
};
use burn_ir::{CustomOpIr, HandleContainer, OperationIr, TensorIr};

use super::{
    ScanGradients, Tensors, converted,
    deferred::{Command, Defer, defer_every_op},
};

/// A backend that has our kernels and that fusion can wrap. Fusion can also wrap the remote
/// backend, which this trait leaves out.
pub(crate) trait InnerBackend: FusionBackend + ScanGradients {}

impl<B: FusionBackend + ScanGradients + IsCube> InnerBackend for B {}

/// Selects `CubeBackend` in the implementation above. Naming it there would not compile with fusion
/// off, because it is then not a `FusionBackend`.
trait IsCube {}

impl IsCube for CubeBackend {}

defer_every_op!(<B: InnerBackend> Fusion<B>);

impl<B: InnerBackend> Defer for Fusion<B> {
    fn defer(command: Command, tensors: Tensors<Self>) -> Tensors<Self> {
        let tensors = tensors.into_all();
        let client = tensors[0].client.clone();
        let inputs = converted(tensors, |tensor| tensor.into_ir());
        let outputs = converted(command.results(inputs[0].dtype), |(shape, dtype)| {
            TensorIr::uninit(client.create_empty_handle(), shape, dtype)
        });
        let description = CustomOpIr::new("burn_scan", &inputs, &outputs);
        let queued = OperationIr::Custom(description.clone());
        let operation = OperationFn(move |handles: &mut HandleContainer<_>| {
            command.clone().run::<B>(&description, handles);
            Ok(())
        });
        Tensors::new(client.register(StreamId::current(), queued, operation), None)
    }
}
