//! Fits the forecaster to public data sets with default settings, and prints its test errors next
//! to those of other methods.
//!
//! Start it with `benches/run accuracy FOLDER`.

mod files;
mod module;
mod scoring;
mod speed;

use std::path::{Path, PathBuf};

use anyhow::Result;
use burn_fwf::{Aim, Fit};
use clap::Parser;
use files::Table;
use scoring::{Outcomes, timed};

#[derive(Parser)]
struct Arguments {
    /// The folder that holds the data sets.
    folder: PathBuf,
    /// The random seed of every fit.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The tables to print.
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "one-step,free-run,many-steps,module,closed-form"
    )]
    tables: Vec<Section>,
    /// A Python interpreter that has NumPy, for the closed-form table.
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// `cargo bench` passes this flag, and it is ignored.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Section {
    OneStep,
    FreeRun,
    ManySteps,
    Module,
    ClosedForm,
}

fn main() -> Result<()> {
    let Arguments { folder, seed, tables, python, .. } = Arguments::parse();
    let fit = || Fit::new().seed(seed);
    tables.into_iter().try_for_each(|table| match table {
        Section::OneStep => one_step(&folder, &fit),
        Section::FreeRun => free_run(&folder, &fit),
        Section::ManySteps => many_steps(&folder, &fit),
        Section::Module => module::trained(&folder, seed),
        Section::ClosedForm => speed::closed_form(&python),
    })
}

/// A series to forecast. `rows` holds the first training row, the first test row, and the end of
/// the test rows.
struct Task {
    name: &'static str,
    table: Table,
    rows: [usize; 3],
    lags: usize,
    /// The lowest test error among ridge regression, the classic filter, LightGBM and kernel ridge,
    /// as the mean squared error divided by the variance.
    best_peer: f64,
}

fn tasks(folder: &Path) -> Result<[Task; 7]> {
    let read = |file: &str, columns: &[usize]| Table::read(&folder.join(file), columns, false);
    let task = |name, table, rows, lags, best_peer| Task { name, table, rows, lags, best_peer };
    let tanks =
        read("cascaded_tanks.csv", &[2, 0])?.followed_by(read("cascaded_tanks.csv", &[3, 1])?);
    Ok([
        task("Santa Fe laser", read("santafe_laser.dat", &[0])?, [0, 2000, 4000], 10, 3.84e-3),
        task("Mackey-Glass", read("mg30.dat", &[0])?, [1000, 3000, 5000], 10, 3.48e-5),
        task(
            "Silverbox",
            read("silverbox_SNLS80mV.csv", &[1, 0])?,
            [41_000, 43_000, 45_000],
            5,
            1.5e-6,
        ),
        task("Electricity", read("vic_elec.csv", &[1])?, [0, 2000, 4000], 48, 2.72e-3),
        task("Sunspots", read("sunspots_yearly.csv", &[1])?, [0, 221, 309], 12, 0.144),
        task("Gas furnace", read("gas_furnace.csv", &[1, 0])?, [0, 148, 296], 5, 0.0237),
        task("Cascaded tanks", tanks, [0, 1024, 2048], 5, 8.9e-4),
    ])
}

