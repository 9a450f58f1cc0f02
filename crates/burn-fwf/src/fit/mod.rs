//! The automatic fit, which turns plain series into a forecaster with no settings.
//!
//! No one kind of model suits every series, and a model's error on its own training rows says
//! little about its forecasts. So a fit builds many candidates, scores them all on the same
//! held-out rows, and averages the best. That weighted average is called the *stack*.
//!
//! `settings.rs` holds the user's settings, and `run.rs` drives these steps:
//!
//! - **Prepare.** `prepared.rs` checks the series and repairs its anomalies. `transform_choice.rs`
//!   chooses the target's transform, from the evidence that `smoothing_grid.rs` computes.
//! - **Split.** `folds.rs` holds out the latest rows, and `search.rs` gathers the context that the
//!   later steps share.
//! - **Propose.** A design (`design.rs`) says what a candidate reads and predicts. `design_grid.rs`
//!   lists the linear and additive designs to try, and `mixed_grid.rs` the mixed models.
//! - **Fit.** `pool.rs` fits every candidate (`candidate.rs`). Linear and additive ones are solved
//!   by `closed_form.rs` and `tuning.rs`, and mixed ones are trained by `mixed.rs`.
//! - **Score.** `scoring.rs` gets each candidate's errors from `backtest.rs`, and rejects those
//!   that diverge. `fallback.rs` backs a model that has modes with a linear one.
//! - **Combine.** `selection.rs` builds the stack and its report, with weights from `ensemble.rs`
//!   and `stacking.rs`. `intervals.rs` sizes the prediction intervals.
//!
//! `panel.rs` does this for many series at once, and `shared/` adds a filter that is fitted across
//! all of them.

mod backtest;
mod candidate;
mod closed_form;
mod design;
mod design_grid;
mod ensemble;
mod fallback;
mod folds;
mod intervals;
mod mixed;
mod mixed_grid;
mod panel;
mod pool;
mod prepared;
mod run;
mod scoring;
mod search;
mod selection;
mod settings;
mod shared;
mod smoothing_grid;
mod stacking;
mod transform_choice;
mod tuning;

pub use self::settings::Fit;
