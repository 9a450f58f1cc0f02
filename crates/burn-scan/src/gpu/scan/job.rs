//! A scan's arrays by role, and the launches that it takes.

use super::algebra::Rule;
use super::plan::Cut;
use super::plan::Plan;
use super::sweep::Access;
use super::sweep::Flow;
use super::sweep::Port;
use super::sweep::Role;
use super::sweep::Stage;
use super::sweep::Sweep;
use crate::gpu::Array;
use crate::gpu::Gpu;
use crate::gpu::broadcast::LaneBox;
use crate::gpu::broadcast::SummedLanes;
use crate::gpu::code::VECTOR;
use crate::gpu::device::Precision;
use crate::gpu::formation::Formation;
use crate::gpu::formation::SECTOR;
use crate::gpu::grid::Lanes;
use crate::gpu::launch::Arguments;
use crate::gpu::launch::Code;
use crate::gpu::team::Link;
use crate::shape::resized;
use burn::tensor::DType;
use burn::tensor::Shape;
use std::sync::Arc;

#[derive(Clone)]
pub(super) struct Job {
    pub rule: Rule,
    pub parameters: Vec<f64>,
    pub precision: Precision,
    pub flow: Flow,
    pub shape: Shape,
    pub axis: usize,
    pub reverse: bool,
    /// Which number of an element is its position.
    pub position: Option<usize>,
    /// The shape of each operand that wants a gradient at every step.
    pub step_gradients: Vec<Shape>,
    pub operands: Vec<Bound>,
}

/// The part of each lane that one launch takes.
#[derive(Clone, Copy)]
enum Extent {
    Whole,
    /// Every chunk, each of this length.
    AllChunks(usize),
    OneChunk {
        length: usize,
        index: usize,
    },
}

#[derive(Clone)]
pub(super) struct Bound {
    pub role: Role,
    number: usize,
    pub array: Array,
    pub written: bool,
    /// For an array of partial sums, the lanes that go into each.
    summed: Option<SummedLanes>,
}

impl Job {
    pub fn length(&self) -> usize {
        self.shape[self.axis]
    }

    pub fn lanes(&self) -> usize {
        self.with_length(1).num_elements()
    }

    /// Whether its steps may be combined, and so shared among units.
    pub fn regroups(&self) -> bool {
        if self.flow == Flow::States { self.rule.regroups() } else { self.rule.regroups_adjoints() }
    }

    /// The lanes that are neighbours in memory, or 1 if steps are.
    pub fn inner(&self) -> usize {
        let reads_rows = self.streams().all(|bound| bound.array.stride(self.axis) <= 1);
        if reads_rows && !self.streams_out() {
            1
        } else {
            self.shape[self.axis + 1..].iter().product()
        }
    }

    /// The numbers that are loaded for each step.
    pub fn loads(&self) -> usize {
        self.streams().filter(|bound| !bound.written).count()
    }

    pub fn streams_out(&self) -> bool {
        self.streams().any(|bound| bound.written)
    }

    pub fn with_length(&self, length: usize) -> Shape {
        resized(&self.shape, self.axis, length)
    }

