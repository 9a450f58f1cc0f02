//! Shares lanes among cubes and units, and finds each lane in each array.
//!
//! A *team* of units works on one lane. A cube holds the teams of several lanes, and a launch may
//! cut each lane into *pieces* that go to different cubes.

use burn::tensor::Shape;

use super::{
    Array, Gpu,
    code::{Value, cube_position, when},
    launch::{Arguments, Buffer, Size},
};
use crate::tuning::GpuPlan;

/// Every device allows this many units in a cube.
pub(super) const MOST_UNITS: usize = 256;

/// The units that usually share a memory transaction.
pub(super) const PLANE: usize = 32;

/// How teams lie in a cube. All three numbers are powers of two.
#[derive(Clone, Copy, Debug)]
pub(super) struct Formation {
    pub units: usize,
    /// Units in a team.
    pub size: usize,
    /// From one member of a team to the next. The units in between serve neighbouring lanes.
    pub spacing: usize,
}

impl Formation {
    /// The largest cube in which each unit gets `bytes` of shared memory.
    pub fn units(gpu: &Gpu, bytes: usize) -> usize {
        let hardware = &gpu.properties.hardware;
        let fitting = hardware.max_shared_memory_size / bytes.max(1);
        1 << fitting.min(MOST_UNITS).min(hardware.max_units_per_cube as usize).ilog2()
    }

    pub fn forced(plan: GpuPlan, units: usize) -> Option<Self> {
        let fitted = |size: usize| size.next_power_of_two().min(units);
        let (size, spacing) = match plan {
            GpuPlan::Auto => return None,
            GpuPlan::Lanes => (1, 1),
            GpuPlan::Rows(size) => (fitted(size), 1),
            GpuPlan::Columns(size) => (fitted(size), units / fitted(size)),
        };
        Some(Self { units, size, spacing })
    }

    /// The cubes that one piece of every lane takes.
    pub fn cubes(self, lanes: usize) -> usize {
        lanes.div_ceil(self.units / self.size)
    }
}

/// The axes of a shape other than one, merged wherever every array allows it.
pub(super) struct Lanes {
    axis: usize,
    /// The size of each merged run and its last axis, the last run first.
    runs: Vec<(usize, usize)>,
}

impl Lanes {
    pub fn new(shape: &Shape, axis: usize, arrays: &[&Array]) -> Self {
        let mut runs: Vec<(usize, usize)> = Vec::new();
        for other in (0..shape.num_dims()).rev().filter(|&d| d != axis && shape[d] != 1) {
            match runs.last_mut() {
                Some((size, last))
                    if arrays.iter().all(|x| x.stride(other) == x.stride(*last) * *size) =>
                {
                    *size *= shape[other];
                }
                _ => runs.push((shape[other], other)),
            }
        }
        if runs.is_empty() {
            runs.push((1, axis));
        }
        Self { axis, runs }
    }

    pub fn count(&self) -> usize {
        self.runs.iter().map(|&(size, _)| size).product()
    }

    /// Whether every lane of `array` starts at a multiple of `width`.
    pub fn are_aligned(&self, array: &Array, width: usize) -> bool {
        self.strides(array).chain([array.offset]).all(|stride| stride.is_multiple_of(width))
    }

    pub fn view(&self, arguments: &mut Arguments, array: &Array, buffer: Buffer) -> View {
        View {
            buffer,
            offset: arguments.size(array.offset),
            strides: self.strides(array).map(|stride| arguments.size(stride)).collect(),
            step: arguments.size(array.stride(self.axis)),
        }
    }

