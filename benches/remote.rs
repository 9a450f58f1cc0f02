//! Compares the time of an op on a server, reached over loopback, with its time in this process.
//! The server is a second copy of this program. The tensors are on the server before timing starts.

use std::{
    io::{BufRead, BufReader, Read},
    net::TcpListener,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result};
use burn::{
    remote::RemoteHost,
    server::{RemoteServer, WebSocketTransport},
    tensor::{Device, Distribution, Tensor},
};
use burn_scan::{
    linear_recurrence,
    remote::{register_ops, use_server_kernels},
    selective_scan,
};

const SAMPLES: usize = 31;

struct Problem {
    name: &'static str,
    shapes: Vec<[usize; 3]>,
    op: fn([Tensor<3>; 5]) -> Tensor<3>,
}

fn recurrence(shape: [usize; 3]) -> Problem {
    let op = |[a, b, ..]: [Tensor<3>; 5]| linear_recurrence(a, b, 1);
    Problem { name: "linear_recurrence", shapes: vec![shape; 2], op }
}

fn selective(shape @ [batch, length, channels]: [usize; 3]) -> Problem {
    let op =
        |[u, delta, a, b, c]: [Tensor<3>; 5]| selective_scan(u, delta, -a.squeeze_dim(0), b, c, 1);
    let shapes = vec![shape, shape, [1, channels, 16], [batch, length, 16], [batch, length, 16]];
    Problem { name: "selective_scan", shapes, op }
}

fn main() -> Result<()> {
    if std::env::args().any(|argument| argument == "--serve") {
        return serve();
    }
    let mut server = Command::new(std::env::current_exe()?)
        .arg("--serve")
        .env("RUST_LOG", "error")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let output = BufReader::new(server.stdout.as_mut().context("the server has no output")?);
    let url = output.lines().next().context("the server did not start")??;
    let remote = Device::remote_options(&RemoteHost::websocket(&url)).init()?;
    use_server_kernels(&remote)?;

    println!(
        "| Op | Shape | Pass | Local, ms | On the server, ms | Ratio |\n|---|---|---|--:|--:|--:|"
    );
    let recurrences =
        [[512, 8000, 1], [16, 4096, 128], [1, 1 << 23, 1], [8, 100, 8]].map(recurrence);
    let selective_scans = [[4, 1024, 256], [1, 4096, 768], [1, 16, 64]].map(selective);
    for problem in recurrences.iter().chain(&selective_scans) {
        for (backward, passes) in [(false, "forward"), (true, "with backward")] {
            let [local, served] =
                median_seconds(problem, backward, [Device::flex(), remote.clone()])?;
            let (name, shape) = (problem.name, problem.shapes[0]);
            let times = format!("{:.2} | {:.2} | {:.2}", local * 1e3, served * 1e3, served / local);
            println!("| `{name}` | {shape:?} | {passes} | {times} |");
        }
    }
    Ok(())
}

/// Serves Flex until the parent closes this program's standard input.
fn serve() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("ws://{}", listener.local_addr()?);
    let server = register_ops(RemoteServer::new([Device::flex()]), &Device::flex());
    std::thread::spawn(move || server.serve(WebSocketTransport::from_listener(listener)));
    std::io::stdin().read_to_end(&mut Vec::new())?;
    Ok(())
}

/// Returns the op's median time on each device. The devices take turns, so that both see the same
/// background load, and each timing lasts until the device has finished.
fn median_seconds(problem: &Problem, backward: bool, devices: [Device; 2]) -> Result<[f64; 2]> {
    let inputs = devices.each_ref().map(|device| {
        let draw = |&shape| {
            let input = Tensor::<3>::random(shape, Distribution::Uniform(0.0, 1.0), device);
            if backward { input.autodiff().require_grad() } else { input }
        };
        Vec::from_iter(problem.shapes.iter().map(draw))
    });
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..SAMPLES {
        for ((device, inputs), samples) in devices.iter().zip(&inputs).zip(&mut samples) {
            // Wait until the previous call's results are freed or, on the first call, until the
            // inputs are ready.
            device.sync()?;
            let start = Instant::now();
            let output =
                (problem.op)(std::array::from_fn(|index| inputs[index % inputs.len()].clone()));
            let _gradients = backward.then(|| output.clone().backward());
            device.sync()?;
            samples.push(start.elapsed().as_secs_f64());
        }
    }
    Ok(samples.map(|mut samples| {
        samples.sort_by(f64::total_cmp);
        samples[SAMPLES / 2]
    }))
}
