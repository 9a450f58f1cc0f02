//! The Gaussian series, in one pass.
//!
//! A mode's curve is a windowed sum with one start and a few terms, which leaves nothing to
//! vectorise along its own axis. So vectors run across rows. A block of rows is copied into scratch
//! a column at a time, and everything from the mixing to the sum over modes happens there.

#[cfg(feature = "cpu")]
mod backward;
#[cfg(feature = "cpu")]
mod block;
mod call;
mod coefficients;
#[cfg(feature = "cpu")]
mod columns;
#[cfg(feature = "cpu")]
mod forward;
mod row;

pub use call::{SeriesCall, SeriesOperands};
pub use row::RowSeries;
#[cfg(feature = "cpu")]
pub use {backward::backward, columns::columns, forward::forward};
