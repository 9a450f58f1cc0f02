//! Pole banks, which are sets of first-order complex filters.
//!
//! Each pole `a` has a complex state that follows `h[t] = a · h[t-1] + drive[t]`. Built from
//! separate ops, a bank would write every pole's state at every step to memory. These kernels keep
//! the states in registers. There are two kinds of bank:
//!
//! - In a bank with a readout, one signal drives every pole, and the output is that signal plus a
//!   weighted sum of the states. The signals are the lanes. A few poles at a time go through a tile
//!   of steps and add their readout to the tile's outputs. See `forward`, `backward` and `panel`.
//! - In an input bank, each pole is driven by its own weighted sum of the inputs, and the states
//!   themselves are the output. The poles are the lanes. See `driven` and `drives`.
//!
//! `poles` has the arithmetic that both kinds share, and `row` takes single steps of either.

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
