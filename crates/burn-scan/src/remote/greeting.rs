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
use serde::{Deserialize, Serialize};

use crate::kernels::Kernels;

/// The id of the custom operation that asks for a greeting.
pub(super) const GREET: &str = "burn_scan::greet";

/// The format of commands may change in any release, so the client and the server must have the
/// same version.
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

const BYTES: usize = 256;

#[derive(Serialize, Deserialize)]
pub(super) struct Greeting {
    pub version: String,
    pub kernels: Kernels,
}

impl Greeting {
    pub fn request(device: &RemoteDevice) -> Result<Self, String> {
        let client = CustomOpClient::new(device);
        let output = TensorIr::uninit(client.create_empty_handle(), [BYTES].into(), DType::I32);
        let reply = client.register(CustomOpIr::new(GREET, &[], &[output])).remove(0);
        let kind = DispatchTensorKind::Remote(BackendTensor::Int(reply));
        let reply =
            Tensor::<1, Int>::from_dispatch(DispatchTensor { kind, autodiff: Default::default() });
        let bytes: Vec<u8> = reply.try_into_vec_as().map_err(|error| error.to_string())?;
        ciborium::from_reader(&bytes[..]).map_err(|error| error.to_string())
    }

    #[cfg(feature = "remote-server")]
    pub fn to_data(&self) -> burn::tensor::TensorData {
        let mut bytes = [0; BYTES];
        ciborium::into_writer(self, &mut bytes[..]).expect("a greeting is short");
        bytes.map(i32::from).into()
    }
}
