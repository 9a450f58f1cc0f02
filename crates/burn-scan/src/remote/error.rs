//! The ways in which a client can fail to get a server's kernels.

use std::{error::Error, fmt};

/// The format of commands may change in any release, so the client and the server must have the
/// same version.
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Why [`use_server_kernels`](super::use_server_kernels) failed.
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
