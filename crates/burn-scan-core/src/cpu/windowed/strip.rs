//! Interleaved rows in scratch, and the copies to and from tensors.

use std::ops::{Range, RangeInclusive};

use fearless_simd::dispatch;

use super::{WEIGHTS, WindowLayout, X, Y, windows::Windows};
use crate::{
    cpu::{
        memory::{Copier, Extent, Format, LaneView, Matrix, Scratch, accumulate},
        panels::Panel,
    },
    kernel::Tile,
    simd::Isa,
};

/// Kernels take up to this many numbers at once, so every strip is followed by this many zeros.
pub(super) const RUN: usize = 32;

/// In windows shorter than this, products are hardly ever subnormal, so they are not flushed.
const LONG_ENOUGH_TO_VANISH: usize = 64;

/// A scratch buffer of `f64` that holds `pitch` interleaved rows.
#[derive(Clone, Copy)]
pub(super) struct Strip {
    pub origin: *mut u8,
    pub pitch: usize,
}

/// The rows of one panel.
pub(super) struct PanelRows<'a> {
    pub isa: Isa,
    pub layout: &'a WindowLayout,
    pub panel: Panel,
}

impl Strip {
    pub fn bytes(pitch: usize, steps: usize) -> usize {
        (pitch * steps + RUN) * size_of::<f64>()
    }

    pub fn new(scratch: &mut Scratch, pitch: usize, steps: usize) -> Self {
        Self { origin: scratch.take(Self::bytes(pitch, steps)), pitch }
    }

    pub fn at(self, step: usize) -> *mut u8 {
        self.origin.wrapping_add(step * self.pitch * size_of::<f64>())
    }

    /// Shifts a strip of `steps` steps towards its start by `done` steps, and zeroes the steps that
    /// this frees.
    pub unsafe fn advance(self, done: usize, steps: usize) {
        let kept = steps - done;
        self.origin.copy_from(self.at(done), self.at(kept).offset_from_unsigned(self.origin));
        self.clear(kept..steps);
    }

    /// Zeroes these steps and the padding after them.
    pub unsafe fn clear(self, steps: Range<usize>) {
        self.at(steps.start).write_bytes(0, Self::bytes(self.pitch, steps.len()));
    }
}

impl PanelRows<'_> {
    /// Copies `steps` of `view` to the start of `strip`, and zeroes all padding.
    pub unsafe fn read(&self, view: &LaneView, steps: Range<usize>, strip: Strip) {
        let (memory, in_strip, extent) = self.tiles(view, &steps, strip);
        let padded_lanes = strip.pitch > 1 && extent.lanes < strip.pitch;
        strip.clear(if padded_lanes { 0 } else { steps.len() }..steps.len());
        self.copy((memory, view.format), (in_strip, Format::F64), extent);
    }

    /// Copies the start of `strip` to `steps` of `view`, or adds it if the view is summed.
    pub unsafe fn write(&self, strip: Strip, view: &LaneView, steps: Range<usize>) {
        let (memory, in_strip, extent) = self.tiles(view, &steps, strip);
        if view.sums.is_some() {
            return accumulate(self.isa, in_strip, memory, extent);
        }
        self.copy((in_strip, Format::F64), (memory, view.format), extent);
    }

    /// Zeroes the `steps` of a gradient that no window reaches. A summed view is already zero.
    pub unsafe fn write_zeros(&self, view: &LaneView, steps: Range<usize>) {
        if view.sums.is_none() && !steps.is_empty() {
            let zero = 0.0f64;
            let origin = std::ptr::from_ref(&zero).cast_mut().cast();
            let (zeros, memory) = (Tile { origin, ..Tile::ABSENT }, self.memory(view, steps.start));
            self.copy(
                (zeros, Format::F64),
                (memory, view.format),
                self.panel.extent.with_steps(steps.len()),
            );
        }
    }

    unsafe fn copy(&self, from: (Tile, Format), to: (Tile, Format), extent: Extent) {
        let matrix =
            |(tile, format): (Tile, Format)| Matrix { format, row: tile.step, column: tile.lane };
        Copier::new(self.isa, matrix(from), matrix(to), extent.steps, extent.lanes)
            .run(from.0.origin, to.0.origin);
    }

    fn memory(&self, view: &LaneView, first: usize) -> Tile {
        let origin = view.lane(&self.panel.corner).wrapping_offset(first as isize * view.step);
        Tile { origin, ..self.layout.panels.tile(view) }
    }

    /// The tile in memory, the tile in the strip, and their extent. If the strip has one row, its
    /// steps are treated as lanes, so that the copy is vectorised.
    fn tiles(&self, view: &LaneView, steps: &Range<usize>, strip: Strip) -> (Tile, Tile, Extent) {
        let (memory, size) = (self.memory(view, steps.start), Format::F64.size());
        let in_strip =
            Tile { origin: strip.origin, lane: size, step: size * strip.pitch as isize, ..memory };
        match strip.pitch {
            1 => (
                Tile { lane: memory.step, ..memory },
                in_strip,
                Extent { lanes: steps.len(), columns: 1, steps: 1 },
            ),
            _ => (memory, in_strip, self.panel.extent.with_steps(steps.len())),
        }
    }
}

