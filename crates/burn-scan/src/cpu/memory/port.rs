//! Presents part of an operand as a tile: in place where a kernel can use it so, else in scratch.

use super::{Format, Matrix, accumulate::accumulate, copy};
use crate::cpu::{Isa, kernel::Tile, simd::LANES};

/// The size of a tile.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub lanes: usize,
    pub columns: usize,
    pub steps: usize,
}

impl Extent {
    /// Lanes in scratch, where every vector is whole.
    pub fn pitch(self) -> usize {
        self.lanes.next_multiple_of(LANES)
    }

    /// Numbers in scratch.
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
        Tile { origin, lane, column, step: self.columns as isize * column, wide }
    }
}

/// One operand of one panel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Port {
    /// The operand as it lies in memory. Its `wide` is that of the tiles that kernels get.
    pub memory: Tile,
    pub format: Format,
    pub tile_format: Format,
    /// Whether writes are added to `f64` sums.
    pub summed: bool,
    /// Whether the kernel takes a lane at a time, and so accepts any strides.
    pub serial: bool,
    /// Room for a padded tile.
    pub scratch: *mut u8,
    /// Bytes from this tile to the one that will be used next, or zero.
    pub ahead: isize,
    pub isa: Isa,
}

#[derive(Clone, Copy)]
enum Direction {
    In,
    Out,
}

impl Port {
    /// The tile that starts at step `first`, to be read.
    pub unsafe fn read(&self, first: usize, extent: Extent) -> Tile {
        let memory = self.memory_from(first);
        if self.is_direct(extent) {
            return memory;
        }
        // What is broadcast is copied once.
        let once = |stride, size, least: usize| if stride == 0 { least } else { size };
        let distinct = Extent {
            lanes: once(memory.lane, extent.lanes, LANES),
            columns: once(memory.column, extent.columns, 1),
            steps: once(memory.step, extent.steps, extent.steps.min(1)),
        };
        self.transfer(Direction::In, memory, distinct);
        let tile = self.scratch_tile(distinct);
        let unless_broadcast = |stride, tile_stride| if stride == 0 { 0 } else { tile_stride };
        Tile {
            lane: unless_broadcast(memory.lane, tile.lane),
            column: unless_broadcast(memory.column, tile.column),
            step: unless_broadcast(memory.step, tile.step),
            ..tile
        }
    }

    /// The tile that starts at step `first`, to be filled and then passed on with [`Self::write`].
    pub fn stage(&self, first: usize, extent: Extent) -> Tile {
        if self.is_direct(extent) { self.memory_from(first) } else { self.scratch_tile(extent) }
    }

    pub unsafe fn write(&self, first: usize, extent: Extent) {
        if !self.is_direct(extent) {
            self.write_scratch(first, extent);
        }
    }

    pub unsafe fn write_scratch(&self, first: usize, extent: Extent) {
        let memory = self.memory_from(first);
        if self.summed {
            accumulate(self.isa, self.scratch_tile(extent), memory, extent);
        } else {
            self.transfer(Direction::Out, memory, extent);
        }
    }

    pub fn is_direct(&self, extent: Extent) -> bool {
        let whole_vectors = self.memory.lane == self.format.size() && extent.lanes % LANES == 0;
        self.format == self.tile_format && !self.summed && (self.serial || whole_vectors)
    }

    fn memory_from(&self, first: usize) -> Tile {
        Tile { origin: self.memory.address(0, 0, first), ..self.memory }
    }

    /// Scratch keeps the order of memory, so a reversed axis is a negative stride and no shuffle.
    fn scratch_tile(&self, extent: Extent) -> Tile {
        let tile = extent.dense_tile(self.scratch, self.memory.wide);
        if self.memory.step < 0 { reversed(tile, extent) } else { tile }
    }

    unsafe fn transfer(&self, direction: Direction, memory: Tile, extent: Extent) {
        let memory = if memory.step < 0 { reversed(memory, extent) } else { memory };
        let scratch = extent.dense_tile(self.scratch, memory.wide);
        let Extent { lanes, columns, steps } = extent;
        let copy_rows = |column, step, rows, stride: fn(&Tile) -> isize| {
            let matrix = |tile: Tile, format, ahead| {
                let origin = tile.address(0, column, step);
                Matrix { origin, format, row: stride(&tile), column: tile.lane, ahead }
            };
            let outside = matrix(memory, self.format, self.ahead);
            let inside = matrix(scratch, self.tile_format, 0);
            match direction {
                Direction::In => copy(self.isa, outside, inside, rows, lanes),
                Direction::Out => copy(self.isa, inside, outside, rows, lanes),
            }
        };
        if columns > 1 && memory.step == columns as isize * memory.column {
            copy_rows(0, 0, steps * columns, |tile| tile.column);
        } else if columns > steps {
            (0..steps).for_each(|step| copy_rows(0, step, columns, |tile| tile.column));
        } else {
            (0..columns).for_each(|column| copy_rows(column, 0, steps, |tile| tile.step));
        }
    }
}

fn reversed(tile: Tile, extent: Extent) -> Tile {
    Tile { origin: tile.address(0, 0, extent.steps.saturating_sub(1)), step: -tile.step, ..tile }
}
