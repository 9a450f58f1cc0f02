//! Times the filter's closed-form fit to a series, against the same fit in NumPy.

use std::{
    io::Write,
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use burn_fwf::FwfConfig;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::StandardNormal;
use serde::Deserialize;

const LAGS: usize = 30;
const ORDER: usize = 8;
const ROWS: usize = 100_000;

/// What `peers.py` prints: the seconds that each of its jobs took, and the weights that it found.
#[derive(Deserialize)]
struct Peers {
    direct: f64,
    chunked: f64,
    kernel_ridge_grid: f64,
    weights: Vec<f64>,
}

pub fn closed_form(python: &Path) -> Result<()> {
    let normals = Xoshiro256PlusPlus::seed_from_u64(0).sample_iter::<f64, _>(StandardNormal);
    let series: Vec<f64> = normals.take(100 * ROWS).collect();
    let (ours, weights) = median_of(&series[..ROWS], 21)?;
    let (long, _) = median_of(&series, 3)?;
    let peers = ask(python, &series[..ROWS])?;
    let agrees = weights.iter().zip(&peers.weights).all(|(p, q)| (p - q).abs() < 1e-6);
    ensure!(agrees, "our weights differ from NumPy's");

    println!("\n| Closed form, {LAGS} lags, order {ORDER} | Time | Over ours |\n|---|--:|--:|");
    let rows = [
        ("Ours, 100,000 rows", ours),
        ("NumPy, with a matrix of powers", peers.direct),
        ("NumPy, in chunks", peers.chunked),
        ("Ours, 10,000,000 rows", long),
    ];
    for (name, seconds) in rows {
        println!("| {name} | {:.1} ms | {:.0} |", 1e3 * seconds, seconds / ours);
    }
    println!(
        "\nA grid search for kernel ridge on 2,000 rows takes {:.1} s.",
        peers.kernel_ridge_grid
    );
    Ok(())
}

/// Returns the median seconds taken to accumulate the least-squares sums and solve them, and the
/// weights that were found.
fn median_of(series: &[f64], runs: usize) -> Result<(f64, Vec<f64>)> {
    let (config, mut timed) = (FwfConfig::new(LAGS, ORDER), Vec::new());
    for _ in 0..runs {
        let start = Instant::now();
        let moments = config.moments_of_series(&series[..series.len() - 1], &series[1..])?;
        let weights = moments.solve(config.rcond)?;
        timed.push((start.elapsed().as_secs_f64(), weights));
    }
    timed.sort_by(|p, q| p.0.total_cmp(&q.0));
    Ok(timed.swap_remove(runs / 2))
}

fn ask(python: &Path, series: &[f64]) -> Result<Peers> {
    let mut child = Command::new(python)
        .args(["-c", include_str!("peers.py"), &LAGS.to_string(), &ORDER.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .with_context(|| format!("starting {}", python.display()))?;
    let bytes: Vec<u8> = series.iter().flat_map(|value| value.to_ne_bytes()).collect();
    child
        .stdin
        .take()
        .context("there is no pipe")?
        .write_all(&bytes)
        .context("Python needs NumPy")?;
    Ok(serde_json::from_slice(&child.wait_with_output()?.stdout)?)
}
