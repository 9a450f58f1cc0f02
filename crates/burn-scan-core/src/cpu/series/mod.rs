//! The Gaussian series, fused into one pass.
//!
//! The series maps each row of `x` to a sum of curves, one for each mode. A mode's input is one
//! column of the row, or a weighted mixture of all columns. Its curve is a Gaussian envelope times
//! a polynomial:
//!
//! ```text
//! u = (input - centre) / width        curve = exp(-u²/2) · Σ_k w[k] · u^k / √(k!)
//! ```
//!
//! A curve has only a few terms, which leaves nothing to vectorise within it. So vectors run across
//! rows. A block of rows is transposed into scratch, and everything from the mixing to the sum over
//! modes happens there.
//!
//! `coefficients` prepares the parameters and evaluates one mode, and `block` holds the rows.
//! `forward`, `backward` and `columns` compute the sums, their gradients and their Jacobians. `row`
//! evaluates a single row, with vectors across modes.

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
