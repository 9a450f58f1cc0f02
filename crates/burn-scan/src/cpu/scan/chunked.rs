//! Makes many lanes out of a few long ones.
//!
//! The axis is cut into chunks, which one pass summarises side by side. A short serial loop
//! carries the state across the summaries, and a second pass scans each chunk from its own start.
//! Steps left over at the end are the tail. Where regrouping leaves the range of `f64` or cancels,
//! that chunk of that lane is redone step by step.

use super::{
    job::{Job, Setup},
    sweep,
    table::Table,
};
use crate::{
    cpu::{
        kernel::{Pass, Role, Role::*, Words},
        simd::Word,
    },
    operator::dual::strong_zero_product,
};

pub(super) unsafe fn run(setup: &Setup, pass: Pass, job: &Job, length: usize) {
    let chunks = Chunks { setup, job, length, count: job.length / length };
    match pass {
        Pass::Backward if setup.additive => chunks.backward(&mut chunks.table(setup.traits.states)),
        Pass::Backward => chunks.backward(&mut chunks.starts()),
        _ => chunks.forward(&mut chunks.starts()),
    }
}

struct Chunks<'a> {
    setup: &'a Setup<'a>,
    job: &'a Job,
    length: usize,
    count: usize,
}

impl Chunks<'_> {
    unsafe fn forward(&self, starts: &mut Table) {
        if self.job.has(Output) {
            let body = self.body(&[Input, Reset, Output], &mut [(Before, starts, 0)]);
            sweep::run(self.setup, Pass::Forward, &body);
        }
        let mut tail = self.tail(&[Input, Reset, Output, After, Reduced]);
        starts.add_column(&mut tail, Before, self.count);
        sweep::run(self.setup, Pass::Forward, &tail);
    }

    /// The state before each chunk, and before the tail.
    unsafe fn starts(&self) -> Table {
        let (setup, traits) = (self.setup, self.setup.traits);
        let mut starts = self.table(traits.states);
        let mut initial = self.job.part(&[Before], 0, 0);
        starts.add_column(&mut initial, After, 0);
        sweep::run(setup, Pass::Forward, &initial);

        let mut summaries = self.table(setup.summary_size(Pass::Summarise));
        let body = self.body(&[Input, Reset], &mut [(Summary, &mut summaries, 0)]);
        sweep::run(setup, Pass::Summarise, &body);

        for lane in 0..self.job.grid.lanes() {
            let mut state = starts.get(lane, 0);
            for chunk in 0..self.count {
                if summaries.word(lane, chunk, traits.elements) != 0 {
                    state = setup.start;
                }
                let next = setup.program.step(state, summaries.get(lane, chunk));
                starts.set(lane, chunk + 1, next);
                if traits.float && is_suspect(state, next, summaries.largest(lane, chunk)) {
                    let mut repair = self.chunk(&[Input, Reset], chunk);
                    starts.add_column(&mut repair, Before, chunk);
                    starts.add_column(&mut repair, After, chunk + 1);
                    sweep::run(setup, Pass::Forward, &repair.lane(lane));
                }
                state = starts.get(lane, chunk + 1);
            }
        }
        starts
    }

    unsafe fn backward(&self, starts: &mut Table) {
        let (setup, states) = (self.setup, self.setup.traits.states);
        let mut adjoints = self.table(states);
        let mut tail = self.tail(&[Input, Reset, Output, Gradient, Reduced, AdjointAfter]);
        starts.add_column(&mut tail, Before, self.count);
        adjoints.add_column(&mut tail, AdjointBefore, self.count);
        sweep::run(setup, Pass::Backward, &tail);

        let mut maps = self.table(setup.summary_size(Pass::SummariseAdjoint));
        let tables = &mut [(Before, &mut *starts, 0), (Summary, &mut maps, 0)];
        sweep::run(setup, Pass::SummariseAdjoint, &self.body(&[Input, Reset, Output], tables));

        for lane in 0..self.job.grid.lanes() {
            for chunk in (0..self.count).rev() {
                let after = adjoints.get(lane, chunk + 1);
                let mut before = Words::default();
                for (i, word) in before[..states].iter_mut().enumerate() {
                    let number = |index| f64::from_bits(maps.word(lane, chunk, index));
                    let term = |j| {
                        strong_zero_product(number((i + 1) * states + j), f64::from_bits(after[j]))
                    };
                    *word = (number(i) + (0..states).map(term).sum::<f64>()).to_bits();
                }
                adjoints.set(lane, chunk, before);
                if is_suspect(after, before, maps.largest(lane, chunk)) {
                    let mut repair = self.chunk(&[Input, Reset, Output], chunk);
                    starts.add_column(&mut repair, Before, chunk);
                    adjoints.add_column(&mut repair, AdjointAfter, chunk + 1);
                    adjoints.add_column(&mut repair, AdjointBefore, chunk);
                    sweep::run(setup, Pass::Backward, &repair.lane(lane));
                }
            }
        }

        if self.job.has(Gradient) {
            let tables = &mut [(Before, starts, 0), (AdjointAfter, &mut adjoints, 1)];
            sweep::run(
                setup,
                Pass::Backward,
                &self.body(&[Input, Reset, Output, Gradient], tables),
            );
        }
        if self.job.has(AdjointBefore) {
            let mut initial = self.job.part(&[AdjointBefore], 0, 0);
            adjoints.add_column(&mut initial, AdjointAfter, 0);
            sweep::run(setup, Pass::Backward, &initial);
        }
    }

    fn chunk(&self, roles: &[Role], chunk: usize) -> Job {
        self.job.part(roles, chunk * self.length, self.length)
    }

    fn tail(&self, roles: &[Role]) -> Job {
        self.job.part(roles, self.count * self.length, self.job.length % self.length)
    }

    /// Every chunk as a lane. Each table gives a role to its columns from an offset on.
    fn body(&self, roles: &[Role], tables: &mut [(Role, &mut Table, usize)]) -> Job {
        let mut body = self.chunk(roles, 0);
        body.grid.push_dim(self.count, |view| view.step * self.length as isize);
        for (role, table, first) in tables {
            for number in 0..table.numbers {
                let mut view = table.view(number, *first);
                view.strides.push(size_of::<Word>() as isize);
                body.add(*role, number, view);
            }
        }
        body
    }

    fn table(&self, numbers: usize) -> Table {
        Table::new(&self.job.grid, self.count + 1, numbers, self.setup.traits.float)
    }
}

/// Whether a jump over a chunk may have gone wrong: a number became inf or NaN that was not so
/// already, or the summary dwarfs both ends, so that half of their digits may have cancelled.
fn is_suspect(before: Words, after: Words, summary: f64) -> bool {
    const DWARFS: f64 = (1 << (f64::MANTISSA_DIGITS / 2)) as f64;
    let (before, after) = (before.map(f64::from_bits), after.map(f64::from_bits));
    let left_range =
        |(before, after): (&f64, &f64)| !after.is_finite() && before.classify() != after.classify();
    let ends = before.iter().chain(&after).fold(1.0, |most, end| end.abs().max(most));
    before.iter().zip(&after).any(left_range) || summary > DWARFS * ends
}
