//! The windows' sums, for many starts at once.
//!
//! Each is worked out as the definition has it, first term first and in `f64`. Horner's rule would
//! save a third of the arithmetic, but it starts from the far end, and so overflows or underflows
//! on a suffix that the prefix would have kept in range.

use fearless_simd::{dispatch, prelude::*};

use super::{
    RESULT, WEIGHTS, WindowLayout, prefix_products,
    strip::{InputStrips, PanelRows, RUN, Strip},
    windows::Windows,
};
use crate::{
    cpu::{memory::Scratch, schedule},
    simd::{Isa, store},
};

/// How many vectors are interleaved. These are enough to hide the latency of a product, and few
/// enough for AVX2's registers.
const CHAINS: usize = 4;

pub(super) unsafe fn run(isa: Isa, layout: &WindowLayout) {
    let views = &layout.grid.views;
    let weight_pitch =
        views.get(WEIGHTS).map(|view| if layout.is_shared(view) { 1 } else { layout.pitch });
    schedule::share(layout.panels.count(), layout.work(), |panels| {
        let sums_bytes = Strip::bytes(layout.pitch, layout.block_starts);
        let mut scratch =
            Scratch::new(InputStrips::bytes(layout, weight_pitch).into_iter().chain([sums_bytes]));
        let inputs = InputStrips::new(&mut scratch, layout, weight_pitch);
        let sums = Strip::new(&mut scratch, layout.pitch, layout.block_starts);
        for index in panels {
            let rows = PanelRows { isa, layout, panel: layout.panels.get(index) };
            for starts in layout.blocks(&rows.panel) {
                let (windows, to) = (inputs.read(&rows, views, &starts), sums.origin.cast());
                let shares = prefix_products::can_be_shared(isa, &windows);
                dispatch!(isa.0, simd => match windows.weight_pitch {
                    _ if shares => prefix_products::evaluate(simd, &windows, to),
                    0 | 1 => evaluate::<_, false>(simd, &windows, to),
                    _ => evaluate::<_, true>(simd, &windows, to),
                });
                rows.write(sums, &views[RESULT], starts);
            }
        }
    });
}

#[inline(always)]
unsafe fn evaluate<S: Simd, const OWN_WEIGHTS: bool>(simd: S, windows: &Windows, to: *mut f64) {
    const { assert!(CHAINS * S::f64s::LEN <= RUN) };
    for first in (0..windows.count).step_by(CHAINS * S::f64s::LEN) {
        let run = windows.run::<S, S::f64s, CHAINS, OWN_WEIGHTS>(simd, first);
        let mut progress = run.start();
        run.add_remaining_terms(0, &mut progress);
        for (chain, sum) in progress.sums.into_iter().enumerate() {
            store(sum, to.add(first + chain * S::f64s::LEN).cast());
        }
    }
}
