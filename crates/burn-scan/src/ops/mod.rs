//! The public ops. Each validates its arguments once, and hands a call to an engine.

pub(crate) mod check;
mod custom;
mod options;
mod prefix;
mod recurrence;
mod reduce;
mod request;
mod windowed;

pub use custom::{reduce, scan, scan_with_state};
pub use options::Scan;
pub use prefix::{
    cummax, cummax_with_indices, cummin, cummin_with_indices, cumprod, cumsum, logcumsumexp,
};
pub use recurrence::{
    complex_recurrence, complex_recurrence_with_state, linear_recurrence,
    linear_recurrence_with_state,
};
pub use reduce::{Reduce, array_reduce};
pub use windowed::{Window, windowed_cumprod_sum};
