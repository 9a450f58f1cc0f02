//! What a team does before its first tile and after its last, in each stage.

use super::{
    sweep::{Flow, Role, Stage},
    unit::Unit,
};
use crate::gpu::code::*;

impl Unit<'_> {
    /// The same for a whole cube, unless its units are alone.
    pub fn has_work(&self) -> Value {
        match self.sweep.stage {
            Stage::Redo => {
                !self.load(Role::Verdict, Value::index(0), vec![Value::index(0)])[0].equals(0)
            }
            Stage::Verify => {
                let identity = self.constants(&self.algebra.identity, self.working);
                let summary = self.load(Role::Summary, self.seat.piece, identity);
                self.team.any(self.is_doubtful(&summary) | self.chunk_is(Side::Exit))
            }
            _ => Value::truth(true),
        }
    }

    /// What the team carries into its chunk: a wide state or, when summarising, an element.
    pub fn opening(&self) -> Vec<Value> {
        match (self.sweep.stage, self.sweep.flow) {
            (Stage::Summarise, Flow::States) => {
                self.constants(&self.algebra.identity, self.working)
            }
            (Stage::Summarise, Flow::Adjoints) => {
                // The adjoint enters as an offset, so that the carry over the chunks starts from 0.
                let mut map = self.constants(&self.algebra.identity, self.working);
                let entering = cast_all(&self.entering(), self.working);
                let offset = select_all(self.chunk_is(Side::Entry), &entering, &map);
                map.splice(..offset.len(), offset);
                map
            }
            (_, flow) if self.has(Role::End) => {
                let (piece, entering) = (self.seat.piece, self.entering());
                let previous = match flow {
                    Flow::States => piece.saturating_sub(1),
                    Flow::Adjoints => (piece + 1).min(self.sweep.grid.pieces.get() - 1),
                };
                let handed = self.load(Role::End, previous, entering.clone());
                select_all(self.chunk_is(Side::Entry), &entering, &handed)
            }
            _ => self.entering(),
        }
    }

    /// Takes what the team carried into its chunk and out of it.
    pub fn close(&self, opening: &[Value], carry: &[Value]) {
        let (zero, piece) = (Value::index(0), self.seat.piece);
        if self.sweep.stage == Stage::Summarise {
            self.store(Role::Summary, piece, carry);
            return when(piece.equals(0), || self.store(Role::Verdict, zero, &[zero]));
        }
        if matches!(self.sweep.stage, Stage::Whole | Stage::Redo) {
            self.store(Role::End, piece, carry);
        } else if self.has(Role::Verdict) {
            let expected = self.load(Role::End, piece, carry.to_vec());
            let missed = self.disagree(carry, &expected, &[opening], self.sweep.chunk.get())
                & !self.chunk_is(Side::Exit);
            when(missed, || self.store(Role::Verdict, zero, &[zero + 1]));
        }
        when(self.chunk_is(Side::Exit), || match self.sweep.flow {
            Flow::Adjoints => self.store(Role::InitialGradient, zero, carry),
            Flow::States => {
                self.store(Role::Last, zero, carry);
                if self.has(Role::Reduced) {
                    self.store(Role::Reduced, zero, &self.call(self.sweep.rule.output(), &[carry]));
                }
            }
        });
    }

    /// The state before a lane's first step, or the adjoint after its last.
    fn entering(&self) -> Vec<Value> {
        let (rule, zero) = (&self.sweep.rule, Value::index(0));
        let start = self.constants(&self.algebra.start, self.wide);
        if self.sweep.flow == Flow::States {
            return self.load(Role::Initial, zero, start);
        }
        let adjoint = self.load(Role::LastCotangent, zero, start.clone());
        if !self.has(Role::ReducedCotangent) {
            return adjoint;
        }
        let zeros = vec![start[0]; rule.output_size()];
        let lists =
            [self.load(Role::Last, zero, start), self.load(Role::ReducedCotangent, zero, zeros)];
        let pulled = self.call(&rule.pull(), &[&lists[0], &lists[1]]);
        adjoint.into_iter().zip(pulled).map(|(p, q)| p + q).collect()
    }

    fn chunk_is(&self, side: Side) -> Value {
        match (side, self.sweep.flow) {
            (Side::Entry, Flow::States) | (Side::Exit, Flow::Adjoints) => self.seat.piece.equals(0),
            _ => (self.seat.piece + 1).equals(self.sweep.grid.pieces.get()),
        }
    }
}

/// Where the flow enters a lane, and where it leaves.
enum Side {
    Entry,
    Exit,
}
