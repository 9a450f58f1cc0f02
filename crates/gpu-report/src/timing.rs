//! Times each problem and builds the table of times. `peers.py` measures in the same way.

use std::time::Instant;

use anyhow::Result;
use burn::tensor::{Device, Tensor};

use crate::{heading, peers, problems::Problem, row};

/// Calls are queued until they take about this many seconds, and then waited for together.
pub const SAMPLE_SECONDS: f64 = 0.02;
pub const SAMPLES: usize = 7;

/// A call that takes longer than this is timed once.
pub const SLOW_SECONDS: f64 = 0.05;

pub fn table(problems: &[Problem]) -> Result<String> {
    let (device, name) = (gpu_report::device(), gpu_report::properties().identity.name.clone());
    let software = name.contains("llvmpipe");
    let timings =
        problems.iter().map(|problem| measure(problem, &device)).collect::<Result<Vec<_>>>()?;
    let [torch, jax] = ["torch", "jax"].map(|library| peers::seconds(library, problems, software));

    let warning =
        if software { " This adapter is software: these are not GPU figures." } else { "" };
    let mut table = format!("{name}, f32, along the middle axis, in milliseconds.{warning}\n\n");
    table += &heading(&[
        "Op",
        "Shape",
        "Pass",
        "Ours",
        "Copy",
        "Of copy bandwidth",
        "Burn",
        "PyTorch",
        "JAX",
    ]);
    let mut speed_ups = Vec::new();
    for (index, (problem, Timings { ours, copy, burn })) in problems.iter().zip(timings).enumerate()
    {
        let fastest = [burn, torch[index], jax[index]].into_iter().flatten().reduce(f64::min);
        speed_ups.extend(fastest.map(|theirs| theirs / ours));
        let time = |seconds: Option<f64>| seconds.map_or("-".into(), |s| format!("{:.4}", s * 1e3));
        let peer = |seconds: Option<f64>| match seconds {
            Some(theirs) => format!("{} ({:.1}×)", time(seconds), theirs / ours),
            None => time(None),
        };
        let share = |copy| format!("{:.0}%", 100.0 * problem.copies() * copy / ours);
        table += &row(problem.cells().into_iter().chain([
            time(Some(ours)),
            time(copy),
            copy.map_or("-".into(), share),
            peer(burn),
            peer(torch[index]),
            peer(jax[index]),
        ]));
    }
    Ok(table + &summary(&speed_ups))
}

fn summary(speed_ups: &[f64]) -> String {
    let rows = speed_ups.len();
    let mean = (speed_ups.iter().map(|ratio| ratio.ln()).sum::<f64>() / rows as f64).exp();
    let slower = speed_ups.iter().filter(|&&ratio| ratio < 1.0 / 1.1).count();
    format!(
        "\nGeometric mean {mean:.2}× the fastest peer over {rows} rows; {slower} more than 10% slower.\n"
    )
}

/// The seconds that one problem takes in this process.
struct Timings {
    ours: f64,
    copy: Option<f64>,
    burn: Option<f64>,
}

fn measure(problem: &Problem, device: &Device) -> Result<Timings> {
    let timer = Timer::new(problem, device.clone());
    let timings = Timings {
        ours: timer.ours()?,
        // Negation stands in for a copy: it moves the same bytes, and Burn cannot skip it.
        copy: (!problem.backward).then(|| timer.of(Tensor::neg)).transpose()?,
        burn: problem.burn_builtin().map(|op| timer.of(op)).transpose()?,
    };
    drop(timer);
    device.memory_cleanup();
    Ok(timings)
}

/// A problem with its inputs on a device.
pub struct Timer<'a> {
    problem: &'a Problem,
    device: Device,
    inputs: Vec<Tensor<3>>,
}

impl<'a> Timer<'a> {
    pub fn new(problem: &'a Problem, device: Device) -> Self {
        eprintln!("timing {:?} at {:?}", problem.op, problem.shape);
        let mut inputs = problem.inputs(&device);
        if problem.backward {
            inputs = inputs.into_iter().map(|input| input.autodiff().require_grad()).collect();
        }
        Self { problem, device, inputs }
    }

    /// The seconds that our op takes.
    pub fn ours(&self) -> Result<f64> {
        self.passes(|| self.problem.ours(&self.inputs))
    }

    /// The seconds that another op takes on the first input.
    fn of(&self, op: fn(Tensor<3>) -> Tensor<3>) -> Result<f64> {
        self.passes(|| op(self.inputs[0].clone()))
    }

    fn passes(&self, forward: impl Fn() -> Tensor<3>) -> Result<f64> {
        match self.problem.backward {
            true => median_seconds(&self.device, || forward().backward()),
            false => median_seconds(&self.device, forward),
        }
    }
}

fn median_seconds<R>(device: &Device, call: impl Fn() -> R) -> Result<f64> {
    let sample = |calls: usize| -> Result<f64> {
        let start = Instant::now();
        (0..calls).for_each(|_| drop(call()));
        device.sync()?;
        Ok(start.elapsed().as_secs_f64() / calls as f64)
    };
    // The first call compiles the kernels, so its time is discarded.
    sample(1)?;
    let once = sample(1)?;
    if once > SLOW_SECONDS {
        return Ok(once);
    }
    let calls = (SAMPLE_SECONDS / once).ceil() as usize;
    let mut samples = (0..SAMPLES).map(|_| sample(calls)).collect::<Result<Vec<_>>>()?;
    samples.sort_by(f64::total_cmp);
    Ok(samples[SAMPLES / 2])
}
