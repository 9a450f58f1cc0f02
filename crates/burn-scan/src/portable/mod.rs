//! The engine for backends that have no kernels of ours, and for calls that exceed a GPU's limits.
//!
//! Every op here is made of Burn's own tensor ops, so it runs anywhere and Burn differentiates it.
//! Scans and windowed sums work in the widest float that the device has.
//!
//! `replay` evaluates an operator's tape on tensors. `scan` uses that in a parallel scan, and
//! `recur` in a loop over the steps. `windowed` and `matrix_scan` follow their ops' definitions.
//! `link` makes sure that every operand gets a gradient.

mod link;
mod matrix_scan;
mod recur;
mod replay;
mod scan;
mod windowed;

pub(crate) use matrix_scan::matrix_scan;
pub(crate) use scan::scan;
pub(crate) use windowed::windowed_sum;
