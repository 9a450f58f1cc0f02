//! Carries the state over the chunks, and writes the outputs.

use super::{
    Chunks, Unstable,
    checks::{Drift, Jump},
    segments::{Segment, Segments},
};
use crate::{
    cpu::scan::{Checkpoints, sweep, table::LaneTable},
    kernel::{Pass, Role::*},
    operator::MOST_INPUTS,
};

impl Chunks<'_> {
    /// Finds the state before each chunk, and writes the outputs and the last state if the job has
    /// them. If `verifies` is set, a user's operator is also stepped through every chunk, and must
    /// end at the state that the chunk's summary gave.
    pub unsafe fn forward(&self, verifies: bool) -> Result<Checkpoints, Unstable> {
        let (setup, starts) = (self.setup, self.states());
        let head = self.part(&[Input, Reset, Output, Before], 0, self.head, &[(After, &starts, 0)]);
        sweep::run(setup, Pass::Forward, &head);

        if setup.traits.regroups {
            self.regroup(&starts, verifies && setup.traits.custom)?;
        } else {
            let tables = [(Before, &starts, 0), (After, &starts, self.count)];
            let length = self.count * self.length;
            let mut rest = self.part(&[Input, Reset, Output], self.head, length, &tables);
            starts.add_checkpoints(&mut rest, self.length);
            sweep::run(setup, Pass::Forward, &rest);
        }

        if self.job.has(After) || self.job.has(Reduced) {
            let last = self.part(&[After, Reduced], 0, 0, &[(Before, &starts, self.count)]);
            sweep::run(setup, Pass::Forward, &last);
        }
        Ok(Checkpoints { chunk_length: Some(self.length), states: starts })
    }

    /// Takes each segment through the three parts: summarise its chunks, carry the state across
    /// them, and scan them.
    unsafe fn regroup(&self, starts: &LaneTable, verifies: bool) -> Result<(), Unstable> {
        let (setup, ends) = (self.setup, verifies.then(|| self.states()));
        Segments::new(self).relay(Pass::Forward, |segment, ticket| {
            let chunks = self.segment(self.job, &[Input, Reset], segment, &[]);
            let summaries = self.summarise(Pass::Summarise, chunks, segment);
            ticket.take(|drifts| self.carry(segment, &summaries, starts, drifts))?;
            if self.job.has(Output) || ends.is_some() {
                let mut tables = vec![(Before, starts, 0)];
                if let Some(ends) = &ends {
                    tables.push((After, ends, 1));
                }
                let chunks = self.segment(self.job, &[Input, Reset, Output], segment, &tables);
                sweep::run_alone(setup, Pass::Forward, chunks);
            }
            match &ends {
                Some(ends) => verify(segment, starts, ends),
                None => Ok(()),
            }
        })?;
        Ok(())
    }

    /// Fills in the state after each chunk of a segment.
    unsafe fn carry(
        &self,
        segment: &Segment,
        summaries: &LaneTable,
        starts: &LaneTable,
        drifts: &mut Vec<Drift>,
    ) -> Result<(), Unstable> {
        let (setup, traits) = (self.setup, &self.setup.traits);
        let may_amplify = setup.may_amplify(Pass::Forward);
        drifts.resize(segment.lane_indices.len(), Drift::default());
        let mut summary = [0; MOST_INPUTS];
        for (row, (&lane, drift)) in segment.lane_indices.iter().zip(drifts).enumerate() {
            let mut before = starts.get(lane, segment.chunks.start);
            for (column, chunk) in segment.chunks.clone().enumerate() {
                let was_reset = summaries.word(row, column, traits.elements) != 0;
                if was_reset {
                    (before, *drift) = (setup.start, Drift::default());
                }
                for (number, word) in summary[..traits.elements].iter_mut().enumerate() {
                    *word = summaries.word(row, column, number);
                }
                let error = drift.with_rounding(&before);
                let mut jumped = [before, error];
                setup.program.erased().jump(&mut jumped, &summary);
                let [after, carried] = &mut jumped;
                starts.set(lane, chunk + 1, after);
                if traits.float
                    && (Jump { before: &before, after }).is_suspect(summaries.largest(row, column))
                {
                    let tables = [(Before, starts, chunk), (After, starts, chunk + 1)];
                    let steps = self.chunk(&[Input, Reset], lane, chunk, &tables);
                    sweep::run_alone(setup, Pass::Forward, steps);
                    *after = starts.get(lane, chunk + 1);
                }
                if may_amplify {
                    let error = Jump { before: &error, after: carried };
                    drift.follow(Jump { before: &before, after }, error)?;
                }
                before = *after;
            }
        }
        Ok(())
    }
}

/// Checks that stepping through each chunk of a segment ended at the state that the next chunk
/// started from.
fn verify(segment: &Segment, starts: &LaneTable, ends: &LaneTable) -> Result<(), Unstable> {
    let lands = |lane, chunk| {
        let jump = Jump { before: &starts.get(lane, chunk), after: &starts.get(lane, chunk + 1) };
        jump.lands_on(&ends.get(lane, chunk + 1))
    };
    let all_land = |&lane: &usize| segment.chunks.clone().all(|chunk| lands(lane, chunk));
    if segment.lane_indices.iter().all(all_land) { Ok(()) } else { Err(Unstable) }
}
