//! What a server tells a client about its kernels.
//!
//! A custom operation can only reply with tensors whose shapes the client knows. So the reply is
//! CBOR in a tensor of a fixed size, with one byte in each element.

use burn::{
    backend::{BackendTensor, DispatchTensor, DispatchTensorKind, RemoteDevice},
    remote::CustomOpClient,
    tensor::{DType, Int, Tensor},
};
use burn_ir::{CustomOpIr, TensorIr};

use super::error::{NoServerKernels, VERSION};
use crate::kernels::Kernels;

/// The id of the custom operation that asks for a greeting.
pub(super) const GREET: &str = "burn_scan::greet";

const BYTES: usize = 256;

/// Asks the device's server for its greeting.
pub(super) fn request(device: &RemoteDevice) -> Result<Kernels, NoServerKernels> {
    let client = CustomOpClient::new(device);
    let output = TensorIr::uninit(client.create_empty_handle(), [BYTES].into(), DType::I32);
    let reply = client.register(CustomOpIr::new(GREET, &[], &[output])).remove(0);
    let kind = DispatchTensorKind::Remote(BackendTensor::Int(reply));
    let reply =
        Tensor::<1, Int>::from_dispatch(DispatchTensor { kind, autodiff: Default::default() });
    let bytes: Vec<u8> = reply.try_into_vec_as().map_err(no_reply)?;

    // The version comes first, since the format of the rest depends on it.
    let mut unread = &bytes[..];
    let version: String = ciborium::from_reader(&mut unread).map_err(no_reply)?;
    if version != VERSION {
        return Err(NoServerKernels::OtherVersion(version));
    }
    ciborium::from_reader(unread).map_err(no_reply)
}

/// The greeting of a server that has these kernels.
#[cfg(feature = "remote-server")]
pub(super) fn reply(kernels: Kernels) -> burn::tensor::TensorData {
    let mut bytes = [0; BYTES];
    let mut unwritten = &mut bytes[..];
    ciborium::into_writer(VERSION, &mut unwritten).expect("a greeting is short");
    ciborium::into_writer(&kernels, unwritten).expect("a greeting is short");
    bytes.map(i32::from).into()
}

fn no_reply(cause: impl ToString) -> NoServerKernels {
    NoServerKernels::NoReply(cause.to_string())
}
