//! Runs the built-in ops on a server's own kernels, through Burn's remote backend.
//!
//! On a plain Burn server every op is made of Burn's ops, which is correct but slow. A server that
//! calls `register_ops` runs this crate's kernels, forward and backward, for each client that
//! asks for them with [`use_server_kernels`].

mod error;
mod greeting;
#[cfg(feature = "remote-server")]
mod server;

use burn::{backend::DispatchDevice, tensor::Device};
pub use error::NoServerKernels;
#[cfg(feature = "remote-server")]
pub use server::register_ops;

use crate::kernels::Kernels;

/// Sends the built-in ops on this remote device to its server's kernels from now on.
///
/// Your own operators, recurrences and closures are still made of Burn's ops, since the server does
/// not have their code.
///
/// # Errors
///
/// If the server has not registered the ops of this version of the crate.
///
/// A Burn server cannot be asked which ops it has. If it is sent an op that it does not know, it
/// closes the connection, and Burn never opens that device again. So after
/// [`NoServerKernels::NoReply`] this process can no longer use the device. That risk is why the ops
/// never look for a server's kernels by themselves.
pub fn use_server_kernels(device: &Device) -> Result<(), NoServerKernels> {
    let device = device.clone().without_autodiff();
    let dispatch @ DispatchDevice::Remote(remote) = device.as_dispatch() else {
        return Err(NoServerKernels::NotRemote);
    };
    Kernels::set_for_remote(dispatch, None);
    let kernels = greeting::request(remote)?;
    Kernels::set_for_remote(dispatch, Some(kernels));
    Ok(())
}
