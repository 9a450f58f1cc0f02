//! What the catalogue runs on when it tests the remote backend: a second copy of this program,
//! serving Flex. `cpu_target.rs` is its counterpart.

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
use burn_scan::tuning::Tuning;
use proptest::prelude::*;

/// Each of the portable engine's many ops is a message, so few cases are drawn.
pub const THINNING: u32 = 100;

pub const LONGEST_WINDOW: usize = 300;

const SERVING: &str = "BURN_SCAN_TEST_SERVER";

/// The child is kept for its standard input, whose closing stops it.
static SERVER: LazyLock<(Child, Vec<Device>)> = LazyLock::new(|| {
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "target::serve", "--ignored", "--nocapture"])
        .env(SERVING, "1")
        .env("RUST_LOG", "error")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let url = lines.find(|line| line.starts_with("ws://")).expect("the server starts");
    let devices = RemoteHost::websocket(&url).devices().unwrap().into_vec();
    (child, devices)
});

#[test]
#[ignore = "not a test: it is the server process that the others start"]
fn serve() {
    if std::env::var_os(SERVING).is_some() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        println!("\nws://{}", listener.local_addr().unwrap());
        let server = RemoteServer::new([Device::flex(), Device::flex()]);
        std::thread::spawn(move || server.serve(WebSocketTransport::from_listener(listener)));
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
    }
}

pub fn placements(_: Tuning) -> Vec<[usize; 4]> {
    vec![[3, 2, 2, 1]]
}

pub fn devices() -> Vec<Device> {
    SERVER.1.clone()
}

pub fn accumulator(values: DType) -> DType {
    if values == DType::F64 { DType::F64 } else { DType::F32 }
}

pub fn is_portable(_: Tuning) -> bool {
    true
}

/// Nothing is forced: the ops must find the portable engine by themselves.
pub fn tunings() -> impl Strategy<Value = Tuning> {
    Just(Tuning::default())
}

pub fn every_tuning() -> Vec<Tuning> {
    vec![Tuning::default()]
}
