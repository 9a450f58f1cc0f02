//! Presents part of an operand as a tile. A kernel uses the operand's own memory if its layout and
//! format allow that, and otherwise a copy in scratch.

use super::{Copier, Format, Location, Matrix, accumulate::accumulate};
use crate::{
    kernel::Tile,
    simd::{Isa, LANES},
};

/// The size of a tile.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Extent {
    pub lanes: usize,
    pub columns: usize,
    pub steps: usize,
}

impl Extent {
    /// The number of lanes, padded to whole vectors as it is in scratch.
    pub fn pitch(self) -> usize {
        self.lanes.next_multiple_of(LANES)
    }

    /// How many numbers a padded tile of this size holds.
    pub fn padded_size(self) -> usize {
        self.pitch() * self.columns * self.steps
    }

    pub fn with_steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// A tile of this size at `origin`, with lanes innermost and steps outermost.
    pub fn dense_tile(self, origin: *mut u8, wide: bool) -> Tile {
        let lane = if wide { 8 } else { 4 };
        let column = self.pitch() as isize * lane;
        Tile { origin, lane, column, step: self.columns as isize * column, ahead: 0, wide }
    }
}

/// How a kernel accesses an operand, which decides whether the operand must be copied.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Access {
    /// The kernel takes one lane at a time, so any stride will do.
    Serial,
    /// The kernel takes vectors, so lanes must be adjacent.
    Vectors,
    /// The kernel always works on a copy in scratch.
    Scratch,
    /// The kernel writes to scratch, which is then added to `f64` sums.
    Summed,
}

/// Moves the tiles of one operand between memory and scratch, or bypasses scratch if it can. An
/// input uses [`read`](Self::read). An output uses [`stage`](Self::stage) and then
/// [`write`](Self::write).
#[derive(Clone, Debug)]
pub(crate) struct StagingBuffer {
    /// The operand's address and strides in memory. Its `wide` flag describes the tiles that
    /// kernels get, and not the stored format.
    pub memory: Tile,
    /// Room for a padded tile.
    pub scratch: *mut u8,
    /// Whether kernels use the operand's own memory, with no copy.
    pub direct: bool,
    format: Format,
    tile_format: Format,
    access: Access,
    isa: Isa,
    /// The latest plan. It is reused while tiles keep the same size, because planning costs as much
    /// as copying a small tile.
    copy_plan: Option<Box<CopyPlan>>,
}

/// How tiles of one size get between memory and scratch.
#[derive(Clone, Debug)]
struct CopyPlan {
    extent: Extent,
    /// The tile as kernels see it.
    tile: Tile,
    copier: Copier,
    /// The offset in bytes from the first step to the step with the lowest address.
    lowest: isize,
    /// How many times the copier runs for one tile. `apart` has the distance between those runs, in
    /// memory and in scratch.
    copies: isize,
    apart: [isize; 2],
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    In,
    Out,
}

impl StagingBuffer {
    #[inline]
    pub fn new(
        memory: Tile,
        [format, tile_format]: [Format; 2],
        access: Access,
        scratch: *mut u8,
        isa: Isa,
    ) -> Self {
        let memory = Tile { wide: tile_format.size() == 8, ..memory };
        let usable =
            access == Access::Serial || access == Access::Vectors && memory.lane == format.size();
        let direct = usable && format == tile_format;
        Self { memory, scratch, direct, format, tile_format, access, isa, copy_plan: None }
    }

    /// How many bytes of scratch this buffer needs for tiles of this size.
    #[inline]
    pub fn scratch_bytes(&self, extent: Extent) -> usize {
        let steps = if self.memory.step == 0 { 1 } else { extent.steps };
        let size = if self.direct { 0 } else { self.tile_format.size().cast_unsigned() };
        extent.with_steps(steps).padded_size() * size
    }

    /// A staging buffer for vector access that shares this one's formats and scratch, but addresses
    /// the operand as `memory` says.
    pub fn reshaped(&self, memory: Tile) -> Self {
        Self::new(memory, [self.format, self.tile_format], Access::Vectors, self.scratch, self.isa)
    }

    /// Returns the input tile that starts at step `first`, after copying it to scratch if
    /// necessary.
    #[inline(always)]
    pub unsafe fn read(&mut self, first: usize, extent: Extent) -> Tile {
        if self.direct {
            return self.memory_from(first);
        }
        let (origin, ahead, scratch) =
            (self.memory.address(0, 0, first), self.memory.ahead, self.scratch);
        let copy_plan = self.copy_plan(Direction::In, extent);
        for (in_memory, in_scratch) in copy_plan.locations(origin, scratch) {
            copy_plan.copier.run(Location { origin: in_memory, ahead }, in_scratch);
        }
        copy_plan.tile
    }

