//! The host's plan for sharing lanes among cubes. It becomes the kernel arguments of `grid`.

use std::ops::Range;

use burn::tensor::Shape;

use super::{
    DeviceArray,
    arguments::{Arguments, BufferArgument},
    broadcast::{LaneBox, SummedLanes},
    grid::{Assignment, BoxAxis, Grid, Grouping, LaneView},
    team_layout::TeamLayout,
};

/// The lanes of a shape, and how they are shared among cubes.
pub(super) struct LanePlan {
    axis: usize,
    team_layout: TeamLayout,
    /// The axes other than the scanned one, with neighbours merged into runs. Each entry is a run's
    /// size and its innermost axis. The innermost run comes first.
    runs: Vec<(usize, usize)>,
    /// Without a box, each cube takes consecutive lanes, and axes are merged wherever every array
    /// allows it.
    lane_box: Option<LaneBox>,
}

impl LanePlan {
    pub fn new(
        shape: &Shape,
        axis: usize,
        arrays: &[&DeviceArray],
        team_layout: TeamLayout,
        lane_box: Option<LaneBox>,
    ) -> Self {
        let mut runs: Vec<(usize, usize)> = Vec::new();
        for other in (0..shape.num_dims()).rev().filter(|&d| d != axis && shape[d] != 1) {
            match runs.last_mut() {
                Some((size, last))
                    if lane_box.is_none()
                        && arrays.iter().all(|x| x.stride(other) == x.stride(*last) * *size) =>
                {
                    *size *= shape[other];
                }
                _ => runs.push((shape[other], other)),
            }
        }
        if runs.is_empty() {
            runs.push((1, axis));
        }
        Self { axis, team_layout, runs, lane_box }
    }

    /// Whether every lane of `array` starts at a multiple of `width`.
    pub fn are_aligned(&self, array: &DeviceArray, width: usize) -> bool {
        self.strides(array).chain([array.offset]).all(|stride| stride.is_multiple_of(width))
    }

    /// Registers the strides of `array` as arguments. If `summed` is given, the array holds partial
    /// sums, and so has one lane for each group of lanes.
    pub fn view(
        &self,
        arguments: &mut Arguments,
        array: &DeviceArray,
        buffer: BufferArgument,
        summed: Option<&SummedLanes>,
    ) -> LaneView {
        LaneView {
            buffer,
            offset: arguments.size(array.offset),
            strides: self.strides(array).map(|stride| arguments.size(stride)).collect(),
            step: arguments.size(array.stride(self.axis)),
            grouping: summed.map(|summed| self.grouping(arguments, summed)),
        }
    }

    /// Registers the grid of a launch, and returns it with the number of cubes to launch. Each lane
    /// has `chunks` chunks, of which this launch takes those in `launched`.
    pub fn grid(
        &self,
        arguments: &mut Arguments,
        chunks: usize,
        launched: Range<usize>,
    ) -> (Grid, usize) {
        let team_layout = self.team_layout;
        let (assignment, cubes) = match &self.lane_box {
            None => {
                let count = self.runs.iter().map(|&(size, _)| size).product();
                let inner = &self.runs[..self.runs.len() - 1];
                let sizes = inner.iter().map(|&(size, _)| arguments.size(size)).collect();
                (
                    Assignment::Consecutive { sizes, lanes: arguments.size(count) },
                    team_layout.cubes(count),
                )
            }
            Some(LaneBox(bits)) => {
                let boxes = |&(size, axis): &(usize, usize)| size.div_ceil(1 << bits[axis]);
                let box_axis = |run: &(usize, usize)| BoxAxis {
                    size: arguments.size(run.0),
                    bits: arguments.size(bits[run.1] as usize),
                    boxes: arguments.size(boxes(run)),
                };
                let box_axes = self.runs.iter().map(box_axis).collect();
                (Assignment::Boxes(box_axes), self.runs.iter().map(boxes).product())
            }
        };
        let grid = Grid {
            units: team_layout.units,
            size_bits: arguments.size(team_layout.size.ilog2() as usize),
            spacing_bits: arguments.size(team_layout.spacing.ilog2() as usize),
            assignment,
            cubes: arguments.size(cubes),
            chunks: arguments.size(chunks),
            launched: arguments.size(launched.start)..arguments.size(launched.end),
        };
        (grid, cubes * launched.len())
    }

    fn strides(&self, array: &DeviceArray) -> impl Iterator<Item = usize> {
        self.runs.iter().map(|&(size, last)| if size == 1 { 0 } else { array.stride(last) })
    }

    fn grouping(&self, arguments: &mut Arguments, SummedLanes(summed): &SummedLanes) -> Grouping {
        let LaneBox(bits) = self.lane_box.as_ref().expect("lanes are summed within a box");
        // A team's number holds its coordinate on each axis of the box, with the last axis in the
        // lowest bits.
        let append_axis = |mask: usize, &(_, axis): &(usize, usize)| {
            (mask << bits[axis]) + (1 << summed[axis]) - 1
        };
        let team_bits = self.runs.iter().rev().fold(0, append_axis);
        Grouping {
            unit_bits: arguments.size(self.team_layout.unit_bits(team_bits)),
            shifts: self
                .runs
                .iter()
                .map(|&(_, axis)| arguments.size(summed[axis] as usize))
                .collect(),
        }
    }
}
