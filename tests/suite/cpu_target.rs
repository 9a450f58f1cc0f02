//! The devices and tunings that the shared suites use when they test the CPU engine.
//! `gpu_target.rs` and `remote_target.rs` define the same items for a GPU and for a server.

use burn::tensor::{DType, Device};
use burn_scan::tuning::{Plan, SimdLevel, Tuning};
use proptest::{prelude::*, sample::select};

use crate::support::conditions::PORTABLE;

/// Each property test's number of cases is divided by this.
pub const THINNING: u32 = 1;

pub const LONGEST_WINDOW: usize = 70_000;

/// Returns the ways to place a short case inside a larger tensor, as
/// `[before, after, lanes, axis]`.
///
/// The case is padded with `before` and `after` identity elements, repeated in `lanes` lanes, and
/// scanned along `axis`. The paddings put it across the boundaries of vectors, tiles and chunks,
/// and each is tried in a single lane, in rows and in columns.
pub fn placements(_: Tuning) -> Vec<[usize; 4]> {
    let edges = [(14, 3), (126, 20), (127, 0), (129, 200), (258, 1)];
    let layouts =
        |(before, after)| [(1, 1), (19, 1), (19, 0)].map(|(n, axis)| [before, after, n, axis]);
    edges.into_iter().flat_map(layouts).chain([[0, 0, 1, 1], [2498, 2500, 1, 1]]).collect()
}

/// Returns one device of each backend. The first supports every dtype and engine that the others
/// do, so tests can fall back on it.
pub fn devices() -> Vec<Device> {
    vec![Device::flex(), Device::ndarray()]
}

/// Returns the type that the engine keeps running values in, for tensors of the given dtype.
pub fn accumulator(_values: DType) -> DType {
    DType::F64
}

/// Whether the ops run as plain tensor ops, with no kernels, under this tuning.
pub fn is_portable(tuning: Tuning) -> bool {
    tuning == PORTABLE
}

pub fn tunings() -> impl Strategy<Value = Tuning> {
    let plan = prop_oneof![
        3 => Just(Plan::Auto),
        1 => Just(Plan::Serial),
        1 => Just(Plan::Lanes),
        2 => select(&[1, 2, 7, 16, 33, 130][..]).prop_map(Plan::Chunks),
    ];
    let kernels = (plan, select(SimdLevel::available())).prop_map(|(plan, level)| Tuning {
        plan,
        simd: Some(level),
        ..Tuning::default()
    });
    prop_oneof![5 => kernels, 1 => Just(PORTABLE)]
}

/// Returns one tuning for each instruction set, one for each forced plan, and one for the portable
/// engine.
pub fn every_tuning() -> Vec<Tuning> {
    let plans = [Plan::Serial, Plan::Lanes, Plan::Chunks(1), Plan::Chunks(2), Plan::Chunks(130)];
    let forced = plans.map(|plan| Tuning { plan, ..Tuning::default() });
    let levels = SimdLevel::available()
        .into_iter()
        .map(|level| Tuning { simd: Some(level), ..Tuning::default() });
    levels.chain(forced).chain([PORTABLE]).collect()
}
