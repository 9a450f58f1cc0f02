//! Fits a Functional Wiener Filter to data that was prepared in NumPy, and writes its predictions.
//!
//! The example shows `Fwf::fit`, which finds the filter's weights in closed form by least squares.
//! The input is text matrices, as NumPy's `savetxt` writes them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use burn::tensor::{DType, Device, Tensor, TensorData};
use burn_fwf::FwfConfig;
use clap::Parser;

/// Fits a Functional Wiener Filter in closed form, with no centring, scaling or intercept.
///
/// Reads x.txt (a row of lags on each line), d.txt (a target for each row) and xtest.txt. Writes
/// the predictions for them to y.txt and ytest.txt.
#[derive(Parser)]
struct Arguments {
    /// The folder that holds the three files.
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Features for each lag.
    #[arg(long)]
    order: usize,
    /// The kernel's width.
    #[arg(long, allow_negative_numbers = true)]
    sigma: f64,
    /// Eigenvalues at or below this share of the largest are dropped.
    #[arg(long, default_value_t = 1e-10)]
    rcond: f64,
    /// The folder to write to [default: the input folder].
    #[arg(long)]
    output: Option<PathBuf>,
}

fn main() -> Result<()> {
    run(Arguments::parse())
}

fn run(Arguments { folder, order, sigma, rcond, output }: Arguments) -> Result<()> {
    let [x, d, x_test] = ["x.txt", "d.txt", "xtest.txt"].map(|name| read(&folder.join(name)));
    let (x, d, mut x_test) = (x?, d?, x_test?);
    ensure!(d.dims().contains(&1), "d.txt must be one column or one row, but is {:?}", d.dims());
    let lags = x.dims()[1];
    // `savetxt` writes a single row, such as `x_test[0]`, as a column, so turn it back into a row.
    if lags > 1 && x_test.dims() == [lags, 1] {
        x_test = x_test.transpose();
    }

    let config = FwfConfig::new(lags, order).with_sigma(sigma).with_rcond(rcond);
    let filter = config.init((&x.device(), DType::F64))?;
    let filter = filter.fit(x.clone(), d.flatten(0, 1)).context("cannot fit x.txt to d.txt")?;
    let y_test = filter.forward(x_test).context("xtest.txt does not match x.txt")?;

    let output = output.unwrap_or(folder);
    fs::create_dir_all(&output).with_context(|| format!("cannot create {}", output.display()))?;
    write(&output.join("y.txt"), filter.forward(x)?)?;
    write(&output.join("ytest.txt"), y_test)
}

fn read(path: &Path) -> Result<Tensor<2>> {
    let matrix = fs::read_to_string(path).map_err(Into::into).and_then(|text| parse(&text));
    let matrix = matrix.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Tensor::from_data(matrix, (&Device::flex(), DType::F64)))
}

fn parse(text: &str) -> Result<TensorData> {
    let (mut values, mut columns) = (Vec::new(), None);
    for (line, text) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let before = values.len();
        for word in text.split('#').next().unwrap_or_default().split_whitespace() {
            let value = word.parse::<f64>().ok().filter(|value| value.is_finite());
            values.push(value.with_context(|| {
                format!("line {line}: `{word}` is not a finite number; separate numbers by spaces")
            })?);
        }
        if let found @ 1.. = values.len() - before {
            let expected = *columns.get_or_insert(found);
            ensure!(
                found == expected,
                "line {line} has {found} numbers, but earlier lines have {expected}"
            );
        }
    }
    let columns = columns.context("it holds no numbers")?;
    let rows = values.len() / columns;
    Ok(TensorData::new(values, [rows, columns]))
}

fn write(path: &Path, predictions: Tensor<1>) -> Result<()> {
    let values = predictions.try_into_vec_as::<f64>()?;
    let text: String = values.iter().map(|value| format!("{value:e}\n")).collect();
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
    println!("Wrote {} predictions to {}", values.len(), path.display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value};

    use super::*;

    fn fit(files: [String; 3], order: usize, sigma: f64, rcond: f64) -> Result<[Vec<f64>; 2]> {
        let folder = tempfile::tempdir()?;
        for (name, text) in ["x.txt", "d.txt", "xtest.txt"].into_iter().zip(files) {
            fs::write(folder.path().join(name), text)?;
        }
        run(Arguments { folder: folder.path().into(), order, sigma, rcond, output: None })?;
        let predictions =
            |name| read(&folder.path().join(name)).unwrap().try_into_vec_as().unwrap();
        Ok(["y.txt", "ytest.txt"].map(predictions))
    }

    #[test]
    fn reproduces_the_golden_predictions_from_files() -> Result<()> {
        let golden: Value =
            serde_json::from_str(include_str!("../tests/golden/fwf_closed_form.json"))?;
        let case = &golden["cases"][0];
        let as_text =
            |name| case[name].to_string().replace("],", "\r\n").replace([',', '[', ']'], " ");
        let files =
            ["x", "d", "x_test"].map(|name| format!("\u{feff}# {name}\n{}\n\n", as_text(name)));
        let got =
            fit(files, 8, from_value(case["sigma"].clone())?, from_value(case["rcond"].clone())?)?;
        for (got, name) in got.iter().zip(["y", "y_test"]) {
            let want: Vec<f64> = from_value(case[name].clone())?;
            assert_eq!(got.len(), want.len());
            assert!(got.iter().zip(want).all(|(got, want)| (got - want).abs() < 1e-6), "{name}");
        }
        Ok(())
    }

    #[test]
    fn a_lone_test_row_may_be_a_column() -> Result<()> {
        let [y, y_test] = fit(["1 2\n0 1", "3\n4", "1\n2"].map(String::from), 3, 1.0, 1e-10)?;
        assert_eq!(y_test, y[..1]);
        Ok(())
    }

    #[test]
    fn bad_files_are_named_with_their_cause() {
        for (files, cause) in [
            (["1 2\n3", "1\n2", "1 2"], "x.txt: line 2 has 1 numbers"),
            (["1,2", "1", "1 2"], "line 1: `1,2` is not a finite number"),
            (["1 2", "nan", "1 2"], "d.txt: line 1: `nan`"),
            (["1 2", "1\n2", "1 2"], "1 rows but 2 targets"),
            (["1 2", "1", "1 2 3"], "expected rows of 2 values, got 3"),
            (["1 2", "1", "# nothing"], "xtest.txt: it holds no numbers"),
        ] {
            let error = format!("{:#}", fit(files.map(String::from), 2, 1.0, 1e-10).unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
    }
}
