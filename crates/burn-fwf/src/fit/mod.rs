//! The fit that needs no settings.

mod backtest;
mod candidate;
mod closed_form;
mod design;
mod entry;
mod fallback;
mod folds;
mod intervals;
mod panel;
mod pool;
mod posterior;
mod prepared;
mod recipe;
mod run;
mod search;
mod selection;
mod settings;
mod shared;
mod smoothed;
mod stack;
mod tried_designs;
mod tried_recipes;
mod tuning;
mod weighing;

pub use self::settings::Fit;
