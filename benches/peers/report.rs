//! Formats the measurements as a Markdown table for each suite, with our smallest speed-ups first.

use std::{collections::BTreeMap, fmt};

use serde::Serialize;

use crate::suites::Suite;

/// The timings of one row, in seconds.
#[derive(Serialize)]
pub struct Measurement {
    pub suite: Suite,
    pub row: String,
    pub backward: bool,
    pub ours: f64,
    /// Our time divided by that of copying as many bytes. Only the `Floor` suite measures it.
    pub over_copy: Option<f64>,
    /// Our time divided by that of a plain Rust loop. It is measured only for a cell on one lane.
    pub over_loop: Option<f64>,
    pub peers: BTreeMap<String, f64>,
    pub inaccurate: Vec<String>,
    pub disagrees: bool,
}

impl Measurement {
    fn fastest_peer(&self) -> Option<(&String, f64)> {
        self.peers.iter().map(|(name, &seconds)| (name, seconds)).min_by(|p, q| p.1.total_cmp(&q.1))
    }

    fn speed_up(&self) -> Option<f64> {
        self.fastest_peer().map(|(_, seconds)| seconds / self.ours)
    }
}

const HEADER: &str = "| Row | Pass | Ours | Fastest peer | Its time | Speed-up |";
const RULE: &str = "|---|---|--:|---|--:|--:|";

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pass = if self.backward { "with backward" } else { "forward" };
        write!(f, "| {} | {pass} | {} |", self.row, duration(self.ours))?;
        match self.fastest_peer() {
            Some((name, seconds)) => {
                let mark = if self.inaccurate.contains(name) { " †" } else { "" };
                write!(f, " {name}{mark} | {} | {:.2} |", duration(seconds), seconds / self.ours)?;
            }
            None => write!(f, " | | |")?,
        }
        self.over_copy.or(self.over_loop).map_or(Ok(()), |ratio| write!(f, " {ratio:.2} |"))
    }
}

pub fn tables(measurements: &mut [Measurement]) -> String {
    let rank = |found: &Measurement| found.speed_up().unwrap_or(f64::INFINITY);
    measurements.sort_by(|p, q| p.suite.cmp(&q.suite).then(rank(p).total_cmp(&rank(q))));
    let table = |suite: &[Measurement]| {
        let speed_ups: Vec<f64> = suite.iter().filter_map(Measurement::speed_up).collect();
        let mean =
            (speed_ups.iter().map(|ratio| ratio.ln()).sum::<f64>() / speed_ups.len() as f64).exp();
        let lost = speed_ups.iter().filter(|&&ratio| ratio * 1.1 < 1.0).count();
        let [title, rule] = match suite[0].suite {
            Suite::Floor => [" Time over a copy |", "--:|"],
            Suite::Cells => [" Time over a Rust loop |", "--:|"],
            _ => [""; 2],
        };
        let rows: String = suite.iter().map(|found| format!("{found}\n")).collect();
        format!(
            "### {:?}\n\nGeometric mean {mean:.2}× the fastest peer over {} rows; {lost} more than 10% slower.\n\n{HEADER}{title}\n{RULE}{rule}\n{rows}\n",
            suite[0].suite,
            speed_ups.len(),
        )
    };
    measurements.chunk_by(|p, q| p.suite == q.suite).map(table).collect()
}

fn duration(seconds: f64) -> String {
    let (value, unit) = if seconds < 1e-3 { (seconds * 1e6, "µs") } else { (seconds * 1e3, "ms") };
    let decimals = [100.0, 10.0].into_iter().filter(|&limit| value < limit).count();
    format!("{value:.decimals$} {unit}")
}
