//! What the catalogue runs on when it tests the CPU engine. `gpu_target.rs` is its counterpart.

use burn::tensor::{DType, Device};
use burn_scan::tuning::{Plan, SimdLevel, Tuning};
use proptest::{prelude::*, sample::select};

use crate::support::conditions::PORTABLE;

/// Each property test draws one in this many of its cases.
pub const THINNING: u32 = 1;

pub const LONGEST_WINDOW: usize = 70_000;

/// How many identities go before and after a short case, in how many lanes, and along which axis:
/// so that it straddles the edges of vectors, tiles and chunks, in a lone lane, in rows and in
/// columns.
pub fn placements(_: Tuning) -> Vec<[usize; 4]> {
    let edges = [(14, 3), (126, 20), (127, 0), (129, 200), (258, 1)];
    let layouts =
        |(before, after)| [(1, 1), (19, 1), (19, 0)].map(|(n, axis)| [before, after, n, axis]);
    edges.into_iter().flat_map(layouts).chain([[0, 0, 1, 1], [2498, 2500, 1, 1]]).collect()
}

/// One of each backend. The first has every dtype and engine that any has.
pub fn devices() -> Vec<Device> {
    vec![Device::flex(), Device::ndarray()]
}

/// The type that running values are kept in.
pub fn accumulator(_values: DType) -> DType {
    DType::F64
}

/// Whether ops then run as plain tensor ops.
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

/// Every engine and plan once, and every instruction set.
pub fn every_tuning() -> Vec<Tuning> {
    let plans = [Plan::Serial, Plan::Lanes, Plan::Chunks(1), Plan::Chunks(2), Plan::Chunks(130)];
    let forced = plans.map(|plan| Tuning { plan, ..Tuning::default() });
    let levels = SimdLevel::available()
        .into_iter()
        .map(|level| Tuning { simd: Some(level), ..Tuning::default() });
    levels.chain(forced).chain([PORTABLE]).collect()
}
