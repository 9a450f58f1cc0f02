//! Times the forecaster and the `fwf` command beside the same jobs in NumPy, Numba and pandas.
//! Start it with `benches/run fitting`.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use burn_fwf::{Fit, Forecaster, Kind, Series};
use clap::Parser;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Random};
use serde::Deserialize;

/// The benchmark runs three series, with one length drawn from each of these ranges.
const ROWS: [std::ops::Range<usize>; 3] = [500..2000, 20_000..80_000, 500_000..1_500_000];
const HORIZON: usize = 48;

#[derive(Parser)]
struct Arguments {
    /// The seed that sizes and series are drawn from.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// A Python interpreter that has NumPy, Numba and pandas.
    #[arg(long)]
    python: PathBuf,
    /// The path of a release build of the `fwf` command.
    #[arg(long, default_value = "target/release/fwf")]
    fwf: PathBuf,
    /// `cargo bench` passes this flag, and it is ignored.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Deserialize)]
struct Outcome {
    seconds: BTreeMap<String, f64>,
    /// The error of predictions one step ahead, on the rows that were not used for fitting.
    rmse: f64,
}

fn main() -> Result<()> {
    let Arguments { seed, python, fwf, .. } = Arguments::parse();
    let (mut random, mut table) = (Random::seed_from_u64(seed), BTreeMap::<_, String>::new());
    let mut header = String::from("| Job |");
    for rows in ROWS {
        let (rows, lags) = (random.random_range(rows), random.random_range(4..25));
        let (folder, [u, y]) = (tempfile::tempdir()?, plant(rows + rows / 4, &mut random));
        let recordings = [("old.csv", 0..rows), ("new.csv", rows..y.len())].map(|(name, rows)| {
            let lines = rows.clone().map(|t| format!("{t},{},{}\n", u[t], y[t]));
            fs::write(folder.path().join(name), format!("t,u,y\n{}", String::from_iter(lines)))?;
            let series = Series::new(&y[rows.clone()]).with_input("u", &u[rows.clone()]);
            anyhow::Ok(series.starting_at(rows.start as i64))
        });
        let [old, new] = recordings;

        let mut ours = library(folder.path(), lags, &old?, &new?)?;
        ours.seconds.extend(commands(folder.path(), lags, &fwf.canonicalize()?)?);
        let theirs = peers(folder.path(), lags, &python)?;
        ensure!(ours.rmse < 1.1 * theirs.rmse, "RMSE {} against {}", ours.rmse, theirs.rmse);
        header += &format!(" {rows} rows, {lags} lags | Speed-up |");
        for (job, seconds) in ours.seconds {
            let cells =
                format!(" {:.2} ms | {:.1} |", 1e3 * seconds, theirs.seconds[&job] / seconds);
            *table.entry((job.starts_with("fwf"), job)).or_default() += &cells;
        }
    }
    println!("{header}\n|---|{}", "--:|".repeat(2 * ROWS.len()));
    table.iter().for_each(|((_, job), cells)| println!("| `{job}` |{cells}"));
    Ok(())
}

/// Simulates a stable nonlinear system. Returns its input and its output, rounded to six decimals.
fn plant(rows: usize, random: &mut Random) -> [Vec<f64>; 2] {
    let rounded = |value: f64| (value * 1e6).round() / 1e6;
    let u: Vec<f64> = (0..rows).map(|_| rounded(random.random_range(-2.0..2.0))).collect();
    let mut y = vec![0.0f64; rows];
    for t in 2..rows {
        let noise = random.random_range(-0.2..0.2);
        y[t] = rounded(0.6 * y[t - 1] - 0.3 * y[t - 2].sin() + u[t - 1].tanh() + noise);
    }
    [u, y]
}

fn library(folder: &Path, lags: usize, old: &Series, new: &Series) -> Result<Outcome> {
    let fit = || Fit::new().kind(Kind::Additive).lags(lags).run(std::slice::from_ref(old));
    let (model, path) = (fit()?, folder.join("library.fwf"));
    model.save(&path)?;
    let seconds = [
        ("Fit::run", median_seconds(|| Ok(fit()?))?),
        ("predict", median_seconds(|| Ok(model.predict(old)?))?),
        ("simulate", median_seconds(|| Ok(model.simulate(old, model.warm_up())?))?),
        ("update", median_seconds(|| Ok(model.clone().update(new, 0.0)?))?),
        ("load", median_seconds(|| Ok(Forecaster::load(&path)?))?),
    ];
    let errors = model.predict(new)?.into_iter().zip(new.target()).skip(lags);
    let squares: Vec<f64> = errors.map(|(predicted, y)| (predicted.value - y).powi(2)).collect();
    let rmse = (squares.iter().sum::<f64>() / squares.len() as f64).sqrt();
    Ok(Outcome { seconds: seconds.map(|(job, seconds)| (job.into(), seconds)).into(), rmse })
}

fn commands(folder: &Path, lags: usize, fwf: &Path) -> Result<Vec<(String, f64)>> {
    let jobs = [
        ("fwf fit", format!("old.csv --input u --model additive --lags {lags} --output model")),
        ("fwf predict", "model old.csv".into()),
        ("fwf predict --simulate", "model old.csv".into()),
        ("fwf forecast", format!("model --horizon {HORIZON} --future new.csv")),
        ("fwf explain", "model --json".into()),
        ("fwf update", "copy new.csv".into()),
    ];
    let time = |(job, arguments): (&str, String)| {
        let mut command = Command::new(fwf);
        command.args(job.split(' ').skip(1).chain(arguments.split(' '))).current_dir(folder);
        command.stdout(Stdio::null());
        let seconds = median_seconds(|| {
            if job == "fwf update" {
                fs::copy(folder.join("model"), folder.join("copy"))?;
            }
            run(&mut command)
        })?;
        Ok((job.into(), seconds))
    };
    jobs.into_iter().map(time).collect()
}

fn peers(folder: &Path, lags: usize, python: &Path) -> Result<Outcome> {
    let mut command = Command::new(python);
    command.args(["-c", include_str!("peers.py")]).arg(folder);
    Ok(serde_json::from_slice(&run(command.args([lags, HORIZON].map(|n| n.to_string())))?)?)
}

fn run(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| format!("{:?}", command.get_program()))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

/// Runs `job` at least twice and for at least half a second, and returns its median time.
fn median_seconds<R>(mut job: impl FnMut() -> Result<R>) -> Result<f64> {
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 2 || start.elapsed().as_secs_f64() < 0.5 {
        let begun = Instant::now();
        std::hint::black_box(job()?);
        times.push(begun.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    Ok(times[(times.len() - 1) / 2])
}
