//! The value that a team carries into its chunk and out of it, in each stage.

use super::{
    kernel::{Flow, Role, Stage},
    unit::Unit,
};
use crate::gpu::code::*;

impl Unit<'_> {
    /// Whether this unit has anything to do in this stage. If teams have several units, the answer
    /// is the same for the whole cube, so that all units reach the same barriers.
    pub fn has_work(&self) -> Value {
        match self.kernel.stage {
            Stage::Redo => {
                !self.load(Role::RedoFlag, Value::index(0), vec![Value::index(0)])[0].equals(0)
            }
            Stage::Verify => {
                let identity = self.constants(&self.algebra.identity, self.working);
                let summary = self.load(Role::Summary, self.work_item.chunk, identity);
                self.team.any(self.is_doubtful(&summary) | self.chunk_is(LaneEnd::Exit))
            }
            _ => Value::truth(true),
        }
    }

    /// The value that the team starts its chunk from. This is an element when the stage summarises,
    /// and otherwise a state in the wide precision.
    pub fn carry_in(&self) -> Vec<Value> {
        match (self.kernel.stage, self.kernel.flow) {
            (Stage::Summarise, Flow::States) => {
                self.constants(&self.algebra.identity, self.working)
            }
            (Stage::Summarise, Flow::Adjoints) => {
                // The lane's incoming adjoint becomes the offset of the first map, so that the scan
                // over the summaries can start from zero.
                let mut map = self.constants(&self.algebra.identity, self.working);
                let entering = cast_all(&self.entering(), self.working);
                let offset = select_all(self.chunk_is(LaneEnd::Entry), &entering, &map);
                map.splice(..offset.len(), offset);
                map
            }
            (_, flow) if self.has(Role::End) => {
                let (chunk, entering) = (self.work_item.chunk, self.entering());
                let previous = match flow {
                    Flow::States => chunk.saturating_sub(1),
                    Flow::Adjoints => (chunk + 1).min(self.kernel.grid.chunks.get() - 1),
                };
                let handed = self.load(Role::End, previous, entering.clone());
                select_all(self.chunk_is(LaneEnd::Entry), &entering, &handed)
            }
            _ => self.entering(),
        }
    }

    /// Stores the value that the team ends its chunk with. If the summaries predicted a different
    /// value, it sets the redo flag.
    pub fn store_carry_out(&self, carry_in: &[Value], carry: &[Value]) {
        let (zero, chunk) = (Value::index(0), self.work_item.chunk);
        if self.kernel.stage == Stage::Summarise {
            self.store(Role::Summary, chunk, carry);
            return when(chunk.equals(0), || self.store(Role::RedoFlag, zero, &[zero]));
        }
        if matches!(self.kernel.stage, Stage::Whole | Stage::Redo) {
            self.store(Role::End, chunk, carry);
        } else if self.has(Role::RedoFlag) {
            let expected = self.load(Role::End, chunk, carry.to_vec());
            let missed =
                self.disagree(carry, &expected, &[carry_in], self.kernel.chunk_length.get())
                    & !self.chunk_is(LaneEnd::Exit);
            when(missed, || self.store(Role::RedoFlag, zero, &[zero + 1]));
        }
        when(self.chunk_is(LaneEnd::Exit), || match self.kernel.flow {
            Flow::Adjoints => self.store(Role::InitialGradient, zero, carry),
            Flow::States => {
                self.store(Role::Last, zero, carry);
                if self.has(Role::Reduced) {
                    self.store(
                        Role::Reduced,
                        zero,
                        &self.call(self.kernel.spec.output(), &[carry]),
                    );
                }
            }
        });
    }

    /// The state before a lane's first step, or the adjoint after its last.
    fn entering(&self) -> Vec<Value> {
        let (spec, zero) = (&self.kernel.spec, Value::index(0));
        let start = self.constants(&self.algebra.start, self.wide);
        if self.kernel.flow == Flow::States {
            return self.load(Role::Initial, zero, start);
        }
        let adjoint = self.load(Role::LastCotangent, zero, start.clone());
        if !self.has(Role::ReducedCotangent) {
            return adjoint;
        }
        let zeros = vec![start[0]; spec.output_size()];
        let lists =
            [self.load(Role::Last, zero, start), self.load(Role::ReducedCotangent, zero, zeros)];
        let from_output = self.call(&spec.output_adjoint(), &[&lists[0], &lists[1]]);
        adjoint.into_iter().zip(from_output).map(|(p, q)| p + q).collect()
    }

    fn chunk_is(&self, end: LaneEnd) -> Value {
        match (end, self.kernel.flow) {
            (LaneEnd::Entry, Flow::States) | (LaneEnd::Exit, Flow::Adjoints) => {
                self.work_item.chunk.equals(0)
            }
            _ => (self.work_item.chunk + 1).equals(self.kernel.grid.chunks.get()),
        }
    }
}

/// The two ends of a lane. States enter at the first step, and adjoints enter at the last.
enum LaneEnd {
    Entry,
    Exit,
}
