//! The gradient of the windowed sum, in `f64`.
//!
//! With factors `t[k] = x[k]·y`, let `head[k] = g · t[0] ⋯ t[k-1]` and let `tail[k]` be Horner's
//! value `w[k] + t[k+1]·tail[k+1]`. Then `∂/∂t[k] = head[k]·tail[k]` and `∂/∂w[k] = head[k+1]`,
//! with no division. One pass stores the tails and a second walks the heads.

use std::ops::Range;

use fearless_simd::{dispatch, f64x2, prelude::*};

use super::{
    RESULT, WEIGHTS, WindowLayout, X, Y,
    layout::LANES_PER_STRIP,
    strip::{InputStrips, PanelRows, Strip},
    windows::{TERMS_BETWEEN_FLUSHES, WindowGroup, Windows, times, times_plus},
};
use crate::{
    cpu::{
        memory::{LaneView, Scratch},
        panels::Panel,
        schedule::share_with_copies,
    },
    simd::{Isa, load, store},
};

/// How many vectors are interleaved. The second pass has five operations for each term, so a few
/// are enough to hide their latency.
const CHAINS: usize = 4;

/// Beyond this many terms, the memory for tails matters more than full vectors.
const LONG_WINDOW: usize = 1 << 16;

/// Where a kernel finds cotangents and leaves gradients. It adds to `dx` and `dw`.
#[derive(Clone, Copy)]
struct GradientStrips {
    cotangents: *const f64,
    dx: *mut f64,
    dy: *mut f64,
    dw: Option<*mut f64>,
    tails: *mut u8,
}

/// Computes the gradients. `gradients[i]` is the index of the view that receives the gradient of
/// view `i`, if it is wanted. `weights` is the size of the weights on the axis.
pub(super) unsafe fn run(
    isa: Isa,
    layout: &WindowLayout,
    gradients: [Option<usize>; WEIGHTS + 1],
    weights: Option<usize>,
) {
    let WindowLayout { pitch, block_starts, length, .. } = *layout;
    let views = &layout.grid.views;
    let shared = || {
        [Some(WEIGHTS), gradients[WEIGHTS]].iter().flatten().all(|&i| layout.is_shared(&views[i]))
    };
    let weight_pitch = weights.map(|_| if shared() { 1 } else { pitch });
    // When there are only a few windows, they go one narrow vector at a time. The tails of several
    // full vectors would take far more memory than the row itself.
    let few = if length > LONG_WINDOW { CHAINS * LANES_PER_STRIP } else { 2 };
    let lone = block_starts * pitch <= few && weight_pitch.is_none_or(|pitch| pitch == 1);
    let tails_bytes = length * size_of::<f64>() * if lone { 2 } else { CHAINS * LANES_PER_STRIP };
    let covered = (block_starts + length).min(layout.elements);
    let shapes = [
        (pitch, block_starts),
        (pitch, covered),
        (pitch, block_starts),
        (weight_pitch.unwrap_or(0), length),
    ];

    let steps = |place: usize, panel: &Panel| match Some(place) {
        place if place == gradients[X] => layout.covered_elements(&layout.segment(panel)),
        place if place == gradients[Y] => layout.segment(panel),
        _ => 0..length,
    };
    let work = layout.work();
    share_with_copies(views, &layout.panels, [work, work], steps, |views, panels| {
        let strips_bytes = shapes.map(|(pitch, steps)| Strip::bytes(pitch, steps));
        let inputs_bytes = InputStrips::bytes(layout, weight_pitch);
        let mut scratch =
            Scratch::new(inputs_bytes.into_iter().chain(strips_bytes).chain([tails_bytes]));
        let inputs = InputStrips::new(&mut scratch, layout, weight_pitch);
        let [cotangents, dx, dy, dw] =
            shapes.map(|(pitch, steps)| Strip::new(&mut scratch, pitch, steps));
        let targets = GradientStrips {
            cotangents: cotangents.origin.cast(),
            dx: dx.origin.cast(),
            dy: dy.origin.cast(),
            dw: gradients[WEIGHTS].map(|_| dw.origin.cast()),
            tails: scratch.take(tails_bytes),
        };
        let gradient =
            |place: usize| -> Option<&LaneView> { gradients[place].map(|index| &views[index]) };

        for index in panels {
            let rows = PanelRows { isa, layout, panel: layout.panels.get(index) };
            let segment = layout.segment(&rows.panel);
            dx.clear(0..covered);
            dw.clear(0..length);
            let add_terms = |starts: &Range<usize>, targets: &GradientStrips| {
                let windows = inputs.read(&rows, views, starts);
                rows.read(&views[RESULT], starts.clone(), cotangents);
                dispatch!(isa.0, simd => in_best_vectors(simd, &windows, targets, lone));
            };
            let repeated = layout.repeated_starts(&rows.panel);
            if !repeated.is_empty() {
                add_terms(&repeated, &GradientStrips { dw: None, ..targets });
                dx.advance(repeated.len(), covered);
            }
            let ends_row = segment.end == layout.starts;
            for starts in layout.blocks(&rows.panel) {
                add_terms(&starts, &targets);
                if let Some(view) = gradient(Y) {
                    rows.write(dy, view, starts.clone());
                }
                // Later windows do not cover these elements, so their `dx` is complete.
                let last = starts.end == segment.end;
                if let Some(view) = gradient(X) {
                    let has_overhang = last && (ends_row || !layout.repeats_starts());
                    rows.write(
                        dx,
                        view,
                        if has_overhang {
                            layout.covered_elements(&starts)
                        } else {
                            starts.clone()
                        },
                    );
                }
                if !last {
                    dx.advance(starts.len(), covered);
                }
            }
            if let Some(view) = gradient(X).filter(|_| ends_row) {
                rows.write_zeros(view, layout.covered_elements(&segment).end..layout.elements);
            }
            if let Some(view) = gradient(WEIGHTS) {
                rows.write(dw, view, 0..length);
                rows.write_zeros(view, length..weights.unwrap_or(0));
            }
        }
    });
}

