//! Adds a tile of gradients to the sums of a broadcast operand, in a fixed order.

use fearless_simd::{dispatch, f64x8, mask64x8, prelude::*};

use super::Extent;
use crate::{
    kernel::Tile,
    simd::{Isa, load, store},
};

/// Adds the tile `from` to the tile `to`, both of `f64`. `from` must be padded to whole vectors,
/// and `to` may have any strides.
pub(crate) unsafe fn accumulate(isa: Isa, from: Tile, to: Tile, extent: Extent) {
    // An empty axis may have a stride of zero, which would look like one shared sum although there
    // is none.
    if extent.steps > 0 {
        dispatch!(isa.0, simd => add(simd, from, to, extent));
    }
}

#[inline(always)]
unsafe fn add<S: Simd>(simd: S, from: Tile, to: Tile, extent: Extent) {
    const WIDTH: usize = 8;
    // Numbers that share a target are first added in registers.
    let split = |size, stride| if stride == 0 { (1, size) } else { (size, 1) };
    let (steps, shared_steps) = split(extent.steps, to.step);
    let (columns, shared_columns) = split(extent.columns, to.column);
    let zero = f64x8::splat(simd, 0.0);

    for step in 0..steps {
        for column in 0..columns {
            let mut across_lanes = zero;
            for lane in (0..extent.lanes).step_by(WIDTH) {
                let mut sum = zero;
                for step in step..step + shared_steps {
                    for column in column..column + shared_columns {
                        sum += load::<S, f64x8<S>>(simd, from.address(lane, column, step));
                    }
                }
                let valid = WIDTH.min(extent.lanes - lane);
                let target = to.address(lane, column, step);
                if to.lane == 0 {
                    across_lanes +=
                        mask64x8::from_bitmask(simd, (1 << valid) - 1).select(sum, zero);
                } else if to.lane == size_of::<f64>() as isize && valid == WIDTH {
                    store(sum + load::<S, f64x8<S>>(simd, target), target);
                } else {
                    for i in 0..valid {
                        *to.address(lane + i, column, step).cast::<f64>() += sum[i];
                    }
                }
            }
            if to.lane == 0 {
                *to.address(0, column, step).cast::<f64>() += across_lanes.reduce_sum();
            }
        }
    }
}
