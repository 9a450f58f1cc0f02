//! Launches the kernels that a job takes under its plan.
//!
//! Usually one launch scans every lane from end to end. If the lanes are too few to fill the
//! device, they are cut into chunks that are scanned in parallel, in the stages of a
//! reduce-then-scan. If a lane is so long that a watchdog could end the launch, its chunks are
//! launched one after another.

use std::sync::Arc;

use burn::tensor::{DType, Shape};

use super::{
    job::{Job, JobArray},
    kernel::{Access, Binding, Flow, Role, ScanKernel, Stage},
    plan::{Chunking, ScanPlan},
};
use crate::gpu::{
    DeviceArray, Gpu,
    arguments::Arguments,
    code::VECTOR,
    device::Precision,
    lanes::LanePlan,
    team::Exchange,
    team_layout::{SECTOR, TeamLayout},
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
    pub fn run(&self, gpu: &Gpu, plan: &ScanPlan) {
        match plan.chunking {
            _ if self.lanes() == 0 => {}
            Chunking::Whole => {
                self.launch(gpu, Stage::Whole, plan.team_layout, plan.steps, Extent::Whole)
            }
            Chunking::Parallel(chunk_length) => self.run_in_chunks(gpu, plan, chunk_length),
            Chunking::Sequential(chunk_length) => {
                self.clone().run_sequentially(gpu, Stage::Whole, plan, chunk_length)
            }
        }
    }

    /// Launches one chunk at a time. Each chunk starts from the state that the previous launch left
    /// in memory.
    fn run_sequentially(mut self, gpu: &Gpu, stage: Stage, plan: &ScanPlan, length: usize) {
        let chunks = self.length().div_ceil(length);
        let ends = gpu.packed_arrays(
            self.spec.state_size(),
            self.with_length(chunks),
            self.precision.wide,
        );
        self.write(Role::End, 0, &ends);
        for turn in 0..chunks {
            let index = if self.flow == Flow::States { turn } else { chunks - 1 - turn };
            self.launch(
                gpu,
                stage,
                plan.team_layout,
                plan.steps,
                Extent::OneChunk { length, index },
            );
            gpu.queue.flush();
        }
    }

    /// Scans all chunks in parallel, in four stages:
    ///
    /// 1. Combine each chunk's elements into a summary.
    /// 2. Scan the summaries, which predicts the state after each chunk.
    /// 3. Scan each chunk from its predicted start, and set the redo flag if its end is not as
    ///    predicted.
    /// 4. If the flag is set, redo the whole job without summaries.
    fn run_in_chunks(&self, gpu: &Gpu, plan: &ScanPlan, chunk_length: usize) {
        let Precision { working, wide } = self.precision;
        let shape = self.with_length(self.length().div_ceil(chunk_length));
        let summaries =
            gpu.packed_arrays(self.flow.element_size(&self.spec), shape.clone(), working);
        let ends = gpu.packed_arrays(self.spec.state_size(), shape.clone(), wide);
        let single: Shape = vec![1usize; shape.num_dims()].into();
        let redo_flag = working.is_float().then(|| gpu.array(single, DType::U32));

        let mut summarise = self.reading(|role| self.flow == Flow::Adjoints || role == Role::Input);
        summarise.write(Role::Summary, 0, &summaries);
        summarise.write(Role::RedoFlag, 0, &redo_flag);
        summarise.launch(
            gpu,
            Stage::Summarise,
            plan.team_layout,
            plan.summary_steps,
            Extent::AllChunks(chunk_length),
        );

        let mut carry = Self {
            shape,
            reverse: self.flow == Flow::Adjoints,
            precision: Precision { working: wide, wide },
            ..self.reading(|role| self.flow == Flow::States && role == Role::Initial)
        };
        carry.read(Role::Input, 0, &summaries);
        carry.write(Role::Output, 0, &ends);
        carry.launch(
            gpu,
            Stage::Carry,
            ScanPlan::new(gpu, &carry).team_layout,
            VECTOR,
            Extent::Whole,
        );

        let mut chunks = self.clone();
        chunks.read(Role::End, 0, &ends);
        chunks.write(Role::RedoFlag, 0, &redo_flag);
        let only_last =
            self.operands.iter().all(|operand| !operand.written || operand.role.is_final_result());
        let stage =
            if only_last && self.flow == Flow::States { Stage::Verify } else { Stage::Chunks };
        chunks.read(Role::Summary, 0, summaries.iter().filter(|_| stage == Stage::Verify));
        chunks.launch(gpu, stage, plan.team_layout, plan.steps, Extent::AllChunks(chunk_length));

        let Some(redo_flag) = redo_flag else { return };
        let mut redo = self.clone();
        redo.read(Role::RedoFlag, 0, [&redo_flag]);
        if self.length() <= gpu.limits.steps {
            redo.launch(gpu, Stage::Redo, plan.team_layout, plan.steps, Extent::Whole);
        } else if !gpu.queue.is_known_zero(&redo_flag) {
            // This redo takes a launch for each chunk. Waiting to read the flag costs less than all
            // those launches, which usually have nothing to do.
            redo.run_sequentially(gpu, Stage::Redo, plan, chunk_length);
        }
    }

    fn launch(
        &self,
        gpu: &Gpu,
        stage: Stage,
        team_layout: TeamLayout,
        steps: usize,
        extent: Extent,
    ) {
        let arrays: Vec<&DeviceArray> =
            self.operands.iter().map(|operand| &operand.array).collect();
        let lanes =
            LanePlan::new(&self.shape, self.axis, &arrays, team_layout, self.lane_box(team_layout));
        let mut arguments = Arguments::new();
        let binding = |operand: &JobArray| {
            let JobArray { role, number, ref array, written, ref summed } = *operand;
            let access = self.access(operand, &lanes, team_layout);
            let buffer = arguments.buffer(array, access == Access::Vectors, written);
            let view = lanes.view(&mut arguments, array, buffer, summed.as_ref());
            Binding { role, number, access, written, view }
        };
        let bindings = self.operands.iter().map(binding).collect();
        let (chunk_length, chunks) = match extent {
            Extent::Whole => (self.length(), 1),
            Extent::AllChunks(length) | Extent::OneChunk { length, .. } => {
                (length, self.length().div_ceil(length))
            }
        };
        let launched =
            if let Extent::OneChunk { index, .. } = extent { index..index + 1 } else { 0..chunks };
        let (grid, cubes) = lanes.grid(&mut arguments, chunks, launched);
        let sums = self.operands.iter().find(|operand| operand.role == Role::GradientSum);
        let parameter = |&value| arguments.parameter(value, self.precision.wide);
        let kernel = ScanKernel {
            parameters: self.parameters.iter().map(parameter).collect(),
            spec: self.spec.clone(),
            precision: self.precision,
            flow: self.flow,
            stage,
            reverse: self.reverse,
            position: self.position,
            steps,
            exchange: Exchange::of(gpu, team_layout, self.precision.working),
            grid,
            bindings,
            length: arguments.size(self.length()),
            chunk_length: arguments.size(chunk_length),
            sums_per_chunk: arguments
                .size(sums.map_or(0, |sums| sums.array.shape[self.axis] / chunks)),
        };
        gpu.launch(kernel, arguments, cubes, team_layout.units);
    }

    /// Chooses how a team moves the tiles of one array.
    fn access(&self, operand: &JobArray, lanes: &LanePlan, team_layout: TeamLayout) -> Access {
        let JobArray { role, ref array, .. } = *operand;
        let has_vectors = |other: &JobArray| {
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
            _ if !role.streams() || operand.summed.is_some() || self.length() == 1 => {
                Access::Direct
            }
            0 => Access::Fixed,
            _ if in_buffer.all(has_vectors) => Access::Vectors,
            ..SECTOR if team_layout.spacing < SECTOR && team_layout.size >= SECTOR => {
                Access::Striped
            }
            _ => Access::Direct,
        }
    }
}
