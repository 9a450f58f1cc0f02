//! The backward pass as a scan of its own.
//!
//! The adjoint before a step is an affine function of the adjoint after it. Those maps are the
//! elements of the reverse scan, each an offset and then a matrix by rows. Dual numbers over the
//! operator's tapes give them, and in every product zero beats inf and NaN.

use std::array::from_fn;

use burn_scan_core::operator::{
    MAX_ARITY,
    dual::{Slope, dot, tape_by_argument},
    tape::{Symbol, Tape},
};

use super::algebra::{Algebra, Rule};
use crate::Real;

impl Rule {
    /// Whether every matrix is the identity, and so is left out.
    fn only_offsets(&self) -> bool {
        self.additive && !self.resets
    }

    pub fn map_size(&self) -> usize {
        self.state_size() * if self.only_offsets() { 1 } else { 1 + self.state_size() }
    }

    /// The maps, and the adjoints that they step.
    pub fn adjoint_algebra(&self) -> Algebra {
        let (size, maps) = (self.state_size(), self.map_size());
        let step = |adjoint: &[Symbol], map: &[Symbol]| match self.only_offsets() {
            true => sum(adjoint, map),
            false => {
                sum(&map[..size], &Vec::from_iter(rows(map, size).map(|row| inner(row, adjoint))))
            }
        };
        let combine = self.trace([maps; 2], |[first, second]| {
            let column = |j| Vec::from_iter(rows(first, size).map(|row| row[j]));
            let matrix =
                rows(second, size).flat_map(|row| (0..size).map(move |j| inner(row, &column(j))));
            step(&first[..size], second).into_iter().chain(matrix).collect()
        });
        let on_diagonal = |i: usize| i >= size && (i - size).is_multiple_of(size + 1);
        Algebra {
            combine,
            step: self.trace([size, maps], |[adjoint, map]| step(adjoint, map)),
            identity: (0..maps).map(|i| f64::from(on_diagonal(i))).collect(),
            start: vec![0.0; size],
        }
    }

    /// `map(state, element, cotangent)`: one step's element of the reverse scan.
    pub fn map(&self) -> Tape {
        let size = self.state_size();
        self.trace(
            [size, self.element_size(), self.output_size()],
            |[state, element, cotangent]| {
                let lists = [&self.before(state, element)[..], &element[..self.numbers()]];
                let pulled = self.pull_output(state, element, cotangent);
                let partials = self.partials(self.step(), &lists, 0..size);
                let mut map = if self.exclusive { pulled } else { pull_back(&partials, &pulled) };
                if !self.only_offsets() {
                    map.extend(
                        partials
                            .iter()
                            .flat_map(|row| row[..size].iter().map(|slope| slope.value())),
                    );
                }
                let nothing = vec![Symbol::constant(0.0); map.len()];
                self.unless_reset(element, map, &nothing)
            },
        )
    }

    /// `gradient(state, element, cotangent, adjoint after the step)`, for each number of the element.
    pub fn gradient(&self) -> Tape {
        let (size, numbers) = (self.state_size(), self.numbers());
        let sizes = [size, self.element_size(), self.output_size(), size];
        self.trace(sizes, |[state, element, cotangent, adjoint]| {
            let lists = [&self.before(state, element)[..], &element[..numbers]];
            let adjoint = match self.exclusive {
                true => adjoint.to_vec(),
                false => sum(adjoint, &self.pull_output(state, element, cotangent)),
            };
            pull_back(&self.partials(self.step(), &lists, size..size + numbers), &adjoint)
        })
    }

    /// `pull(state, cotangent)`: what the cotangent of a state's output adds to its adjoint.
    pub fn pull(&self) -> Tape {
        self.trace([self.state_size(), self.output_size()], |[state, cotangent]| {
            self.pull_state(state, cotangent)
        })
    }

    /// The same for the state that a step shows.
    fn pull_output(
        &self,
        state: &[Symbol],
        element: &[Symbol],
        cotangent: &[Symbol],
    ) -> Vec<Symbol> {
        let mut shown = self.before(state, element);
        if !self.exclusive {
            shown = self.call(self.step(), &[&shown, &element[..self.numbers()]]);
        }
        self.pull_state(&shown, cotangent)
    }

    fn pull_state(&self, state: &[Symbol], cotangent: &[Symbol]) -> Vec<Symbol> {
        pull_back(&self.partials(self.output(), &[state], 0..state.len()), cotangent)
    }

    /// The derivatives of a tape's results by each of some of its arguments.
    fn partials(
        &self,
        tape: &Tape,
        lists: &[&[Symbol]],
        by: std::ops::Range<usize>,
    ) -> Vec<Slopes> {
        let arguments = self.arguments(lists);
        by.map(|index| tape_by_argument(tape, &arguments, self.parameters + index)).collect()
    }
}

/// Zero beyond the last result.
type Slopes = [Slope<Symbol>; MAX_ARITY];

fn pull_back(partials: &[Slopes], cotangents: &[Symbol]) -> Vec<Symbol> {
    partials
        .iter()
        .map(|&slopes| dot(slopes, from_fn(|i| cotangents[i % cotangents.len()])))
        .collect()
}

fn inner(p: &[Symbol], q: &[Symbol]) -> Symbol {
    pull_back(&[from_fn(|i| p.get(i).map_or(Slope::Zero, |&number| Slope::Of(number)))], q)[0]
}

fn sum(p: &[Symbol], q: &[Symbol]) -> Vec<Symbol> {
    p.iter().zip(q).map(|(&p, &q)| p + q).collect()
}

fn rows(map: &[Symbol], size: usize) -> impl Iterator<Item = &[Symbol]> {
    map[size..].chunks(size)
}
