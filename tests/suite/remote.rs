//! Runs the shared test suites on Burn's remote backend, against a server process on loopback.

mod closures;
mod data_parallel;
mod device_filter;
mod matrix_scans;
mod recurrences;
mod reductions;
mod remote_kernels;
mod scans;
#[allow(dead_code, reason = "parts of it serve only the CPU's suites")]
mod support;
#[path = "remote_target.rs"]
mod target;
mod windowed;
