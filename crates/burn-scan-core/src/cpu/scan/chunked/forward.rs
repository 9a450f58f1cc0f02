//! Carries the state over the chunks, and writes the outputs.

use super::{
    Chunks, Unstable,
    checks::{Drift, Jump},
    segments::{Segment, Segments},
};
use crate::{
    cpu::scan::{Checkpoints, sweep, table::Table},
    kernel::{Pass, Role::*},
};

impl Chunks<'_> {
    /// Also writes the outputs and the last state, if the job has them.
    pub unsafe fn forward(&self) -> Result<Checkpoints, Unstable> {
        let (setup, starts) = (self.setup, self.states());
        let head = self.part(&[Input, Reset, Output, Before], 0, self.head, &[(After, &starts, 0)]);
        sweep::run(setup, Pass::Forward, &head);

        let segments = Segments::new(self);
        segments.relay(Pass::Forward, |segment, leg| {
            let chunks = self.segment(self.job, &[Input, Reset], segment, &[]);
            let summaries = self.summarise(Pass::Summarise, chunks, segment);
            leg.take(|drifts| self.carry(segment, &summaries, &starts, drifts))?;
            if self.job.has(Output) {
                let (roles, tables) = ([Input, Reset, Output], [(Before, &starts, 0)]);
                let chunks = self.segment(self.job, &roles, segment, &tables);
                sweep::run_alone(setup, Pass::Forward, chunks);
            }
            Ok(())
        })?;

        if self.job.has(After) || self.job.has(Reduced) {
            let last = self.part(&[After, Reduced], 0, 0, &[(Before, &starts, self.count)]);
            sweep::run(setup, Pass::Forward, &last);
        }
        Ok(Checkpoints { chunk_length: Some(self.length), states: starts })
    }

    /// Fills in the state after each chunk of a segment.
    unsafe fn carry(
        &self,
        segment: &Segment,
        summaries: &Table,
        starts: &Table,
        drifts: &mut Vec<Drift>,
    ) -> Result<(), Unstable> {
        let (setup, traits) = (self.setup, &self.setup.traits);
        let may_amplify = setup.may_amplify(Pass::Forward);
        drifts.resize(segment.lane_indices.len(), Drift::default());
        for (row, (&lane, drift)) in segment.lane_indices.iter().zip(drifts).enumerate() {
            let mut before = starts.get(lane, segment.chunks.start, traits.states);
            for (column, chunk) in segment.chunks.clone().enumerate() {
                let was_reset = summaries.word(row, column, traits.elements) != 0;
                if was_reset {
                    (before, *drift) = (setup.start, Drift::default());
                }
                let error = drift.with_rounding(before);
                let summary = summaries.get(row, column, traits.elements);
                let [mut after, carried] = setup.program.forms().step([before, error], summary);
                starts.set(lane, chunk + 1, after);
                if traits.float
                    && (Jump { before, after }).is_suspect(summaries.largest(row, column))
                {
                    let tables = [(Before, starts, chunk), (After, starts, chunk + 1)];
                    let steps = self.chunk(&[Input, Reset], lane, chunk, &tables);
                    sweep::run_alone(setup, Pass::Forward, steps);
                    after = starts.get(lane, chunk + 1, traits.states);
                }
                if may_amplify {
                    drift.follow(Jump { before, after }, Jump { before: error, after: carried })?;
                }
                before = after;
            }
        }
        Ok(())
    }
}
