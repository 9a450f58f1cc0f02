//! The Gaussian series of host tensors, in one pass.
//!
//! A mode's curve is a windowed sum with one start and a few terms, which leaves nothing to
//! vectorise along its own axis. So vectors run across rows. A block of rows is copied into scratch
//! a column at a time, and everything from the mixing to the sum over modes happens there.

mod backward;
mod block;
mod coefficients;
mod columns;
mod forward;
mod row;

pub(crate) use backward::backward;
pub(crate) use columns::columns;
pub(crate) use forward::forward;
pub use row::RowSeries;