#[inline(always)]
unsafe fn in_best_vectors<S: Simd>(
    simd: S,
    windows: &Windows,
    targets: &GradientStrips,
    lone: bool,
) {
    match windows.weight_pitch {
        _ if lone => differentiate::<S, f64x2<S>, 1, false>(simd, windows, targets),
        0 | 1 => differentiate::<S, S::f64s, CHAINS, false>(simd, windows, targets),
        _ => differentiate::<S, S::f64s, CHAINS, true>(simd, windows, targets),
    }
}

#[inline(always)]
unsafe fn differentiate<
    S: Simd,
    V: SimdFloat<S, Element = f64>,
    const C: usize,
    const OWN_WEIGHTS: bool,
>(
    simd: S,
    windows: &Windows,
    targets: &GradientStrips,
) {
    for first in (0..windows.count).step_by(C * V::LEN) {
        let run = windows.run::<S, V, C, OWN_WEIGHTS>(simd, first);
        let (terms, stored) = (windows.terms(first), targets.tails.cast::<[V; C]>());
        let mut heads = run.y;
        for (chain, head) in heads.iter_mut().enumerate() {
            *head = load(simd, targets.cotangents.add(first + chain * V::LEN).cast());
        }
        let sums = run.horner::<false>(
            terms,
            #[inline(always)]
            |term, tails| stored.add(term).write(tails),
        );
        let mut finite = true;
        for chain in 0..C {
            finite &= (sums[chain] * heads[chain]).is_finite().all_true();
        }
        if finite {
            walk_heads::<S, V, C, OWN_WEIGHTS, false>(&run, windows, targets, first, heads);
        } else {
            run.horner::<true>(
                terms,
                #[inline(always)]
                |term, tails| stored.add(term).write(tails),
            );
            walk_heads::<S, V, C, OWN_WEIGHTS, true>(&run, windows, targets, first, heads);
        }
    }
}

#[inline(always)]
unsafe fn walk_heads<
    S: Simd,
    V,
    const C: usize,
    const OWN_WEIGHTS: bool,
    const STRONG_ZEROS: bool,
>(
    run: &WindowGroup<S, V, C, OWN_WEIGHTS>,
    windows: &Windows,
    targets: &GradientStrips,
    first: usize,
    mut heads: [V; C],
) where
    V: SimdFloat<S, Element = f64>,
{
    let (simd, zero) = (heads[0].token(), V::splat(heads[0].token(), 0.0));
    let (GradientStrips { dx, dw, tails, .. }, pitch) = (*targets, windows.pitch);
    let mut dy = [zero; C];
    for term in 0..windows.terms(first) {
        for chain in 0..C {
            let (x, y) = (run.x(term, chain), run.y[chain]);
            let by_factor = times::<S, V, STRONG_ZEROS>(
                heads[chain],
                tails.cast::<V>().add(term * C + chain).read(),
            );
            let dx = dx.add(first + term * pitch + chain * V::LEN).cast();
            store(times_plus::<S, V, STRONG_ZEROS>(by_factor, y, load(simd, dx)), dx);
            dy[chain] = times_plus::<S, V, STRONG_ZEROS>(by_factor, x, dy[chain]);
            heads[chain] =
                times::<S, V, STRONG_ZEROS>(heads[chain], times::<S, V, STRONG_ZEROS>(x, y));
        }
        if term % TERMS_BETWEEN_FLUSHES == TERMS_BETWEEN_FLUSHES - 1 {
            run.flush_negligible(&mut heads);
        }
        match dw {
            Some(dw) if OWN_WEIGHTS => {
                for (row, head) in run.rows.into_iter().zip(heads) {
                    let dw = dw.add(term * pitch + row).cast();
                    store(load::<S, V>(simd, dw) + head, dw);
                }
            }
            Some(dw) => {
                *dw.add(term) += heads
                    .into_iter()
                    .fold(
                        zero,
                        #[inline(always)]
                        |p, q| p + q,
                    )
                    .reduce_sum()
            }
            None => {}
        }
    }
    for (chain, dy) in dy.into_iter().enumerate() {
        store(dy, targets.dy.add(first + chain * V::LEN).cast());
    }
}
