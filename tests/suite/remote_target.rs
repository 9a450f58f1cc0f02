//! The devices that the shared suites use when they test the remote backend. The server is a second
//! copy of this program. `cpu_target.rs` defines the same items for the CPU, and describes them.
//!
//! The environment variable `SERVER` chooses the kind of server. The default, `plain`, serves Flex
//! with none of this library's ops registered. `cpu` and `gpu` register the ops on that engine.

use std::{
    io::{BufRead, BufReader, Read},
    net::TcpListener,
    process::{Child, Command, Stdio},
    sync::LazyLock,
};

use burn::{
    remote::RemoteHost,
    server::{RemoteServer, WebSocketTransport},
    tensor::{DType, Device},
};
use burn_scan::{
    remote::{register_ops, use_server_kernels},
    tuning::Tuning,
};
use proptest::prelude::*;

/// Property tests draw few cases here, because the portable engine runs many small ops and each is
/// a message to the server.
pub const THINNING: u32 = 100;

pub const LONGEST_WINDOW: usize = 300;

const SERVING: &str = "BURN_SCAN_TEST_SERVER";

/// The engine, if any, that a server has registered in addition to Burn's own ops.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    None,
    Cpu,
    Gpu,
}

pub fn engine() -> Engine {
    match std::env::var("SERVER").as_deref() {
        Err(_) | Ok("plain") => Engine::None,
        Ok("cpu") => Engine::Cpu,
        Ok("gpu") => Engine::Gpu,
        Ok(other) => panic!("SERVER is {other}, and not plain, cpu or gpu"),
    }
}

/// Starts a server. It stops when the child's standard input is closed.
pub fn start(kind: &str) -> (Child, RemoteHost) {
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "target::serve", "--ignored", "--nocapture"])
        .envs([(SERVING, "1"), ("SERVER", kind), ("RUST_LOG", "error")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let url = lines.find(|line| line.starts_with("ws://")).expect("the server starts");
    (child, RemoteHost::websocket(&url))
}

static SERVER: LazyLock<(Child, Vec<Device>)> = LazyLock::new(|| {
    let (child, host) = start(&std::env::var("SERVER").unwrap_or("plain".into()));
    let devices = host.devices().unwrap().into_vec();
    if engine() != Engine::None {
        devices.iter().for_each(|device| use_server_kernels(device).unwrap());
    }
    (child, devices)
});

#[test]
#[ignore = "not a test: it is the server process that the others start"]
fn serve() {
    if std::env::var_os(SERVING).is_some() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        println!("\nws://{}", listener.local_addr().unwrap());
        let device = match engine() {
            #[cfg(feature = "wgpu")]
            Engine::Gpu => Device::wgpu(burn::tensor::DeviceKind::DefaultDevice),
            #[cfg(not(feature = "wgpu"))]
            Engine::Gpu => panic!("a GPU server needs the feature `wgpu`"),
            Engine::None | Engine::Cpu => Device::flex(),
        };
        let mut server = RemoteServer::new([device.clone(), device.clone()]);
        if engine() != Engine::None {
            server = register_ops(server, &device);
        }
        std::thread::spawn(move || server.serve(WebSocketTransport::from_listener(listener)));
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        // The parent has stopped reading, so the test harness must not print its summary.
        std::process::exit(0);
    }
}

pub fn placements(_: Tuning) -> Vec<[usize; 4]> {
    vec![[3, 2, 2, 1]]
}

pub fn devices() -> Vec<Device> {
    SERVER.1.clone()
}

pub fn accumulator(values: DType) -> DType {
    if values == DType::F64 || engine() == Engine::Cpu { DType::F64 } else { DType::F32 }
}

pub fn is_portable(_: Tuning) -> bool {
    engine() == Engine::None
}

/// Draws only the default tuning, so that the ops must find their engine by themselves.
pub fn tunings() -> impl Strategy<Value = Tuning> {
    Just(Tuning::default())
}

pub fn every_tuning() -> Vec<Tuning> {
    vec![Tuning::default()]
}
