//! Runs a job whose steps do not depend on each other, and so can be laid out like lanes.

use std::mem::swap;

use super::{
    job::{ScanJob, Setup},
    sweep,
};
use crate::{
    kernel::{Pass, Role::*},
    simd::LANES,
};

/// Long lanes are cut into runs of this many steps, for threads to share. It is an odd number of
/// cache lines, so that neighbouring runs do not compete for the same sets.
const RUN: usize = 31 * LANES;

pub(super) unsafe fn run(setup: &Setup, mut job: ScanJob) {
    // Vectors along a contiguous axis need no transposition, so the axis trades places with the
    // largest dimension of lanes.
    let is_contiguous =
        job.grid.views.iter().all(|view| [0, view.format.size()].contains(&view.step));
    if is_contiguous && job.length >= 2 * LANES {
        let dim = job.grid.largest_dim(None).expect("a coalesced grid has a dimension");
        swap(&mut job.length, &mut job.grid.sizes[dim]);
        job.grid.views.iter_mut().for_each(|view| swap(&mut view.step, &mut view.strides[dim]));
    }
    let runs = job.length / RUN;
    if runs > 0 {
        sweep::run(setup, Pass::Forward, &job.runs_as_lanes(&[Input, Output], 0, RUN, runs));
    }
    sweep::run(setup, Pass::Forward, &job.part(&[Input, Output], runs * RUN, job.length % RUN));
}
