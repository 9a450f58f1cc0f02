//! Times the GPU kernels beside their peers, or writes out their CUDA source.

mod kernels;
mod peers;
mod problems;
mod timing;

use std::path::Path;

use anyhow::{Result, bail};

const USAGE: &str = "usage:
  gpu-report time [--small]   times each op, and prints one table
  gpu-report kernels FOLDER   writes each kernel's CUDA source, and prints the bytes that it moves";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let table = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["time"] if cfg!(feature = "fusion") => {
            bail!("fusion may skip unused results; time without it")
        }
        ["time"] => timing::table(&problems::all(false))?,
        ["time", "--small"] => timing::table(&problems::all(true))?,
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

fn heading(names: &[&str]) -> String {
    row(names) + &row(names.iter().map(|_| "---"))
}
