//! On Burn's remote backend, each op is sent to the server as a custom operation.

use burn::{
    backend::{Remote, TensorMetadata},
    remote::CustomOpClient,
};
use burn_ir::{CustomOpIr, ScalarIr, TensorIr};

use super::{
    Tensors, converted,
    deferred::{Command, Defer, defer_every_op},
};

/// The id of the custom operation that carries a [`Command`].
pub(crate) const RUN: &str = "burn_scan::run";

defer_every_op!(<> Remote);

impl Defer for Remote {
    fn defer(command: Command, tensors: Tensors<Self>) -> Tensors<Self> {
        let tensors = tensors.into_all();
        let client = CustomOpClient::new(&tensors[0].device());
        let inputs = converted(tensors, |tensor| tensor.into_ir());
        let outputs = converted(command.results(inputs[0].dtype), |(shape, dtype)| {
            TensorIr::uninit(client.create_empty_handle(), shape, dtype)
        });
        let operation = CustomOpIr::with_scalars(RUN, &inputs, &outputs, to_scalars(&command));
        Tensors::new(client.register(operation), None)
    }
}

/// Encodes a command. A custom operation takes only tensors and scalars, so the command is written
/// as CBOR and sent as one integer for every eight bytes.
fn to_scalars(command: &Command) -> Vec<ScalarIr> {
    let mut bytes = Vec::new();
    ciborium::into_writer(command, &mut bytes).expect("only built-in programs are sent");
    bytes.resize(bytes.len().next_multiple_of(size_of::<u64>()), 0);
    bytes.as_chunks().0.iter().map(|&word| ScalarIr::UInt(u64::from_le_bytes(word))).collect()
}

/// The inverse of [`to_scalars`].
#[cfg(feature = "remote-server")]
pub(crate) fn from_scalars(scalars: &[ScalarIr]) -> Command {
    let bytes: Vec<u8> = scalars.iter().flat_map(|word| word.elem::<u64>().to_le_bytes()).collect();
    ciborium::from_reader(&bytes[..]).expect("the client has this version of burn-scan")
}
