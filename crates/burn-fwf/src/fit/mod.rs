//! The fit that needs no settings.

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
