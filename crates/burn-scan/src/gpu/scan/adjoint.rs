//! The backward pass as a scan of its own.
//!
//! The *adjoint* is the gradient of the loss with respect to the state. The adjoint before a step
//! is an affine function of the adjoint after it, and affine maps compose associatively. So those
//! maps are the elements of a reverse scan. Each is stored as its offset, followed by its matrix in
//! row-major order.
//!
//! The maps come from reverse-mode differentiation of the program's tapes. In every product here,
//! zero times inf or NaN is zero.

use burn_scan_core::operator::{
    Slope,
    tape::{Symbol, Tape},
};

use super::{algebra::Algebra, spec::ScanSpec};
use crate::Real;

/// The maps of a larger state would not fit in a unit's registers.
const MOST_STATES_TO_REGROUP: usize = 4;

impl ScanSpec {
    /// Whether every matrix is the identity, and so is left out.
    fn only_offsets(&self) -> bool {
        self.additive && !self.resets
    }

    /// Whether the backward pass may combine maps. Otherwise it takes its steps in order.
    pub fn regroups_adjoints(&self) -> bool {
        self.regroups() && self.state_size() <= MOST_STATES_TO_REGROUP
    }

    pub fn map_size(&self) -> usize {
        self.state_size() * if self.only_offsets() { 1 } else { 1 + self.state_size() }
    }

    /// The algebra of the reverse scan, whose elements are affine maps and whose states are
    /// adjoints.
    pub fn adjoint_algebra(&self) -> Algebra {
        let (size, maps) = (self.state_size(), self.map_size());
        let step = |adjoint: &[Symbol], map: &[Symbol]| match self.only_offsets() {
            true => sum(adjoint, map),
            false => {
                sum(&map[..size], &Vec::from_iter(rows(map, size).map(|row| inner(row, adjoint))))
            }
        };
        let combine = |[first, second]: [&[Symbol]; 2]| {
            let column = |j| Vec::from_iter(rows(first, size).map(|row| row[j]));
            let matrix =
                rows(second, size).flat_map(|row| (0..size).map(move |j| inner(row, &column(j))));
            step(&first[..size], second).into_iter().chain(matrix).collect()
        };
        let on_diagonal = |i: usize| i >= size && (i - size).is_multiple_of(size + 1);
        Algebra {
            combine: self.regroups_adjoints().then(|| self.trace([maps; 2], combine)),
            step: self.trace([size, maps], |[adjoint, map]| step(adjoint, map)),
            identity: (0..maps).map(|i| f64::from(on_diagonal(i))).collect(),
            start: vec![0.0; size],
        }
    }

    /// The tape `map(state, element, cotangent)`, which gives one step's affine map.
    pub fn map(&self) -> Tape {
        let (size, states) =
            (self.state_size(), self.parameters..self.parameters + self.state_size());
        self.trace(
            [size, self.element_size(), self.output_size()],
            |[state, element, cotangent]| {
                let step = self.transition.linearise(&self.arguments(&[state, element]));
                let only_outputs = [vec![Slope::Zero; size], slopes(cotangent)].concat();
                let mut map = step.pull_back(&only_outputs, states.clone());
                if !self.only_offsets() {
                    let columns: Vec<_> =
                        (0..size).map(|j| step.slopes_of(j, states.clone())).collect();
                    map.extend((0..size).flat_map(|i| columns.iter().map(move |column| column[i])));
                }
                values(map)
            },
        )
    }

    /// The tape `step_back(state, element, cotangent, adjoint after the step)`. It gives the
    /// adjoint before the step, followed by the gradient of each number of the element.
    pub fn step_back(&self) -> Tape {
        let (size, first) = (self.state_size(), self.parameters);
        let sizes = [size, self.element_size(), self.output_size(), size];
        self.trace(sizes, |[state, element, cotangent, adjoint]| {
            let step = self.transition.linearise(&self.arguments(&[state, element]));
            let cotangents = slopes(&[adjoint, cotangent].concat());
            values(step.pull_back(&cotangents, first..first + size + self.input_size()))
        })
    }

    /// The tape of [`step_back`](Self::step_back), with only the element's gradients as its
    /// results.
    pub fn gradient(&self) -> Tape {
        let mut tape = self.step_back();
        tape.results.drain(..self.state_size());
        tape
    }

    /// The tape `output_adjoint(state, cotangent)`. It gives what the cotangent of a state's output
    /// adds to that state's adjoint.
    pub fn output_adjoint(&self) -> Tape {
        let (size, first) = (self.state_size(), self.parameters);
        self.trace([size, self.output_size()], |[state, cotangent]| {
            let output = self.output().linearise(&self.arguments(&[state]));
            values(output.pull_back(&slopes(cotangent), first..first + size))
        })
    }
}

fn slopes(numbers: &[Symbol]) -> Vec<Slope<Symbol>> {
    numbers.iter().copied().map(Slope::Of).collect()
}

fn values(slopes: Vec<Slope<Symbol>>) -> Vec<Symbol> {
    slopes.into_iter().map(Slope::value).collect()
}

fn inner(p: &[Symbol], q: &[Symbol]) -> Symbol {
    let terms = p.iter().zip(q).map(|(p, &q)| p.strong_zero_product(q));
    terms.reduce(|sum, term| sum + term).expect("a state has numbers")
}

fn sum(p: &[Symbol], q: &[Symbol]) -> Vec<Symbol> {
    p.iter().zip(q).map(|(&p, &q)| p + q).collect()
}

fn rows(map: &[Symbol], size: usize) -> impl Iterator<Item = &[Symbol]> {
    map[size..].chunks(size)
}