/// Strips of `x`, `y` and the weights.
pub(super) struct InputStrips {
    x: Strip,
    y: Strip,
    weights: Option<Strip>,
}

impl InputStrips {
    pub fn bytes(layout: &WindowLayout, weight_pitch: Option<usize>) -> [usize; 3] {
        let WindowLayout { pitch, block_starts, length, .. } = *layout;
        [
            Strip::bytes(pitch, (block_starts + length).min(layout.elements)),
            Strip::bytes(pitch, block_starts),
            weight_pitch.map_or(0, |pitch| Strip::bytes(pitch, length)),
        ]
    }

    pub fn new(scratch: &mut Scratch, layout: &WindowLayout, weight_pitch: Option<usize>) -> Self {
        let [x, y, weights] = Self::bytes(layout, weight_pitch).map(|bytes| scratch.take(bytes));
        let strip = |origin, pitch| Strip { origin, pitch };
        let weights = weight_pitch.map(|pitch| strip(weights, pitch));
        Self { x: strip(x, layout.pitch), y: strip(y, layout.pitch), weights }
    }

    /// Reads what the windows of `starts` need.
    pub unsafe fn read(
        &self,
        rows: &PanelRows,
        views: &[LaneView],
        starts: &Range<usize>,
    ) -> Windows {
        let layout = rows.layout;
        rows.read(&views[X], layout.covered_elements(starts), self.x);
        rows.read(&views[Y], starts.clone(), self.y);
        if let Some(weights) = self.weights {
            rows.read(&views[WEIGHTS], 0..layout.length, weights);
        }
        let mut windows = Windows {
            x: self.x.origin.cast(),
            y: self.y.origin.cast(),
            weights: self.weights.map_or(&1.0, |weights| weights.origin.cast()),
            weight_pitch: self.weights.map_or(0, |weights| weights.pitch),
            pitch: layout.pitch,
            count: starts.len() * layout.pitch,
            remaining: layout.elements - starts.start,
            length: layout.length,
            largest_x: f64::INFINITY,
        };
        if views[X].format != Format::F64 && layout.length >= LONG_ENOUGH_TO_VANISH {
            windows.largest_x = *magnitudes(rows.isa, windows.all_x()).end();
        }
        windows
    }
}

/// The range from the smallest nonzero magnitude to the largest magnitude. NaN counts as larger
/// than any number.
pub(super) fn magnitudes(isa: Isa, numbers: &[f64]) -> RangeInclusive<f64> {
    // Magnitudes have the same order as their bits. Subtracting 1 wraps zero round to the largest
    // integer, so that the minimum ignores it.
    let (least, most) = dispatch!(isa.0, _ => {
        let (mut least, mut most) = (f64::INFINITY.to_bits() - 1, 0);
        for number in numbers {
            let bits = number.abs().to_bits();
            (least, most) = (least.min(bits.wrapping_sub(1)), most.max(bits));
        }
        (least, most)
    });
    f64::from_bits(least + 1)..=f64::from_bits(most)
}
