//! Times this library against its peers: PyTorch, JAX, Numba, ONNX Runtime and Burn's own ops.
//! Start it with `benches/run peers`.
//!
//! A *row* is one problem to time, such as `cumsum` on a given shape and dtype, and becomes a row
//! of the printed tables. A *suite* is a named set of rows.

#![allow(deprecated, reason = "Burn deprecates NdArray")]

mod cells;
mod contenders;
mod inputs;
#[path = "../../examples/kalman/mobius.rs"]
mod mobius;
mod python;
mod report;
mod row;
mod schedule;
mod sequences;
mod suites;
mod timing;

use std::{collections::BTreeMap, fs, path::PathBuf};

use anyhow::{Result, ensure};
use burn::tensor::Tensor;
use clap::Parser;
use contenders::Contender;
use inputs::Inputs;
use python::Python;
use report::Measurement;
use row::Row;
use suites::Suite;

#[derive(Parser)]
struct Arguments {
    /// The suites to run.
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "fixed,floor,small,features,filter,cells,sequences,drawn-sequences,decoding,sweep"
    )]
    suites: Vec<Suite>,
    /// The seed that rows are drawn from.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many rows the sweep draws.
    #[arg(long, default_value_t = 100)]
    rows: usize,
    /// Runs only rows whose description contains this.
    #[arg(long, default_value = "")]
    only: String,
    /// Estimates how the large rows would scale to 16 and 64 threads, instead of timing the peers.
    #[arg(long)]
    schedule: bool,
    /// A Python interpreter that has the peers installed. Without one, Burn is the only peer.
    #[arg(long)]
    python: Option<PathBuf>,
    /// A folder for results.json, tables.md and chart.svg.
    #[arg(long, default_value = "target/peers")]
    output: PathBuf,
    /// `cargo bench` passes this flag, and it is ignored.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let rows_of = |suite: Suite| {
        let rows = suite.rows(arguments.seed, arguments.rows).into_iter();
        rows.filter(|row| row.to_string().contains(&arguments.only))
    };
    if arguments.schedule {
        print!("{}", schedule::table(arguments.suites.into_iter().flat_map(rows_of)));
        return Ok(());
    }
    let mut python = arguments.python.map(Python::new).transpose()?;
    let mut measurements = Vec::new();
    for suite in arguments.suites {
        for row in rows_of(suite) {
            let (inputs, is_rust_only) =
                (Inputs::draw(&row), matches!(suite, Suite::Floor | Suite::Decoding));
            for backward in [false, true]
                .into_iter()
                .filter(|&backward| !backward || row.dtype.is_float() && !is_rust_only)
            {
                let peers = python.as_mut().filter(|_| !is_rust_only);
                let measurement = measure(suite, &row, &inputs, backward, peers)?;
                eprintln!("{measurement}");
                measurements.push(measurement);
            }
        }
    }

    let tables = report::tables(&mut measurements);
    println!("{tables}");
    fs::create_dir_all(&arguments.output)?;
    fs::write(arguments.output.join("tables.md"), tables)?;
    fs::write(arguments.output.join("results.json"), serde_json::to_string_pretty(&measurements)?)?;
    python.map(|python| python.draw_chart(&arguments.output)).transpose()?;
    let wrong: Vec<_> =
        measurements.iter().filter(|found| found.disagrees).map(|found| &found.row).collect();
    ensure!(wrong.is_empty(), "our results differ from the f64 reference on {wrong:?}");
    Ok(())
}

fn measure(
    suite: Suite,
    row: &Row,
    inputs: &Inputs,
    backward: bool,
    python: Option<&mut Python>,
) -> Result<Measurement> {
    let leaves = if backward { inputs.tracked() } else { inputs.clone() };
    let time = |contender: &Contender| match backward {
        true => timing::median_seconds(|| Tensor::<3>::from_dispatch(contender()).backward()),
        false => timing::median_seconds(contender),
    };
    let ours = contenders::ours(row, &leaves);
    let mut measurement = Measurement {
        suite,
        row: row.to_string(),
        backward,
        ours: row.tuning().apply(|| time(&ours)),
        over_loop: contenders::plain_loop(row, inputs)
            .filter(|_| !backward)
            .map(|own| timing::median_ratio(&ours, own)),
        over_copy: (suite == Suite::Floor).then(|| {
            timing::median_ratio(
                &ours,
                timing::copier(
                    inputs.bytes_read(),
                    row.shape.iter().product::<usize>() * row.dtype.size(),
                ),
            )
        }),
        peers: BTreeMap::from_iter(
            contenders::burn(row, &leaves).map(|burn| ("Burn".into(), time(&burn))),
        ),
        inaccurate: Vec::new(),
        disagrees: false,
    };
    if let Some(python) = python {
        let output = row.tuning().apply(&ours);
        let results = if backward { leaves.gradients(output) } else { vec![output] };
        let reply = python.compare(row, inputs, backward, results)?;
        measurement.peers.extend(reply.seconds);
        (measurement.inaccurate, measurement.disagrees) = (reply.inaccurate, !reply.agrees);
    }
    Ok(measurement)
}
