//! Runs the conformance tests and the timings on a GPU, and writes a report to send in.

use std::{
    env::{self, consts},
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use crate::{problems::Problem, scaling, timing};

const FILE: &str = "gpu-report.md";

/// The features that this program was built with, which the tests' build then shares.
const FEATURES: [(&str, bool); 4] = [
    ("cuda", cfg!(feature = "cuda")),
    ("nvrtc", cfg!(feature = "nvrtc")),
    ("wgpu", cfg!(feature = "wgpu")),
    ("fusion", cfg!(feature = "fusion")),
];

/// Writes the report after each part, so that a crash in a later one loses nothing.
pub fn write(on_the_gpu: &[Problem], on_the_cpu: &[Problem]) -> Result<()> {
    let features =
        Vec::from_iter(FEATURES.iter().filter(|(_, is_on)| *is_on).map(|(name, _)| *name))
            .join(",");
    let mut report = description(&features);
    let mut add = |title: &str, part: Result<String>| {
        let part = part.unwrap_or_else(|error| format!("This part failed: {error:#}\n"));
        report += &format!("\n## {title}\n\n{part}");
        fs::write(FILE, &report).with_context(|| format!("cannot write {FILE}"))
    };

    // The machine may be hard to come by, so the ops are timed even if a test fails.
    let (passed, summary) = conformance(&features)?;
    add("Conformance", Ok(summary))?;
    add("Speed on the GPU", timing::table(on_the_gpu))?;
    add("Speed on the CPU", scaling::table(on_the_cpu))?;
    println!("\n{report}");
    eprintln!("This report is in {FILE}. Please send it in.");
    ensure!(passed, "the conformance tests failed");
    Ok(())
}

fn description(features: &str) -> String {
    let properties = gpu_report::properties();
    let hardware = &properties.hardware;
    format!(
        "# burn-scan {} on {}\n\nBuilt with `{features}` for {} on {}. Planes have {} to {} units, and a \
         kernel binds {} buffers of up to {} MiB.\n",
        env!("CARGO_PKG_VERSION"),
        properties.identity.name,
        consts::OS,
        consts::ARCH,
        hardware.plane_size_min,
        hardware.plane_size_max,
        hardware.max_bindings,
        properties.memory.max_page_size >> 20,
    )
}

/// Runs the tests. Returns whether they passed, and a summary with their count and the messages of
/// any failures.
fn conformance(features: &str) -> Result<(bool, String)> {
    let mut command = match env::var_os("CONFORMANCE_TESTS") {
        // The bundle carries the tests' executable to a machine that has no cargo.
        Some(executable) => Command::new(executable),
        None => {
            let mut cargo = Command::new(env!("CARGO"));
            let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
            cargo.args(["test", "--manifest-path", manifest, "--test", "conformance"]);
            let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
            cargo.args(["--profile", profile, "--features", features]);
            cargo
        }
    };
    let mut tests = command.stdout(Stdio::piped()).spawn().context("cannot start the tests")?;
    let mut summary = String::new();
    for line in BufReader::new(tests.stdout.take().expect("it is piped")).lines() {
        let line = line?;
        eprintln!("{line}");
        if !line.is_empty() && !line.ends_with(" ... ok") {
            summary += &format!("    {line}\n");
        }
    }
    let status = tests.wait()?;
    let verdict = if status.success() { "passed".into() } else { format!("FAILED ({status})") };
    Ok((status.success(), format!("The tests {verdict}.\n\n{summary}")))
}