    /// Gives arrays the numbers from `first` on. An absent input reads as zeros.
    pub fn read<'a>(
        &mut self,
        role: Role,
        first: usize,
        arrays: impl IntoIterator<Item = &'a Array>,
    ) {
        self.bind(role, first, arrays, false);
    }

    pub fn write<'a>(
        &mut self,
        role: Role,
        first: usize,
        arrays: impl IntoIterator<Item = &'a Array>,
    ) {
        self.bind(role, first, arrays, true);
    }

    /// The lanes of each cube, if some gradient is to be summed across them.
    pub fn lane_box(&self, formation: Formation) -> Option<LaneBox> {
        LaneBox::new(&self.shape, self.axis, formation, &self.step_gradients)
    }

    /// Writes the terms of an operand's gradient, which are partial sums if lanes are `summed`.
    pub fn write_terms(
        &mut self,
        role: Role,
        number: usize,
        terms: &Array,
        summed: Option<SummedLanes>,
    ) {
        if !terms.is_empty() {
            self.operands.push(Bound { role, number, array: terms.clone(), written: true, summed });
        }
    }

    /// The same job with only the arrays that it reads in some roles.
    pub fn reading(&self, keeps: impl Fn(Role) -> bool) -> Self {
        let mut job = self.clone();
        job.operands.retain(|bound| !bound.written && keeps(bound.role));
        job.step_gradients.clear();
        job
    }

    pub fn run(&self, gpu: &Gpu, plan: &Plan) {
        match plan.cut {
            _ if self.lanes() == 0 => {}
            Cut::Whole => self.launch(gpu, Stage::Whole, plan.formation, plan.steps, Extent::Whole),
            Cut::Parallel(chunk) => self.run_in_chunks(gpu, plan, chunk),
            Cut::Sequential(chunk) => self.clone().run_in_turn(gpu, Stage::Whole, plan, chunk),
        }
    }

    /// Launches each chunk by itself. It starts from the state that the one before left in memory.
    fn run_in_turn(mut self, gpu: &Gpu, stage: Stage, plan: &Plan, length: usize) {
        let chunks = self.length().div_ceil(length);
        let ends = gpu.table(self.rule.state_size(), self.with_length(chunks), self.precision.wide);
        self.write(Role::End, 0, &ends);
        for turn in 0..chunks {
            let index = if self.flow == Flow::States { turn } else { chunks - 1 - turn };
            self.launch(gpu, stage, plan.formation, plan.steps, Extent::OneChunk { length, index });
            gpu.queue.flush();
        }
    }

    /// Summarises each chunk, carries the state over the summaries, and scans each chunk from its
    /// own start. A chunk that does not end where it was expected to has the whole job redone.
    fn run_in_chunks(&self, gpu: &Gpu, plan: &Plan, chunk: usize) {
        let Precision { working, wide } = self.precision;
        let shape = self.with_length(self.length().div_ceil(chunk));
        let summaries = gpu.table(self.flow.element_size(&self.rule), shape.clone(), working);
        let ends = gpu.table(self.rule.state_size(), shape.clone(), wide);
        let single: Shape = vec![1usize; shape.num_dims()].into();
        let verdict = working.is_float().then(|| gpu.array(single, DType::U32));

        let mut summarise = self.reading(|role| self.flow == Flow::Adjoints || role == Role::Input);
        summarise.write(Role::Summary, 0, &summaries);
        summarise.write(Role::Verdict, 0, &verdict);
        summarise.launch(
            gpu,
            Stage::Summarise,
            plan.formation,
            plan.summary_steps,
            Extent::AllChunks(chunk),
        );

        let mut carry = Self {
            shape,
            reverse: self.flow == Flow::Adjoints,
            precision: Precision { working: wide, wide },
            ..self.reading(|role| self.flow == Flow::States && role == Role::Initial)
        };
        carry.read(Role::Input, 0, &summaries);
        carry.write(Role::Output, 0, &ends);
        carry.launch(gpu, Stage::Carry, Plan::new(gpu, &carry).formation, VECTOR, Extent::Whole);

        let mut chunks = self.clone();
        chunks.read(Role::End, 0, &ends);
        chunks.write(Role::Verdict, 0, &verdict);
        let only_last =
            self.operands.iter().all(|bound| !bound.written || bound.role.is_at_the_end());
        let stage =
            if only_last && self.flow == Flow::States { Stage::Verify } else { Stage::Chunks };
        chunks.read(Role::Summary, 0, summaries.iter().filter(|_| stage == Stage::Verify));
        chunks.launch(gpu, stage, plan.formation, plan.steps, Extent::AllChunks(chunk));

        let Some(verdict) = verdict else { return };
        let mut redo = self.clone();
        redo.read(Role::Verdict, 0, [&verdict]);
        if self.length() <= gpu.limits.steps {
            redo.launch(gpu, Stage::Redo, plan.formation, plan.steps, Extent::Whole);
        } else if !gpu.queue.is_known_zero(&verdict) {
            // Waiting for the verdict costs less than a launch for each chunk that has nothing to do.
            redo.run_in_turn(gpu, Stage::Redo, plan, chunk);
        }
    }

    fn launch(&self, gpu: &Gpu, stage: Stage, formation: Formation, steps: usize, extent: Extent) {
        let arrays: Vec<&Array> = self.operands.iter().map(|bound| &bound.array).collect();
        let lanes =
            Lanes::new(&self.shape, self.axis, &arrays, formation, self.lane_box(formation));
        let mut arguments = Arguments::new();
        let port = |bound: &Bound| {
            let Bound { role, number, ref array, written, ref summed } = *bound;
            let access = self.access(bound, &lanes, formation);
            let buffer = arguments.buffer(array, access == Access::Vectors, written);
            let view = lanes.view(&mut arguments, array, buffer, summed.as_ref());
            Port { role, number, access, written, view }
        };
        let ports = self.operands.iter().map(port).collect();
        let (chunk, chunks) = match extent {
            Extent::Whole => (self.length(), 1),
            Extent::AllChunks(length) | Extent::OneChunk { length, .. } => {
                (length, self.length().div_ceil(length))
            }
        };
        let launched =
            if let Extent::OneChunk { index, .. } = extent { index..index + 1 } else { 0..chunks };
        let (grid, cubes) = lanes.grid(&mut arguments, chunks, launched);
        let sums = self.operands.iter().find(|bound| bound.role == Role::GradientSum);
        let parameter = |&value| arguments.parameter(value, self.precision.wide);
        let sweep = Sweep {
            parameters: self.parameters.iter().map(parameter).collect(),
            rule: self.rule.clone(),
            precision: self.precision,
            flow: self.flow,
            stage,
            reverse: self.reverse,
            position: self.position,
            steps,
            link: Link::of(gpu, formation, self.precision.working),
            grid,
            ports,
            length: arguments.size(self.length()),
            chunk: arguments.size(chunk),
            sums_per_chunk: arguments
                .size(sums.map_or(0, |sums| sums.array.shape[self.axis] / chunks)),
        };
        gpu.launch(Code::Sweep(Box::new(sweep)), arguments, cubes, formation.units);
    }

    fn access(&self, bound: &Bound, lanes: &Lanes, formation: Formation) -> Access {
        let Bound { role, ref array, .. } = *bound;
        let has_vectors = |other: &Bound| {
            other.role.streams()
                && other.summed.is_none()
                && other.array.stride(self.axis) == 1
                && self.length().is_multiple_of(VECTOR)
                && lanes.are_aligned(&other.array, VECTOR)
        };
        // A buffer is bound once, either as vectors or as numbers.
        let mut in_buffer =
            self.operands.iter().filter(|other| Arc::ptr_eq(&other.array.memory, &array.memory));
        match array.stride(self.axis) {
            _ if !role.streams() || bound.summed.is_some() || self.length() == 1 => Access::Direct,
            0 => Access::Fixed,
            _ if in_buffer.all(has_vectors) => Access::Vectors,
            ..SECTOR if formation.spacing < SECTOR && formation.size >= SECTOR => Access::Striped,
            _ => Access::Direct,
        }
    }

    fn streams(&self) -> impl Iterator<Item = &Bound> {
        self.operands.iter().filter(|bound| bound.role.streams())
    }

    fn bind<'a>(
        &mut self,
        role: Role,
        first: usize,
        arrays: impl IntoIterator<Item = &'a Array>,
        written: bool,
    ) {
        for (number, array) in (first..).zip(arrays).filter(|(_, array)| !array.is_empty()) {
            self.operands.push(Bound { role, number, array: array.clone(), written, summed: None });
        }
    }
}
