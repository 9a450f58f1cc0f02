//! Horner's rule for many starts at once, in `f32` unless the tensors are `f64`.

use burn::tensor::DType;
use fearless_simd::{dispatch, prelude::*};

use super::{
    Layout, RESULT, WEIGHTS,
    strip::{Inputs, RUN, Rows, Strip},
    windows::Windows,
};
use crate::cpu::{
    Isa,
    memory::{Format, Scratch},
    schedule::distribute,
    simd::{LANES, store},
};

/// Independent chains: enough to hide the latency of a fused multiply-add on two ports.
const CHAINS: usize = 8;
const _: () = assert!(CHAINS * LANES <= RUN);

pub(super) fn lanes_per_strip(dtype: DType) -> usize {
    if dtype == DType::F64 { LANES / 2 } else { LANES }
}

pub(super) unsafe fn run(isa: Isa, layout: &Layout) {
    let views = &layout.grid.views;
    let format = views[RESULT].format.in_tile(true);
    let weight_pitch =
        views.get(WEIGHTS).map(|view| if layout.is_shared(view) { 1 } else { layout.pitch });
    distribute(
        views,
        &layout.panels,
        layout.work(),
        |_, _| 0..0,
        |views, panels| {
            let sums_bytes = Strip::bytes(format, layout.pitch, layout.block_starts);
            let mut scratch = Scratch::new(
                Inputs::bytes(layout, format, weight_pitch).into_iter().chain([sums_bytes]),
            );
            let inputs = Inputs::new(&mut scratch, layout, format, weight_pitch);
            let sums = Strip::new(&mut scratch, format, layout.pitch, layout.block_starts);
            for index in panels {
                let rows = Rows { isa, layout, panel: layout.panels.get(index) };
                for starts in layout.blocks(&rows.panel) {
                    if format == Format::F64 {
                        let windows = inputs.read(&rows, views, &starts, &1.0f64);
                        dispatch!(isa.0, simd => in_f64(simd, &windows, sums.origin.cast()));
                    } else {
                        let windows = inputs.read(&rows, views, &starts, &1.0f32);
                        dispatch!(isa.0, simd => in_f32(simd, &windows, sums.origin.cast()));
                    }
                    rows.write(sums, &views[RESULT], starts);
                }
            }
        },
    );
}

#[inline(always)]
unsafe fn in_f32<S: Simd>(simd: S, windows: &Windows<f32>, sums: *mut f32) {
    evaluate::<S, S::f32s>(simd, windows, sums, |sum| sum as f32);
}

#[inline(always)]
unsafe fn in_f64<S: Simd>(simd: S, windows: &Windows<f64>, sums: *mut f64) {
    evaluate::<S, S::f64s>(simd, windows, sums, |sum| sum);
}

#[inline(always)]
unsafe fn evaluate<S: Simd, V: SimdFloat<S, Element: Into<f64>>>(
    simd: S,
    windows: &Windows<V::Element>,
    sums: *mut V::Element,
    round: impl Fn(f64) -> V::Element,
) {
    for first in (0..windows.count).step_by(CHAINS * V::LEN) {
        let terms = windows.terms(first);
        let results = match windows.weight_pitch {
            0 | 1 => {
                windows.run::<S, V, CHAINS, false>(simd, first).horner::<false>(terms, |_, _| ())
            }
            _ => windows.run::<S, V, CHAINS, true>(simd, first).horner::<false>(terms, |_, _| ()),
        };
        for (chain, result) in results.into_iter().enumerate() {
            let first = first + chain * V::LEN;
            store(result, sums.add(first).cast());
            let mut overflowed = (!result.is_finite()).to_bitmask();
            while overflowed != 0 {
                let index = first + overflowed.trailing_zeros() as usize;
                if index < windows.count {
                    sums.add(index).write(round(by_definition(windows, index)));
                }
                overflowed &= overflowed - 1;
            }
        }
    }
}

/// One window, first term first and in `f64`. Horner's rule starts from the far end, and so can
/// overflow on a suffix that a small prefix would have brought back.
unsafe fn by_definition<T: Copy + Into<f64>>(windows: &Windows<T>, index: usize) -> f64 {
    let y: f64 = windows.y.add(index).read().into();
    let weights = windows.weights.add(index % windows.weight_pitch.max(1));
    let (mut product, mut sum) = (1.0, 0.0);
    for term in 0..windows.terms(index) {
        product *= windows.x.add(index + term * windows.pitch).read().into() * y;
        sum += weights.add(term * windows.weight_pitch).read().into() * product;
    }
    sum
}
