//! The server's side of the remote ops.

use burn::{
    backend::{self, DispatchDevice},
    server::RemoteServer,
    tensor::Device,
};
use burn_ir::BackendIr;

use super::greeting::{self, GREET};
use crate::{
    backend::{
        ScanGradients,
        remote::{RUN, from_scalars},
    },
    kernels::Kernels,
};

/// Lets the server's clients run the built-in ops on its kernels.
///
/// `device` is any one of the server's devices, which all have the same backend. If you also call
/// `RemoteServer::with_custom_ops`, call it first, because it replaces all the ops that were
/// registered before it.
///
/// ```
/// use burn::{server::RemoteServer, tensor::Device};
///
/// let device = Device::flex();
/// let server = burn_scan::remote::register_ops(RemoteServer::new([device.clone()]), &device);
/// ```
///
/// # Panics
///
/// If this crate has no kernels for the device's backend, or was built without the feature for that
/// backend.
#[track_caller]
pub fn register_ops(server: RemoteServer, device: &Device) -> RemoteServer {
    match device.clone().without_autodiff().as_dispatch() {
        #[cfg(feature = "flex")]
        DispatchDevice::Flex(_) => register_for::<backend::Flex>(server),
        #[cfg(feature = "ndarray")]
        DispatchDevice::NdArray(_) => register_for::<backend::NdArray>(server),
        #[cfg(feature = "cube")]
        DispatchDevice::Cube(_) => register_for::<backend::Cube>(server),
        other => panic!(
            "register_ops: there are no kernels for {other:?}; turn on burn-scan's feature for it"
        ),
    }
}

fn register_for<B: BackendIr + ScanGradients>(server: RemoteServer) -> RemoteServer
where
    DispatchDevice: From<B::Device>,
{
    let server = server.with_custom_op::<B, _>(GREET, |handles, description, device| {
        let kernels = Kernels::of_device(&device.clone().into()).expect("the backend has kernels");
        let data = greeting::reply(kernels);
        handles
            .register_int_tensor::<B>(&description.outputs[0].id, B::int_from_data(data, device));
    });
    server.with_custom_op::<B, _>(RUN, |handles, description, _| {
        from_scalars(&description.scalars).run::<B>(description, handles);
    })
}