    /// Returns the output tile that starts at step `first`. Once a kernel has filled it,
    /// [`Self::write`] must follow.
    #[inline(always)]
    pub fn stage(&mut self, first: usize, extent: Extent) -> Tile {
        if self.direct {
            self.memory_from(first)
        } else {
            self.copy_plan(Direction::Out, extent).tile
        }
    }

    #[inline(always)]
    pub unsafe fn write(&mut self, first: usize, extent: Extent) {
        if self.access == Access::Summed {
            // If all steps share one sum, the kernel has already added them into a single step.
            let steps = if self.memory.step == 0 { extent.steps.min(1) } else { extent.steps };
            let (terms, sums) = (self.stage(first, extent), self.memory_from(first));
            accumulate(self.isa, terms, sums, extent.with_steps(steps));
        } else if !self.direct {
            let (origin, ahead, scratch) =
                (self.memory.address(0, 0, first), self.memory.ahead, self.scratch);
            let copy_plan = self.copy_plan(Direction::Out, extent);
            for (in_memory, in_scratch) in copy_plan.locations(origin, scratch) {
                copy_plan.copier.run(in_scratch, Location { origin: in_memory, ahead });
            }
        }
    }

    #[inline(always)]
    fn memory_from(&self, first: usize) -> Tile {
        Tile { origin: self.memory.address(0, 0, first), ..self.memory }
    }

    #[inline(always)]
    fn copy_plan(&mut self, direction: Direction, extent: Extent) -> &CopyPlan {
        if self.copy_plan.as_ref().is_none_or(|copy_plan| copy_plan.extent != extent) {
            self.copy_plan = Some(Box::new(self.plan(direction, extent)));
        }
        self.copy_plan.as_deref().expect("it was just planned")
    }

    fn plan(&self, direction: Direction, extent: Extent) -> CopyPlan {
        let memory = self.memory;
        // A broadcast dimension is copied only once, and has a stride of zero in the tile.
        let [same_lanes, same_columns] =
            [memory.lane, memory.column].map(|stride| stride == 0 && direction == Direction::In);
        let same_steps = memory.step == 0;
        let lanes = if same_lanes { LANES } else { extent.lanes };
        let columns = if same_columns { 1 } else { extent.columns };
        let steps = if same_steps { extent.steps.min(1) } else { extent.steps };
        let scratch = Extent { lanes, columns, steps }.dense_tile(self.scratch, memory.wide);

        // Scratch holds the steps in address order, so a reversed axis needs only a negative stride
        // and no shuffle.
        let (lowest_step, sign) =
            if memory.step < 0 { (steps.saturating_sub(1), -1) } else { (0, 1) };
        let tile = Tile {
            origin: scratch.address(0, 0, lowest_step),
            lane: if same_lanes { 0 } else { scratch.lane },
            column: if same_columns { 0 } else { scratch.column },
            step: if same_steps { 0 } else { sign * scratch.step },
            ..scratch
        };

        // The copier moves a matrix whose columns are the lanes. Its rows are the tile's columns or
        // its steps, or both if one stride covers them. The remaining dimension becomes a loop over
        // copies.
        let (by_column, by_step) =
            ([memory.column, scratch.column], [memory.step.abs(), scratch.step]);
        let (rows, row, copies, apart) =
            if columns > 1 && by_step[0] == columns as isize * memory.column {
                (steps * columns, by_column, 1, by_step)
            } else if columns > steps {
                (columns, by_column, steps, by_step)
            } else {
                (steps, by_step, columns, by_column)
            };
        let in_memory = Matrix { format: self.format, row: row[0], column: memory.lane };
        let in_scratch = Matrix { format: self.tile_format, row: row[1], column: scratch.lane };
        let (from, to) = if direction == Direction::In {
            (in_memory, in_scratch)
        } else {
            (in_scratch, in_memory)
        };
        let copier = Copier::new(self.isa, from, to, rows, lanes);
        let lowest = lowest_step as isize * memory.step;
        CopyPlan { extent, tile, copier, lowest, copies: copies as isize, apart }
    }
}

impl CopyPlan {
    /// The address of each copy in memory and in scratch.
    #[inline(always)]
    fn locations(
        &self,
        memory: *mut u8,
        scratch: *mut u8,
    ) -> impl Iterator<Item = (*mut u8, *mut u8)> {
        (0..self.copies).map(move |i| {
            (
                memory.wrapping_offset(self.lowest + i * self.apart[0]),
                scratch.wrapping_offset(i * self.apart[1]),
            )
        })
    }
}