fn one_step(folder: &Path, fit: &dyn Fn() -> Fit<'static>) -> Result<()> {
    const HORIZON: usize = 12;
    println!(
        "| Series | Lags | Test MSE / variance | Best peer | Ratio | Fit | Coverage | With a horizon of {HORIZON}: at 1 | at {HORIZON} |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    let (mut ratios, mut coverages) = (Vec::new(), [0.0; 3]);
    for Task { name, table, rows: [first, test, end], lags, best_peer } in tasks(folder)? {
        let (model, seconds) = timed(fit().lags(lags), table.series(first..test))?;
        let outcomes = Outcomes::rolling(&model, &table, (test, end), 1, |_| true)?;
        let (further, _) = timed(fit().horizon(HORIZON), table.series(first..test))?;
        let ahead = Outcomes::rolling(&further, &table, (test, end), HORIZON, |_| true)?;
        let covered = [
            outcomes.coverage(&model)?,
            ahead.at_lead(1).coverage(&further)?,
            ahead.at_lead(HORIZON).coverage(&further)?,
        ];
        let (error, [one, near, far]) = (outcomes.mse_over_variance(), covered);
        let ratio = error / best_peer;
        println!(
            "| {name} | {lags} | {error:.2e} | {best_peer:.2e} | {ratio:.2} | {seconds:.1} s | {one:.0}% | {near:.0}% | {far:.0}% |"
        );
        ratios.push(ratio);
        coverages.iter_mut().zip(covered).for_each(|(sum, coverage)| *sum += coverage);
    }
    let mean = ratios[..4].iter().product::<f64>().powf(0.25);
    let [one, near, far] = coverages.map(|sum| sum / ratios.len() as f64);
    println!(
        "\nGeometric mean of the first four ratios: {mean:.2}. Mean coverage: {one:.1}%, {near:.1}%, {far:.1}%.\n"
    );
    Ok(())
}

fn free_run(folder: &Path, fit: &dyn Fn() -> Fit<'static>) -> Result<()> {
    const WARM_UP: usize = 50;
    let read = |file: &str, columns: &[usize]| Table::read(&folder.join(file), columns, false);
    let silverbox = read("silverbox_SNLS80mV.csv", &[1, 0])?;
    let hammerstein = read("wiener_hammerstein.csv", &[1, 0])?;
    let [estimation, validation] =
        [[2, 0], [3, 1]].map(|columns| read("cascaded_tanks.csv", &columns));
    let benchmarks = [
        (
            fit(),
            silverbox.series(40_650..105_712),
            vec![
                ("Silverbox multisine", silverbox.series(105_712..127_400), 0.301),
                ("Silverbox arrow", silverbox.series(100..40_575), 0.26),
            ],
        ),
        (
            fit().memory(8),
            hammerstein.series(5200..105_200),
            vec![(
                "Wiener-Hammerstein, 8 poles a bank",
                hammerstein.series(105_200..184_000),
                0.241,
            )],
        ),
        (
            fit(),
            estimation?.series(0..1024),
            vec![("Cascaded tanks", validation?.series(0..1024), 306.0)],
        ),
    ];
    println!("| Benchmark | Test RMSE, mV | Best published black box | Fit |\n|---|--:|--:|--:|");
    for (fit, training, tests) in benchmarks {
        let (model, seconds) = timed(fit.aim(Aim::Simulation), training)?;
        for (name, test, published) in tests {
            let run = model.simulate(&test, WARM_UP)?;
            let millivolts = 1e3 * Outcomes::new(&run[WARM_UP..], &test.target()[WARM_UP..]).rmse();
            let decimals = if millivolts < 10.0 { 3 } else { 0 };
            println!("| {name} | {millivolts:.decimals$} | {published} | {seconds:.0} s |");
        }
    }
    Ok(())
}

fn many_steps(folder: &Path, fit: &dyn Fn() -> Fit<'static>) -> Result<()> {
    println!("\n| Task | Test error | Fit | Coverage |\n|---|--:|--:|--:|");
    // The file begins at a local midnight, and so does every 48th row until the clocks change.
    let (demand, test) = (Table::read(&folder.join("vic_elec.csv"), &[1, 2, 3], true)?, 35_088);
    let (model, seconds) = timed(fit().horizon(48), demand.series(0..test))?;
    let outcomes =
        Outcomes::rolling(&model, &demand, (test, demand.len()), 48, |row| row % 48 == 0)?;
    let (error, coverage) = (outcomes.percentage_error(), outcomes.coverage(&model)?);
    println!("| Electricity, a day ahead | MAPE {error:.2}% | {seconds:.0} s | {coverage:.0}% |");

    let co2 = Table::read(&folder.join("messy/co2_weekly.csv"), &[1], true)?;
    let test = co2.len() - 260;
    let (model, seconds) = timed(fit().horizon(260), co2.series(0..test))?;
    let outcomes = Outcomes::rolling(&model, &co2, (test, co2.len()), 260, |_| true)?;
    let (error, coverage) = (outcomes.rmse(), outcomes.coverage(&model)?);
    println!(
        "| Weekly CO2, five years ahead | RMSE {error:.2} ppm | {seconds:.0} s | {coverage:.0}% |"
    );
    Ok(())
}
