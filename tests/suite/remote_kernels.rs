//! How a client comes to use a server's kernels, and what happens if the server has none.

use burn::tensor::{Device, Tensor};
use burn_scan::{
    linear_recurrence,
    remote::{NoServerKernels, use_server_kernels},
};

use crate::{support::*, target::start};

/// Returns a recurrence's values and gradients. Their last bits depend on the engine, and so show
/// which engine ran.
fn recurrence(device: &Device) -> (Vec<f64>, [Vec<f64>; 2]) {
    let device = device.clone().autodiff();
    let [a, b] = [f32::sin, f32::cos].map(|wave| {
        let numbers: Vec<f32> = (0..300).map(|t| wave(t as f32)).collect();
        Tensor::<1>::from_floats(&numbers[..], &device).require_grad()
    });
    let h = linear_recurrence(a.clone(), b.clone(), 0);
    (values(h.clone()), gradients(h.clone(), h.detach(), [&a, &b]))
}

#[test]
fn a_client_that_asks_gets_the_bits_of_the_servers_kernels() {
    let (_server, host) = start("cpu");
    let device = Device::remote_options(&host).init().unwrap();
    let local = recurrence(&Device::flex());
    assert_ne!(recurrence(&device), local);
    use_server_kernels(&device).unwrap();
    assert_eq!(recurrence(&device), local);
}

#[test]
fn asking_a_plain_server_is_an_error_that_leaves_its_other_devices_working() {
    let (_server, host) = start("plain");
    let devices = host.devices().unwrap().into_vec();
    let refusal = use_server_kernels(&devices[0]).unwrap_err();
    assert!(matches!(refusal, NoServerKernels::NoReply(_)), "{refusal}");
    assert_within(&recurrence(&devices[1]).0, &recurrence(&Device::flex()).0, 1e-5);
}

#[test]
fn a_local_device_has_no_server() {
    assert_eq!(use_server_kernels(&Device::flex()), Err(NoServerKernels::NotRemote));
}
