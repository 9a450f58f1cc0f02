//! Pole banks on host tensors.
//!
//! In a bank with a readout, signals are the lanes. A few poles at a time keep their states in registers through a tile of
//! steps, and add their readout to the tile's outputs, so no pole's states reach memory. `driven` is the bank
//! whose states are its output.

mod backward;
mod driven;
mod forward;
mod panel;
mod poles;
mod row;

pub(crate) use backward::backward;
pub(crate) use driven::driven;
pub(crate) use forward::forward;
pub use row::{RowBank, RowInputBank};
