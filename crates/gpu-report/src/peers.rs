//! Times PyTorch and JAX, where `python3` or the interpreter in `PYTHON` has them.

use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::{
    problems::{HEAD, ORDER, Problem, STATE, WINDOW},
    timing::{SAMPLE_SECONDS, SAMPLES, SLOW_SECONDS},
};

/// The library's time for each problem, or `None` where it cannot run one. With `on_cpu` the
/// library runs on the CPU, for comparison with the CPU engine or a software adapter.
pub fn seconds(library: &str, problems: &[Problem], on_cpu: bool) -> Vec<Option<f64>> {
    run(library, problems, on_cpu).unwrap_or_else(|error| {
        eprintln!("skipped {library}: {error}");
        vec![None; problems.len()]
    })
}

fn run(library: &str, problems: &[Problem], on_cpu: bool) -> Result<Vec<Option<f64>>> {
    let describe = |p: &Problem| json!([format!("{:?}", p.op), p.shape, p.backward]);
    let request = json!({
        "library": library,
        "on_cpu": on_cpu,
        "sample_seconds": SAMPLE_SECONDS,
        "samples": SAMPLES,
        "slow_seconds": SLOW_SECONDS,
        "window": WINDOW,
        "order": ORDER,
        "state": STATE,
        "head": HEAD,
        "problems": problems.iter().map(describe).collect::<Vec<_>>(),
    });
    let output = Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()))
        .args(["-c", include_str!("peers.py"), &request.to_string()])
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "Python ended with {}", output.status);
    Ok(serde_json::from_slice(&output.stdout)?)
}
