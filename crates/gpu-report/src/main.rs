//! Times the GPU kernels beside their peers, or writes out their CUDA source.

mod kernels;
mod peers;
mod problems;
mod scaling;
mod timing;

use std::{fmt::Display, path::Path};

use anyhow::{Result, bail};

const USAGE: &str = "usage:
  gpu-report time             times each op on the fixed shapes, and prints one table
  gpu-report time --seed N    does so on shapes that are drawn from this seed
  gpu-report time --small     does so on one small shape
  gpu-report scaling          times the CPU engine on one core and on more
  gpu-report kernels FOLDER   writes each kernel's CUDA source, and prints the bytes that it moves";

/// Four for each op.
const DRAWN_SHAPES: usize = 36;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let table = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["time"] | ["time", "--seed", _] if cfg!(feature = "fusion") => {
            bail!("fusion may skip unused results; time without it")
        }
        ["time"] => timing::table(&problems::fixed())?,
        ["time", "--seed", seed] => timing::table(&problems::drawn(seed.parse()?, DRAWN_SHAPES))?,
        ["time", "--small"] => timing::table(&problems::small())?,
        ["scaling"] => scaling::table(&problems::for_many_cores())?,
        ["kernels", folder] => kernels::write(Path::new(folder))?,
        _ => bail!(USAGE),
    };
    print!("{table}");
    Ok(())
}

fn row(cells: impl IntoIterator<Item = impl ToString>) -> String {
    let cells: Vec<String> = cells.into_iter().map(|cell| cell.to_string()).collect();
    format!("| {} |\n", cells.join(" | "))
}

fn heading(names: &[impl Display]) -> String {
    row(names) + &row(names.iter().map(|_| "---"))
}