    /// Also returns how many cubes it takes.
    pub fn grid(
        &self,
        arguments: &mut Arguments,
        formation: Formation,
        pieces: usize,
    ) -> (Grid, usize) {
        let groups = formation.cubes(self.count());
        let inner_runs = &self.runs[..self.runs.len() - 1];
        let grid = Grid {
            units: formation.units,
            size_bits: arguments.size(formation.size.ilog2() as usize),
            spacing_bits: arguments.size(formation.spacing.ilog2() as usize),
            runs: inner_runs.iter().map(|&(size, _)| arguments.size(size)).collect(),
            lanes: arguments.size(self.count()),
            groups: arguments.size(groups),
            pieces: arguments.size(pieces),
        };
        (grid, groups * pieces)
    }

    fn strides(&self, array: &Array) -> impl Iterator<Item = usize> {
        self.runs.iter().map(|&(size, last)| if size == 1 { 0 } else { array.stride(last) })
    }
}

/// A [`Formation`] and [`Lanes`] as a kernel's arguments, so that one kernel serves every shape.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Grid {
    pub units: usize,
    size_bits: Size,
    spacing_bits: Size,
    /// The sizes of all runs but the outermost.
    runs: Vec<Size>,
    lanes: Size,
    /// Cubes for each piece.
    groups: Size,
    pub pieces: Size,
}

/// An array as a kernel's arguments.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct View {
    pub buffer: Buffer,
    offset: Size,
    strides: Vec<Size>,
    step: Size,
}

/// A unit's place in its cube.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub unit: Value,
    /// As in [`Formation`].
    pub size: Value,
    pub spacing: Value,
    /// Its place in its team.
    pub rank: Value,
}

impl Place {
    /// The units that a team is spread over.
    pub fn span(self) -> Value {
        self.size * self.spacing
    }

    /// The unit in this team that has `rank`.
    pub fn member(self, rank: Value) -> Value {
        self.unit - self.rank * self.spacing + rank * self.spacing
    }
}

/// What a unit works on.
pub(super) struct Seat {
    pub place: Place,
    pub piece: Value,
    /// Teams beyond the last lane repeat it, so as to reach every barrier, and must not write.
    pub live: Value,
    coordinates: Vec<Value>,
}

impl Grid {
    /// Runs `body` in every cube that has work. `unit` numbers the units of a cube.
    pub fn enter(&self, unit: Value, body: impl FnOnce(&Seat)) {
        let (cube, groups) = (cube_position(), self.groups.get());
        let (size_bits, spacing_bits) = (self.size_bits.get(), self.spacing_bits.get());
        let [size, spacing] = [size_bits, spacing_bits].map(|bits| Value::index(1) << bits);
        let piece = cube / groups;
        when(piece.less(self.pieces.get()), || {
            let team =
                (unit >> (size_bits + spacing_bits) << spacing_bits) + (unit & (spacing - 1));
            let lane = (cube - piece * groups) * (Value::index(self.units) >> size_bits) + team;
            let mut rest = lane.min(self.lanes.get() - 1);
            let mut coordinates = Vec::new();
            for size in self.runs.iter().map(|size| size.get()) {
                let outer = rest / size;
                coordinates.push(rest - outer * size);
                rest = outer;
            }
            coordinates.push(rest);
            let place = Place { unit, size, spacing, rank: (unit >> spacing_bits) & (size - 1) };
            body(&Seat { place, piece, live: lane.less(self.lanes.get()), coordinates });
        });
    }
}

/// One lane of an array.
#[derive(Clone, Copy)]
pub(super) struct Lane {
    pub buffer: Buffer,
    pub origin: Value,
    step: Value,
}

impl Seat {
    pub fn lane(&self, view: &View) -> Lane {
        let terms = self.coordinates.iter().zip(&view.strides);
        let origin = terms.fold(view.offset.get(), |sum, (&at, stride)| sum + at * stride.get());
        Lane { buffer: view.buffer, origin, step: view.step.get() }
    }
}

impl Lane {
    pub fn load(self, position: Value) -> Value {
        self.buffer.get().load(self.origin + position * self.step)
    }

    pub fn store(self, position: Value, value: Value) {
        let memory = self.buffer.get();
        memory.store(self.origin + position * self.step, value.cast(memory.kind()));
    }
}
