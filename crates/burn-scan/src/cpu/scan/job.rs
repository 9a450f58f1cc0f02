//! A scan as views of memory, with nothing left of tensors, axes or direction.

use burn::tensor::DType;
use smallvec::SmallVec;

use crate::{
    call::{Number, ScanCall},
    cpu::{
        Isa,
        kernel::{Pass, Program, Role, Traits, Words},
        memory::View,
        panels::{Grid, Views},
    },
    tuning::Plan,
};

/// What stays the same for every job of a call.
pub(super) struct Setup<'a> {
    pub program: &'a Program,
    pub traits: Traits,
    pub start: Words,
    pub exclusive: bool,
    pub additive: bool,
    pub isa: Isa,
    pub plan: Plan,
}

impl<'a> Setup<'a> {
    pub fn new(call: &'a ScanCall, dtype: DType) -> Self {
        let traits = call.program.traits();
        let start = traits.start.map(|value| match Number::of(value, dtype) {
            Number::Float(value) => value.to_bits(),
            Number::Int(value) => value.cast_unsigned(),
        });
        Self {
            program: &call.program,
            traits,
            start,
            exclusive: call.exclusive,
            additive: !call.gradient.needs_inputs(),
            isa: Isa::detect(call.tuning.simd),
            plan: call.tuning.plan,
        }
    }

    /// How many numbers a summarising pass finds for each lane.
    pub fn summary_size(&self, pass: Pass) -> usize {
        match pass {
            Pass::SummariseAdjoint => self.traits.states * (self.traits.states + 1),
            _ => self.traits.elements + 1,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Job {
    pub grid: Grid,
    /// The role of each of the grid's views, and which of that role's numbers it holds.
    pub roles: SmallVec<[(Role, usize); 4]>,
    pub length: usize,
}

impl Job {
    pub fn along(shape: &[usize], axis: usize) -> Self {
        Self { grid: Grid::along(shape, axis), roles: SmallVec::new(), length: shape[axis] }
    }

    pub fn add(&mut self, role: Role, number: usize, view: View) {
        self.roles.push((role, number));
        self.grid.views.push(view);
    }

    pub fn has(&self, role: Role) -> bool {
        self.roles.iter().any(|&(found, _)| found == role)
    }

    pub fn views(
        &self,
        wanted: impl Fn(Role) -> bool + Clone,
    ) -> impl Iterator<Item = &View> + Clone {
        let operands = self.roles.iter().zip(&self.grid.views);
        operands.filter(move |((role, _), _)| wanted(*role)).map(|(_, view)| view)
    }

    /// Roughly how many elements of a forward sum would take as long.
    pub fn work(&self, setup: &Setup, pass: Pass) -> usize {
        let passes = if matches!(pass, Pass::Backward | Pass::SummariseAdjoint) { 3 } else { 1 };
        let per_element = passes * setup.traits.elements * setup.traits.states;
        (self.grid.lanes() * self.length.max(1)).saturating_mul(per_element)
    }

    pub fn reverse(&mut self) {
        for view in &mut self.grid.views {
            view.reverse(self.length);
        }
    }

    /// `length` steps from `first`, with only the operands in `roles`.
    pub fn part(&self, roles: &[Role], first: usize, length: usize) -> Self {
        let grid = Grid { sizes: self.grid.sizes.clone(), views: Views::new() };
        let mut part = Self { grid, roles: SmallVec::new(), length };
        for (&(role, number), view) in self.roles.iter().zip(&self.grid.views) {
            if roles.contains(&role) {
                let origin = view.origin.wrapping_offset(first as isize * view.step);
                part.add(role, number, View { origin, ..view.clone() });
            }
        }
        part
    }

    /// Only the lane with this row-major index.
    pub fn lane(mut self, mut index: usize) -> Self {
        let mut corner = self.grid.sizes.clone();
        for (at, size) in corner.iter_mut().zip(&mut self.grid.sizes).rev() {
            (*at, index, *size) = (index % *size, index / *size, 1);
        }
        for view in &mut self.grid.views {
            view.origin = view.lane(&corner);
        }
        self
    }
}
