//! Runs the built-in ops on a server's own kernels, through Burn's remote backend.
//!
//! On a plain Burn server every op is made of Burn's ops, which is correct but slow. A server that
//! calls `register_ops` runs this crate's kernels, forward and backward, for each client that
//! asks for them with [`use_server_kernels`].

mod greeting;
#[cfg(feature = "remote-server")]
mod server;

use std::{error::Error, fmt};

use burn::{backend::DispatchDevice, tensor::Device};
use greeting::{Greeting, VERSION};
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
    let Greeting { version, kernels } =
        Greeting::request(remote).map_err(NoServerKernels::NoReply)?;
    if version != VERSION {
        return Err(NoServerKernels::OtherVersion(version));
    }
    Kernels::set_for_remote(dispatch, Some(kernels));
    Ok(())
}

/// Why [`use_server_kernels`] failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoServerKernels {
    /// The device is not on a server.
    NotRemote,
    /// The server gave no valid reply, for this reason. A plain Burn server gives none.
    NoReply(String),
    /// The server has this other version of `burn-scan`.
    OtherVersion(String),
}

impl fmt::Display for NoServerKernels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotRemote => write!(f, "the device is not a remote one"),
            Self::NoReply(cause) => write!(
                f,
                "the server did not say which kernels it has, so it may not have called \
                 `burn_scan::remote::register_ops`: {cause}"
            ),
            Self::OtherVersion(version) => {
                write!(f, "the server has burn-scan {version}, but this program has {VERSION}")
            }
        }
    }
}

impl Error for NoServerKernels {}
