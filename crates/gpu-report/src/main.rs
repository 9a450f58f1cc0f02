//! Checks the GPU kernels and times them beside their peers, or writes out their CUDA source.

mod kernels;
mod peers;
mod problems;
mod report;
mod scaling;
mod timing;

use std::{fmt::Display, path::Path};

use anyhow::{Result, bail};

const USAGE: &str = "usage:
  gpu-report [--seed N]       runs the tests and both benchmarks, and writes gpu-report.md
  gpu-report --small          does so with one small shape for each op
  gpu-report time             times each op on the fixed shapes, and prints one table
  gpu-report time --seed N    does so on shapes that are drawn from this seed
  gpu-report time --small     does so on one small shape
  gpu-report scaling          times the CPU engine on one core and on more
  gpu-report kernels FOLDER   writes each kernel's CUDA source, and prints the bytes that it moves";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let table = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["time", ref shapes @ ..] => timing::table(&chosen(shapes)?)?,
        ["scaling"] => scaling::table(&problems::for_many_cores())?,
        ["kernels", folder] => kernels::write(Path::new(folder))?,
        ["--small"] => return report::write(&problems::small(), &problems::small()),
        ref shapes => return report::write(&chosen(shapes)?, &problems::for_many_cores()),
    };
    print!("{table}");
    Ok(())
}

/// The problems that these arguments ask for.
fn chosen(arguments: &[&str]) -> Result<Vec<problems::Problem>> {
    match arguments {
        ["--small"] => Ok(problems::small()),
        [] | ["--seed", _] if cfg!(feature = "fusion") => {
            bail!("fusion may skip unused results; time without it")
        }
        [] => Ok(problems::fixed()),
        ["--seed", seed] => Ok(problems::random_shapes(seed.parse()?)),
        _ => bail!(USAGE),
    }
}

fn row(cells: impl IntoIterator<Item = impl ToString>) -> String {
    let cells: Vec<String> = cells.into_iter().map(|cell| cell.to_string()).collect();
    format!("| {} |\n", cells.join(" | "))
}

fn heading(names: &[impl Display]) -> String {
    row(names) + &row(names.iter().map(|_| "---"))
}
