//! The public ops.
//!
//! The engines trust their arguments, so each op validates them once, describes the work as a call,
//! and hands that call to an engine. `check` has the rules for arguments. `request` does the rest
//! for every scan and reduction, and `matrix_scan` does it for the selective scan and linear
//! attention. `laws` tests a user's operator before an engine relies on it. Most other files hold
//! one family of ops.

mod attention;
pub(crate) mod check;
mod custom;
mod input_bank;
mod laws;
mod matmul;
mod matrix_scan;
mod modes;
mod options;
mod pole_bank;
mod prefix;
mod recurrence;
mod reduce;
mod request;
mod selective;
mod series;
mod series_columns;
mod stable_poles;
mod windowed;

pub use attention::{Update, linear_attention, linear_attention_with_state};
pub use custom::{recur, recur_with_state, reduce, scan, scan_with_state};
pub use input_bank::InputBank;
pub use modes::Modes;
pub use options::Scan;
pub use pole_bank::{PoleBank, pole_bank, pole_bank_with_state};
pub use prefix::{
    cummax, cummax_with_indices, cummax_with_state, cummin, cummin_with_indices, cummin_with_state,
    cumprod, cumprod_with_state, cumsum, cumsum_with_state, logcumsumexp, logcumsumexp_with_state,
};
pub use recurrence::{
    complex_recurrence, complex_recurrence_with_state, linear_recurrence,
    linear_recurrence_with_state,
};
pub use reduce::{Reduce, array_reduce};
pub use selective::{selective_scan, selective_scan_with_state};
pub use series::{GaussianSeries, gaussian_series};
pub use series_columns::SeriesJacobian;
pub use stable_poles::StablePoles;
pub use windowed::{Window, windowed_cumprod_sum};
