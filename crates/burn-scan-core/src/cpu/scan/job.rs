//! A scan reduced to views of memory. The axis, the direction and broadcasting have all become
//! strides.

use std::ops::Range;

use smallvec::SmallVec;

use super::Call;
use crate::{
    Dtype, Number, Program, Traits,
    cpu::{
        Settings,
        memory::LaneView,
        panels::{Grid, LaneViews},
    },
    interpreter::{Interpreter, Usage},
    kernel::{Block, Pass, Role, StateWords, Tile},
    simd::{Isa, LANES, Word},
};

/// Stands in for the numbers of an element that have no operand.
static ZEROS: [u32; LANES] = [0; LANES];

/// What stays the same for every job of a call.
pub(super) struct Setup<'a> {
    pub program: &'a Program,
    pub traits: Traits,
    pub start: StateWords,
    pub exclusive: bool,
    pub additive: bool,
    pub isa: Isa,
    pub settings: Settings,
    /// Runs the backward passes of a user's program.
    interpreter: Option<Box<Interpreter<'a>>>,
}

impl<'a> Setup<'a> {
    #[inline]
    pub fn new(settings: Settings, call: &Call<'a>, dtype: Dtype) -> Self {
        let traits = call.program.traits();
        let start = call.program.start();
        let start =
            StateWords::from_fn(traits.states, |number| match Number::of(start[number], dtype) {
                Number::Float(value) => value.to_bits(),
                Number::Int(value) => value.cast_unsigned(),
            });
        let (Call { program, exclusive, additive, .. }, isa) = (*call, Isa::detect(settings.simd));
        Self { program, traits, start, exclusive, additive, isa, settings, interpreter: None }
    }

    /// Builds the interpreter for the backward passes of this job and its parts, if the program is
    /// a user's.
    pub fn differentiate(&mut self, job: &ScanJob) {
        if self.traits.custom && self.interpreter.is_none() {
            let operands = job.roles.iter().zip(&job.grid.views);
            let varies = |role: Role, view: &LaneView| role.has_steps() && view.step != 0;
            let operands =
                operands.map(|(&(role, number), view)| (role, number, varies(role, view)));
            let usage = Usage { exclusive: self.exclusive, operands: operands.collect() };
            self.interpreter = Some(Box::new(Interpreter::new(self.program, &usage)));
        }
    }

    pub fn interpreter_for(&self, pass: Pass) -> Option<&Interpreter<'a>> {
        self.interpreter.as_deref().filter(|_| pass.is_backward())
    }

    /// Runs one pass over a block. If `vectors` is false it takes one lane at a time.
    #[inline]
    pub unsafe fn launch(&self, pass: Pass, vectors: bool, block: &Block) {
        match self.interpreter_for(pass) {
            Some(interpreter) => interpreter.run(pass, self.isa, vectors, block),
            None => self.program.erased().run(pass, vectors.then_some(self.isa), block),
        }
    }

    /// The size that [`Block::scratch`] must have for blocks of this many steps.
    #[inline]
    pub fn scratch_bytes(&self, pass: Pass, steps: usize, vectors: bool) -> usize {
        let width = if vectors { LANES } else { 1 };
        match self.interpreter_for(pass) {
            Some(interpreter) => interpreter.scratch_bytes(steps, width),
            None if pass == Pass::Backward => {
                steps * self.traits.states * width * size_of::<Word>()
            }
            None => 0,
        }
    }

    /// Whether this pass can make a rounding error grow faster than the value that holds it.
    ///
    /// The forward pass of a commutative operator only accumulates, so it cannot. Its backward pass
    /// can if the state is one number, because the adjoint is then a linear recurrence with
    /// arbitrary gates.
    pub fn may_amplify(&self, pass: Pass) -> bool {
        let Traits { float, commutative, states, .. } = self.traits;
        float && !self.additive && (!commutative || pass == Pass::Backward && states == 1)
    }

    /// The rough cost of one element in this pass, relative to one element of a cumulative sum.
    pub fn work_per_element(&self, pass: Pass) -> usize {
        let passes = if pass.is_backward() { 3 } else { 1 };
        passes * self.traits.elements * self.traits.states
    }

    /// A block with no extent, for a job of `length` steps. Its input tiles point at zeros until
    /// they are replaced, and all its other tiles are absent.
    #[inline(always)]
    pub fn empty_block(&self, length: usize) -> Block {
        // A plain kernel may compute in `f32`, which is wrong in two cases. In a very long lane,
        // `f32` cannot count the ties exactly. And a job with no steps has no 32-bit elements to
        // show that its state fits in `f32`.
        let may_narrow =
            length > 0 && (length <= 1 << f32::MANTISSA_DIGITS || self.traits.states == 1);
        let mut block = Block::new(self.traits.elements, self.start, self.traits.outputs);
        (block.exclusive, block.additive) = (self.exclusive, self.additive);
        block.plain = !self.exclusive && may_narrow;
        block[Role::Input].fill(Tile { origin: ZEROS.as_ptr().cast_mut().cast(), ..Tile::ABSENT });
        block
    }

    /// How many numbers a summarising pass finds for each lane.
    pub fn summary_size(&self, pass: Pass) -> usize {
        match pass {
            Pass::SummariseAdjoint => self.traits.states * (self.traits.states + 1),
            _ => self.traits.elements + 1,
        }
    }
}

