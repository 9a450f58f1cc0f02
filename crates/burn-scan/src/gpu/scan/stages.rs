//! Launches the kernels that a job takes under its plan.

use std::sync::Arc;

use burn::tensor::{DType, Shape};

use super::{
    job::{Bound, Job},
    plan::{Cut, Plan},
    sweep::{Access, Flow, Port, Role, Stage, Sweep},
};
use crate::gpu::{
    Array, Gpu,
    arguments::Arguments,
    code::VECTOR,
    device::Precision,
    formation::{Formation, SECTOR},
    lanes::Lanes,
    team::Link,
};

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

impl Job {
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
        gpu.launch(sweep, arguments, cubes, formation.units);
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
}
