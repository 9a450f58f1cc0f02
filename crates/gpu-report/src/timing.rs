//! The clock, and the table of times. `peers.py` times the same way.

use std::time::Instant;

use anyhow::Result;
use burn::tensor::{Device, Tensor};

use crate::{heading, peers, problems::Problem, row};

/// Calls are queued until they take about this many seconds, and then waited for together.
pub const SAMPLE_SECONDS: f64 = 0.02;
pub const SAMPLES: usize = 7;

pub fn table(problems: &[Problem]) -> Result<String> {
    let (device, name) = (gpu_report::device(), gpu_report::properties().identity.name.clone());
    let software = name.contains("llvmpipe");
    let own =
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
    for (index, (problem, Own { ours, copy, burn })) in problems.iter().zip(own).enumerate() {
        let time = |seconds: Option<f64>| seconds.map_or("-".into(), |s| format!("{:.4}", s * 1e3));
        let peer = |seconds: Option<f64>| match seconds {
            Some(theirs) => format!("{} ({:.1}×)", time(seconds), theirs / ours),
            None => time(None),
        };
        let share = |copy| format!("{:.0}%", 100.0 * problem.copies() * copy / ours);
        table += &row([
            format!("{:?}", problem.op),
            format!("{:?}", problem.shape),
            if problem.backward { "with backward" } else { "forward" }.into(),
            time(Some(ours)),
            time(copy),
            copy.map_or("-".into(), share),
            peer(burn),
            peer(torch[index]),
            peer(jax[index]),
        ]);
    }
    Ok(table)
}

struct Own {
    ours: f64,
    copy: Option<f64>,
    burn: Option<f64>,
}

fn measure(problem: &Problem, device: &Device) -> Result<Own> {
    eprintln!("timing {:?} at {:?}", problem.op, problem.shape);
    let mut inputs = problem.inputs(device);
    if problem.backward {
        inputs = inputs.into_iter().map(|input| input.autodiff().require_grad()).collect();
    }
    let time = |op: &dyn Fn() -> Tensor<3>| match problem.backward {
        true => median_seconds(device, || op().backward()),
        false => median_seconds(device, op),
    };
    let first = || inputs[0].clone();
    let own = Own {
        ours: time(&|| problem.ours(&inputs))?,
        // Negation moves the bytes of a copy, and Burn cannot skip it.
        copy: (!problem.backward).then(|| time(&|| first().neg())).transpose()?,
        burn: problem.burns().map(|op| time(&|| op(first()))).transpose()?,
    };
    drop(inputs);
    device.memory_cleanup();
    Ok(own)
}

fn median_seconds<R>(device: &Device, call: impl Fn() -> R) -> Result<f64> {
    let sample = |calls: usize| -> Result<f64> {
        let start = Instant::now();
        (0..calls).for_each(|_| drop(call()));
        device.sync()?;
        Ok(start.elapsed().as_secs_f64() / calls as f64)
    };
    // The first call compiles.
    sample(1)?;
    let calls = (SAMPLE_SECONDS / sample(1)?).ceil() as usize;
    let mut samples = (0..SAMPLES).map(|_| sample(calls)).collect::<Result<Vec<_>>>()?;
    samples.sort_by(f64::total_cmp);
    Ok(samples[SAMPLES / 2])
}