/// Some steps of some lanes, with a view of every operand that a pass reads or writes.
#[derive(Clone, Debug)]
pub(super) struct ScanJob {
    pub grid: Grid,
    /// The role of each of the grid's views, and which of that role's numbers it holds.
    pub roles: SmallVec<[(Role, usize); 4]>,
    pub length: usize,
    /// The number of steps between checkpoints, if the job has checkpoints.
    pub span: Option<usize>,
}

impl ScanJob {
    pub fn along(shape: &[usize], axis: usize) -> Self {
        Self {
            grid: Grid::along(shape, axis),
            roles: SmallVec::new(),
            length: shape[axis],
            span: None,
        }
    }

    pub fn add(&mut self, role: Role, number: usize, view: LaneView) {
        self.roles.push((role, number));
        self.grid.views.push(view);
    }

    pub fn has(&self, role: Role) -> bool {
        self.roles.iter().any(|&(found, _)| found == role)
    }

    pub fn views(
        &self,
        wanted: impl Fn(Role) -> bool + Clone,
    ) -> impl Iterator<Item = &LaneView> + Clone {
        let operands = self.roles.iter().zip(&self.grid.views);
        operands.filter(move |((role, _), _)| wanted(*role)).map(|(_, view)| view)
    }

    /// The rough cost of this pass over the job, in elements of a cumulative sum.
    pub fn work(&self, setup: &Setup, pass: Pass) -> usize {
        (self.grid.lanes() * self.length.max(1)).saturating_mul(setup.work_per_element(pass))
    }

    /// Reverses the views if the scan runs in reverse, and coalesces the grid. The job must already
    /// have all its operands. Returns whether there is any lane to scan.
    pub fn prepare(&mut self, reverse: bool) -> bool {
        if reverse {
            self.grid.views.iter_mut().for_each(|view| view.reverse(self.length));
        }
        self.grid.coalesce();
        self.grid.lanes() > 0
    }

    /// A job for `length` steps from step `first`, with only the operands in `roles`.
    pub fn part(&self, roles: &[Role], first: usize, length: usize) -> Self {
        let grid = Grid { sizes: self.grid.sizes.clone(), views: LaneViews::new() };
        let mut part = Self { grid, roles: SmallVec::new(), length, span: None };
        for (&(role, number), view) in self.roles.iter().zip(&self.grid.views) {
            if roles.contains(&role) {
                let origin = view.origin.wrapping_offset(first as isize * view.step);
                part.add(role, number, LaneView { origin, ..view.clone() });
            }
        }
        part
    }

    /// A job in which `count` consecutive runs of `length` steps, from step `first` on, become a
    /// new innermost dimension of lanes.
    pub fn runs_as_lanes(&self, roles: &[Role], first: usize, length: usize, count: usize) -> Self {
        let mut runs = self.part(roles, first, length);
        runs.grid.push_dim(count, |view| view.step * length as isize);
        runs
    }

    /// Restricts the job to these ranges of its leading dimensions.
    pub fn within(mut self, ranges: &[Range<usize>]) -> Self {
        for (dim, range) in ranges.iter().enumerate() {
            self.grid.sizes[dim] = range.len();
            for view in &mut self.grid.views {
                view.origin = view.origin.wrapping_offset(range.start as isize * view.strides[dim]);
            }
        }
        self
    }

    /// Restricts the job to the lane with this row-major index.
    pub fn lane(self, mut index: usize) -> Self {
        let mut ranges = vec![0..0; self.grid.sizes.len()];
        for (range, size) in ranges.iter_mut().zip(&self.grid.sizes).rev() {
            (*range, index) = (index % size..index % size + 1, index / size);
        }
        self.within(&ranges)
    }
}
