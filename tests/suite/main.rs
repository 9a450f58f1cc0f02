//! The workspace's integration tests. They share one binary, because each separate binary would
//! have to link Burn again.

#![allow(deprecated, reason = "Burn deprecates NdArray")]

mod closures;
mod cpu_cases;
mod data_parallel;
mod filter;
mod filter_layer;
mod filter_parts;
mod gaussian_series;
mod gradient_check;
mod hard_cases;
mod matrix_scan_cases;
mod matrix_scans;
mod misuse;
mod operators;
mod pole_banks;
mod real;
mod recurrences;
mod reductions;
mod scans;
mod support;
#[path = "cpu_target.rs"]
mod target;
mod windowed;
mod windowed_overflow;
