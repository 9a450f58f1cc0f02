//! Pole banks.
//!
//! In a bank with a readout, signals are the lanes. A few poles at a time keep their states in registers through a tile of
//! steps, and add their readout to the tile's outputs, so no pole's states reach memory. `driven` is the bank
//! whose states are its output.

#[cfg(feature = "cpu")]
mod backward;
mod call;
#[cfg(feature = "cpu")]
mod driven;
mod drives;
#[cfg(feature = "cpu")]
mod forward;
#[cfg(feature = "cpu")]
mod panel;
mod poles;
mod row;

pub use call::{BankCall, DrivenCall, SLOWEST_LOG_RATE};
pub use row::{RowBank, RowInputBank};
#[cfg(feature = "cpu")]
pub use {
    backward::{Gradients, backward},
    driven::driven,
    forward::forward,
};
