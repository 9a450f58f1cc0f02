//! Reduces contiguous rows of a commutative operator without transposing them.
//!
//! Each row is read as vectors and combined into one vector of partial elements. Only those are
//! transposed, and then stand in for the row in the usual ordered pass.

use super::job::{ScanJob, Setup};
use crate::{
    cpu::{
        Plan,
        memory::{Access, Extent, Format, LaneView, StagingBuffer},
    },
    kernel::{Block, Pass, Role, Tile},
    simd::{LANES, Word},
};

/// For shorter rows, transposing the row itself is faster than folding it and then handling its
/// partials.
pub(super) const SHORTEST_ROW: usize = 8 * LANES;

/// The prefetch distance along a row, in bytes.
const AHEAD: isize = 2048;

/// The extent of the partials: one vector for each of a panel's rows.
const SQUARE: Extent = Extent { lanes: LANES, columns: LANES, steps: 1 };
const SQUARE_BYTES: usize = LANES * LANES * size_of::<Word>();

pub(super) fn applies(setup: &Setup, pass: Pass, job: &ScanJob) -> bool {
    let inputs = job.views(|role| role == Role::Input);
    let contiguous =
        |sign: isize| inputs.clone().all(|view: &LaneView| view.step == sign * view.format.size());
    setup.traits.commutative
        && job.length >= SHORTEST_ROW
        && setup.settings.plan != Plan::Serial
        && matches!(pass, Pass::Forward | Pass::Summarise)
        && !job.has(Role::Output)
        && !job.has(Role::Reset)
        && (contiguous(1) || contiguous(-1))
}

/// Scratch for the partial elements of up to [`LANES`] rows.
#[derive(Clone, Copy)]
pub(super) struct Fold {
    by_row: Tile,
    transposed: *mut u8,
    /// How many vectors fit in the scratch of an operand's staging buffer.
    tile_steps: usize,
}

impl Fold {
    /// The scratch that a fold needs. It has a square for each number of a summary, and another
    /// square for each number of an element, to transpose into.
    pub fn bytes(setup: &Setup) -> usize {
        (2 * setup.traits.elements + 1) * SQUARE_BYTES
    }

    pub fn new(setup: &Setup, scratch: *mut u8, tile_steps: usize) -> Self {
        let by_row = SQUARE.dense_tile(scratch, true);
        Self { by_row, transposed: by_row.address(0, 0, setup.traits.elements + 1), tile_steps }
    }

    /// Folds the whole vectors of each row, makes the partials the elements of `block`, and
    /// returns how many steps they stand for.
    pub unsafe fn run<'a>(
        self,
        setup: &Setup,
        block: &mut Block,
        inputs: impl Iterator<Item = (usize, &'a StagingBuffer)> + Clone,
        length: usize,
    ) -> usize {
        let (rows, vectors, summary) = (block.lanes, length / LANES, block.summary);
        let as_vectors = |staging: &StagingBuffer| {
            let Tile { lane: column, step, wide, .. } = staging.memory;
            let origin =
                staging.memory.address(0, 0, if step < 0 { vectors * LANES - 1 } else { 0 });
            let (lane, step) = (step.abs(), step.abs() * LANES as isize);
            staging.reshaped(Tile { origin, lane, column, step, ahead: AHEAD, wide })
        };
        let mut extent = Extent { lanes: LANES, columns: rows, steps: vectors };
        if !inputs.clone().all(|(_, staging)| as_vectors(staging).direct) {
            extent.steps = self.tile_steps / rows;
        }

        (block.lanes, block.columns, block.summary) = (LANES, rows, self.by_row);
        for first in (0..vectors).step_by(extent.steps) {
            (block.steps, block.fresh) = (extent.steps.min(vectors - first), first == 0);
            for (number, staging) in inputs.clone() {
                let tile = as_vectors(staging).read(first, extent.with_steps(block.steps));
                block[Role::Input][number] = tile;
            }
            setup.launch(Pass::Summarise, true, block);
        }

        (block.lanes, block.columns, block.steps) = (rows, 1, LANES);
        (block.summary, block.fresh, block.plain) = (summary, true, false);
        for number in 0..setup.traits.elements {
            let Tile { lane: step, column: lane, .. } = self.by_row;
            let origin = self.by_row.address(0, 0, number);
            let memory = Tile { origin, lane, step, ..Tile::ABSENT };
            let scratch = self.transposed.add(number * SQUARE_BYTES);
            let mut partials =
                StagingBuffer::new(memory, [Format::I64; 2], Access::Scratch, scratch, setup.isa);
            let extent = Extent { lanes: rows, columns: 1, steps: LANES };
            block[Role::Input][number] = partials.read(0, extent);
        }
        vectors * LANES
    }

    /// Whether the `results` can be trusted to match those of the ordered loop. They cannot if a
    /// result is not finite. Nor can they if a value underflowed while some partial is larger than
    /// 1, since another order might have stayed in range.
    pub unsafe fn is_sound(self, results: Tile, numbers: usize, rows: usize) -> bool {
        (0..numbers).all(|number| {
            (0..rows).all(|row| {
                let result = results.address(row, 0, number).cast::<f64>().read();
                let partials = self.by_row.address(0, row, number).cast::<[f64; LANES]>().read();
                let any = |test: fn(f64) -> bool| {
                    partials.iter().fold(false, |any, partial| any | test(partial.abs()))
                };
                let underflowed =
                    !result.is_normal() || any(|size| (size > 0.0) & (size < f64::MIN_POSITIVE));
                result.is_finite() && !(underflowed && any(|size| size > 1.0))
            })
        })
    }
}
