//! The engine's own tests. They need no Burn, so they also run under emulation and sanitisers.

mod custom;
mod fused;
mod long_lanes;
mod matrix_scan;
mod misuse;
mod oracle;
mod parts;
mod scans;
mod support;
mod threads;
mod windowed;
