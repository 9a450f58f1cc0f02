//! Times the CPU engine on more and more threads, since machines with a GPU have many cores.

use std::thread::available_parallelism;

use anyhow::Result;
use burn::tensor::Device;
use rayon::ThreadPoolBuilder;

use crate::{heading, peers, problems::Problem, row, timing::Timer};

pub fn table(problems: &[Problem]) -> Result<String> {
    let cores = available_parallelism()?.get();
    let fewer = (0..).map(|power| 1 << power).take_while(|&threads| threads < cores);
    let counts: Vec<usize> = fewer.chain([cores]).collect();
    let measure = |problem| seconds_by_threads(problem, &counts);
    let timings = problems.iter().map(measure).collect::<Result<Vec<_>>>()?;
    let [torch, jax] = ["torch", "jax"].map(|library| peers::seconds(library, problems, true));

    let mut names = ["Op", "Shape", "Pass", "One thread, ms"].map(String::from).to_vec();
    names.extend(counts[1..].iter().map(|threads| format!("Gain on {threads}")));
    names.push("Over the faster of PyTorch and JAX".into());
    let mut table = format!("The CPU engine on {cores} cores, f32, along the middle axis.\n\n");
    table += &heading(&names);
    for (index, (problem, seconds)) in problems.iter().zip(timings).enumerate() {
        let peer = [torch[index], jax[index]].into_iter().flatten().reduce(f64::min);
        let mut cells = problem.cells().to_vec();
        cells.push(format!("{:.2}", seconds[0] * 1e3));
        cells.extend(seconds[1..].iter().map(|ours| format!("{:.1}×", seconds[0] / ours)));
        let on_all = seconds[seconds.len() - 1];
        cells.push(peer.map_or("-".into(), |theirs| format!("{:.1}×", theirs / on_all)));
        table += &row(cells);
    }
    Ok(table)
}

fn seconds_by_threads(problem: &Problem, counts: &[usize]) -> Result<Vec<f64>> {
    let timer = Timer::new(problem, Device::flex());
    let on = |&threads: &usize| {
        ThreadPoolBuilder::new().num_threads(threads).build()?.install(|| timer.ours())
    };
    counts.iter().map(on).collect()
}
