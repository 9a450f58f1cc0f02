//! Carries the adjoint back over the chunks, and writes the gradients.
//!
//! A chunk's summary is here the affine map from the adjoint after it to the one before it.

use std::sync::OnceLock;

use super::{
    Chunks, Unstable,
    checks::{Drift, Jump},
    segments::{Segment, Segments},
};
use crate::{
    Real,
    cpu::{
        memory::LaneView,
        scan::{Checkpoints, sweep, table::LaneTable},
        schedule::{PrivateSums, sums_of},
    },
    kernel::{Pass, Role::*, StateWords},
};

impl Chunks<'_> {
    pub unsafe fn backward(&self, saved: Option<&Checkpoints>) -> Result<(), Unstable> {
        let adjoints = self.states();
        let found;
        let starts = match saved.filter(|saved| saved.chunk_length.is_some()) {
            Some(checkpoints) => checkpoints.states_for(adjoints.sizes),
            // An additive operator's gradient does not depend on the states, so a table of
            // arbitrary values will do.
            None if self.setup.additive => &self.states(),
            None => {
                let inputs = self.job.part(&[Input, Reset, Before], 0, self.job.length);
                found = Chunks { job: &inputs, ..*self }.forward(true)?;
                &found.states
            }
        };

        let tables = [(Before, starts, self.count), (AdjointBefore, &adjoints, self.count)];
        sweep::run(self.setup, Pass::Backward, &self.part(&[Reduced, AdjointAfter], 0, 0, &tables));

        // Segments cover different steps, so they can collide only on a gradient that is summed
        // over all steps. Only those sums need private copies.
        let views = &self.job.grid.views;
        let reach = |view: &LaneView| 0..if view.step == 0 { sums_of(view).len() } else { 0 };
        let reaches: Vec<_> = self
            .job
            .roles
            .iter()
            .zip(views)
            .map(|((role, _), view)| if *role == Gradient { reach(view) } else { 0..0 })
            .collect();
        let segments = Segments::new(self);
        let copies: Vec<_> = (0..segments.count()).map(|_| OnceLock::new()).collect();

        let drifts = segments.relay(Pass::Backward, |segment, ticket| {
            let tables = [(Before, starts, 0), (AdjointAfter, &adjoints, 1)];
            let chunks = self.segment(self.job, &[Input, Reset, Output], segment, &tables[..1]);
            let maps = self.summarise(Pass::SummariseAdjoint, chunks, segment);
            ticket.take(|drifts| self.carry_back(segment, &maps, [starts, &adjoints], drifts))?;
            if self.job.has(Gradient) {
                let mut job = self.job.clone();
                let copy = copies[segment.index].get_or_init(|| PrivateSums::new(views, &reaches));
                job.grid.views.clone_from(&copy.views);
                let chunks =
                    self.segment(&job, &[Input, Reset, Output, Gradient], segment, &tables);
                sweep::run_alone(self.setup, Pass::Backward, chunks);
            }
            Ok(())
        })?;
        PrivateSums::merge(&copies, views);

        if self.head > 0 && self.setup.may_amplify(Pass::Backward) {
            self.check_head(&adjoints, segments.lane_indices().zip(drifts.into_iter().flatten()))?;
        }
        let roles = [Input, Reset, Output, Gradient, Before, AdjointBefore];
        let head = self.part(&roles, 0, self.head, &[(AdjointAfter, &adjoints, 0)]);
        sweep::run(self.setup, Pass::Backward, &head);
        Ok(())
    }

    /// Fills in the adjoint before each chunk of a segment.
    unsafe fn carry_back(
        &self,
        segment: &Segment,
        maps: &LaneTable,
        [starts, adjoints]: [&LaneTable; 2],
        drifts: &mut Vec<Drift>,
    ) -> Result<(), Unstable> {
        let (setup, states) = (self.setup, self.setup.traits.states);
        let may_amplify = setup.may_amplify(Pass::Backward);
        drifts.resize(segment.lane_indices.len(), Drift::default());
        for (row, (&lane, drift)) in segment.lane_indices.iter().zip(drifts).enumerate() {
            for (column, chunk) in segment.chunks.clone().enumerate().rev() {
                let map = AffineMap { maps, row, column, states };
                let before = &adjoints.get(lane, chunk + 1);
                let mut after = map.apply(before);
                adjoints.set(lane, chunk, &after);
                if (Jump { before, after: &after }).is_suspect(maps.largest(row, column)) {
                    let tables = [
                        (Before, starts, chunk),
                        (AdjointAfter, adjoints, chunk + 1),
                        (AdjointBefore, adjoints, chunk),
                    ];
                    let steps = self.chunk(&[Input, Reset, Output], lane, chunk, &tables);
                    sweep::run_alone(setup, Pass::Backward, steps);
                    after = adjoints.get(lane, chunk);
                }
                if may_amplify {
                    map.carry_error(drift, Jump { before, after: &after })?;
                }
            }
        }
        Ok(())
    }

    /// Checks that the head does not magnify the error that the chunks have left. The backward pass
    /// reaches the head last, after all the chunks.
    unsafe fn check_head(
        &self,
        adjoints: &LaneTable,
        drifts: impl Iterator<Item = (usize, Drift)>,
    ) -> Result<(), Unstable> {
        let (setup, pass) = (self.setup, Pass::SummariseAdjoint);
        let (lanes, states) = (self.job.grid.lanes(), setup.traits.states);
        let maps = &LaneTable::new(setup, lanes, 1, setup.summary_size(pass));
        let head = self.part(&[Input, Reset, Output, Before], 0, self.head, &[(Summary, maps, 0)]);
        sweep::run(setup, pass, &head);
        for (lane, mut drift) in drifts {
            let map = AffineMap { maps, row: lane, column: 0, states };
            let before = &adjoints.get(lane, 0);
            map.carry_error(&mut drift, Jump { before, after: &map.apply(before) })?;
        }
        Ok(())
    }
}

/// One entry of a table of summaries: an offset, and then a matrix by rows.
#[derive(Clone, Copy)]
struct AffineMap<'a> {
    maps: &'a LaneTable,
    row: usize,
    column: usize,
    states: usize,
}

impl AffineMap<'_> {
    #[inline]
    fn apply(self, adjoint: &StateWords) -> StateWords {
        StateWords::from_fn(self.states, |i| {
            (self.number(i) + self.row_times(i, adjoint)).to_bits()
        })
    }

    /// Propagates the error estimate through this map, which has just made `jump`.
    #[inline]
    fn carry_error(self, drift: &mut Drift, jump: Jump) -> Result<(), Unstable> {
        let before = &drift.with_rounding(jump.before);
        let after = &StateWords::from_fn(self.states, |i| self.row_times(i, before).to_bits());
        drift.follow(jump, Jump { before, after })
    }

    #[inline]
    fn row_times(self, row: usize, vector: &StateWords) -> f64 {
        let term =
            |(j, number)| self.number((row + 1) * self.states + j).strong_zero_product(number);
        vector.floats().enumerate().map(term).sum()
    }

    #[inline]
    fn number(self, index: usize) -> f64 {
        f64::from_bits(self.maps.word(self.row, self.column, index))
    }
}
