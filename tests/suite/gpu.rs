//! Runs the shared test suites on a GPU. `crates/gpu-report` builds this binary, so that plain
//! `cargo test` needs no GPU.

mod closures;
mod device_filter;
mod gaussian_series;
mod gpu_engine;
mod gpu_limits;
mod hard_cases;
mod matrix_scan_cases;
mod matrix_scans;
mod operators;
mod pole_banks;
mod real;
mod recurrences;
mod reductions;
mod scans;
#[allow(dead_code, reason = "parts of it serve only the CPU's suites")]
mod support;
#[path = "gpu_target.rs"]
mod target;
mod windowed;
mod windowed_overflow;
