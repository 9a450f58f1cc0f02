//! The engine for backends that have no kernels of ours: plain tensor ops, in the widest float
//! that the device has, differentiated by Burn.

mod link;
mod matrix_scan;
mod recur;
mod replay;
mod scan;
mod windowed;

pub(crate) use matrix_scan::matrix_scan;
pub(crate) use scan::scan;
pub(crate) use windowed::windowed_sum;
