//! A scan's arrays by role, and the launches that it takes.

use burn::tensor::{DType, Shape};

use super::{
    algebra::Rule,
    plan::{Plan, SECTOR},
    sweep::{Access, Flow, Port, Role, Stage, Sweep},
};
use crate::{
    gpu::{
        Array, Gpu,
        code::VECTOR,
        device::Precision,
        grid::{Formation, Lanes},
        launch::{Arguments, Code},
        team::Link,
    },
    shape::resized,
};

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
    pub operands: Vec<Bound>,
}

#[derive(Clone)]
pub(super) struct Bound {
    pub role: Role,
    number: usize,
    pub array: Array,
    pub written: bool,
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

    /// The same job with only the arrays that it reads in some roles.
    pub fn reading(&self, keeps: impl Fn(Role) -> bool) -> Self {
        let mut job = self.clone();
        job.operands.retain(|bound| !bound.written && keeps(bound.role));
        job
    }

    pub fn run(&self, gpu: &Gpu, plan: &Plan) {
        match plan.chunk {
            _ if self.lanes() == 0 => {}
            None => self.launch(gpu, Stage::Whole, plan.formation, plan.steps, None),
            Some(chunk) => self.run_in_chunks(gpu, plan, chunk),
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
        summarise.launch(gpu, Stage::Summarise, plan.formation, plan.summary_steps, Some(chunk));

        let mut carry = Self {
            shape,
            reverse: self.flow == Flow::Adjoints,
            precision: Precision { working: wide, wide },
            ..self.reading(|role| self.flow == Flow::States && role == Role::Initial)
        };
        carry.read(Role::Input, 0, &summaries);
        carry.write(Role::Output, 0, &ends);
        carry.launch(gpu, Stage::Carry, Plan::new(gpu, &carry).formation, VECTOR, None);

        let mut chunks = self.clone();
        chunks.read(Role::End, 0, &ends);
        chunks.write(Role::Verdict, 0, &verdict);
        let only_last =
            self.operands.iter().all(|bound| !bound.written || bound.role.is_at_the_end());
        let stage =
            if only_last && self.flow == Flow::States { Stage::Verify } else { Stage::Chunks };
        chunks.read(Role::Summary, 0, summaries.iter().filter(|_| stage == Stage::Verify));
        chunks.launch(gpu, stage, plan.formation, plan.steps, Some(chunk));

        if verdict.is_some() {
            let mut redo = self.clone();
            redo.read(Role::Verdict, 0, &verdict);
            redo.launch(gpu, Stage::Redo, plan.formation, plan.steps, None);
        }
    }

    fn launch(
        &self,
        gpu: &Gpu,
        stage: Stage,
        formation: Formation,
        steps: usize,
        chunk: Option<usize>,
    ) {
        let arrays: Vec<&Array> = self.operands.iter().map(|bound| &bound.array).collect();
        let (lanes, mut arguments) =
            (Lanes::new(&self.shape, self.axis, &arrays), Arguments::new());
        let port = |bound: &Bound| {
            let Bound { role, number, ref array, written } = *bound;
            let access = self.access(bound, &lanes, formation);
            let buffer = arguments.buffer(array, access == Access::Vectors, written);
            Port { role, number, access, written, view: lanes.view(&mut arguments, array, buffer) }
        };
        let ports = self.operands.iter().map(port).collect();
        let chunks = chunk.map_or(1, |chunk| self.length().div_ceil(chunk));
        let (grid, cubes) = lanes.grid(&mut arguments, formation, chunks);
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
            chunk: arguments.size(chunk.unwrap_or(self.length())),
            sums_per_chunk: arguments
                .size(sums.map_or(0, |sums| sums.array.shape[self.axis] / chunks)),
        };
        gpu.launch(Code::Sweep(Box::new(sweep)), arguments, cubes, formation.units);
    }

    fn access(&self, bound: &Bound, lanes: &Lanes, formation: Formation) -> Access {
        let Bound { role, ref array, .. } = *bound;
        let whole_vectors =
            self.length().is_multiple_of(VECTOR) && lanes.are_aligned(array, VECTOR);
        match array.stride(self.axis) {
            _ if !role.streams() || self.length() == 1 => Access::Direct,
            0 => Access::Fixed,
            1 if whole_vectors => Access::Vectors,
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
            self.operands.push(Bound { role, number, array: array.clone(), written });
        }
    }
}
