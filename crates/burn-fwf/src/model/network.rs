//! The filter's function of one row.

use std::{mem::replace, ops::Range};

use faer::c64;
use serde::{Deserialize, Serialize};

use super::{Past, Pole, Source, Term};
use crate::{basis, linalg::dot, series::TARGET};

/// The row is the terms' columns, then the real and imaginary part of each state of the first bank.
/// The features are each value of the row, followed by its mode if it is curved, and then the mixed
/// modes. Their weighted sum passes through the second bank.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Network {
    /// What it predicts: the target's level or its change.
    pub output: Source,
    pub terms: Vec<Term>,
    pub order: usize,
    /// The width of a curved column's mode.
    pub sigma: f64,
    /// A weight for each feature.
    pub readout: Vec<f64>,
    /// For each mixed mode, a weight for each value of the row.
    pub mixing: Vec<f64>,
    pub banks: Banks,
}

/// Empty in a network without memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Banks {
    /// For each pole of `before`, a weight for each column.
    pub taps: Vec<f64>,
    pub before: Vec<Pole>,
    pub after: Vec<Pole>,
    /// For each pole of `after`, the weights of its real and imaginary part.
    pub residues: Vec<f64>,
}

/// What a feature is, which decides how it is regularised.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Intercept,
    Slope,
    Curve,
}

/// Room to evaluate networks in. It holds the latest evaluation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scratch {
    pub row: Vec<f64>,
    /// Of the mixed modes.
    pub arguments: Vec<f64>,
    pub features: Vec<f64>,
    /// How the features were made: each term's lags and features for each, and the modes' width.
    layout: Vec<(usize, usize, f64)>,
}

impl Scratch {
    /// With room for any of these networks, so that evaluating them does not allocate.
    pub fn for_all<'a>(networks: impl Iterator<Item = &'a Network>) -> Self {
        let (features, terms) = networks.fold((0, 0), |(features, terms), network| {
            (network.readout.len().max(features), network.terms.len().max(terms))
        });
        let (room, layout) = (vec![0.0; features], vec![Default::default(); terms + 1]);
        Self { row: room.clone(), arguments: room.clone(), features: room, layout }
    }
}

impl Network {
    /// A network that predicts zero, with modes of this order and width on its curved terms.
    pub fn additive(output: Source, terms: Vec<Term>, order: usize, sigma: f64) -> Self {
        let (readout, mixing, banks) = Default::default();
        Self { output, terms, order, sigma, readout, mixing, banks }.with_zero_readout()
    }

    pub fn with_zero_readout(mut self) -> Self {
        self.readout = vec![0.0; self.roles().count()];
        self
    }

    pub fn columns(&self) -> usize {
        self.terms.iter().map(|term| term.lags.len()).sum()
    }

    /// The length of the row.
    pub fn width(&self) -> usize {
        self.columns() + 2 * self.banks.before.len()
    }

    pub fn modes(&self) -> usize {
        self.mixing.len() / self.width().max(1)
    }

    pub fn has_memory(&self) -> bool {
        !self.banks.before.is_empty()
    }

    /// The numbers that carry both banks from row to row.
    pub fn fresh_memory(&self) -> Vec<[f64; 2]> {
        vec![[0.0; 2]; self.banks.before.len() + self.banks.after.len()]
    }

    /// Features for each lag of a term.
    pub fn features_of(&self, term: &Term) -> usize {
        1 + if term.curved { self.order } else { 0 }
    }

    /// Each column's source and lag, and its number of features.
    pub fn columns_with_features(&self) -> impl Iterator<Item = (Source, usize, usize)> {
        self.terms.iter().flat_map(|term| {
            term.lags.clone().map(|lag| (term.source, lag, self.features_of(term)))
        })
    }

    pub fn roles(&self) -> impl Iterator<Item = Role> {
        let columns = self.columns_with_features().flat_map(|(source, _, count)| {
            let first = if source == Source::One { Role::Intercept } else { Role::Slope };
            [first].into_iter().chain(std::iter::repeat_n(Role::Curve, count - 1))
        });
        columns
            .chain(std::iter::repeat_n(Role::Slope, 2 * self.banks.before.len()))
            .chain(std::iter::repeat_n(Role::Curve, self.modes() * self.order))
    }

    /// Each signal that a fitted row needs, with its lags. The row's own target is among them.
    pub fn reads(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        Term::new(self.output, 0..1).reads().chain(self.terms.iter().flat_map(Term::reads))
    }

    /// The oldest lag that it reads.
    pub fn reach(&self) -> usize {
        self.reads().map(|(_, lags)| lags.end - 1).max().unwrap_or(0)
    }

    /// A column's value, and its mode's features if there is room for them.
    #[inline]
    pub fn column_features(&self, value: f64, features: &mut [f64]) {
        features[0] = value;
        if features.len() > 1 {
            basis::fill(value / self.sigma, &mut features[1..]);
        }
    }

    /// The standardised target that an output stands for.
    pub fn target_of(&self, output: f64, past: &impl Past) -> f64 {
        match self.output {
            Source::Change { span, scale } => past.signal(TARGET, span) + scale * output,
            _ => output,
        }
    }

    /// The output for the next row, which also moves `memory` on.
    pub fn evaluate(
        &self,
        past: &impl Past,
        memory: &mut [[f64; 2]],
        scratch: &mut Scratch,
    ) -> f64 {
        let Banks { taps, before, after, residues } = &self.banks;
        let (early, late) = memory.split_at_mut(before.len());
        let (columns, filled) = self.read_columns(past, scratch);
        let Scratch { row, arguments, features, .. } = scratch;

        for (index, (pole, state)) in before.iter().zip(early.iter_mut()).enumerate() {
            advance(pole, state, dot(&taps[index * columns..], &row[..columns]));
        }
        let states = early.as_flattened();
        row[columns..][..states.len()].copy_from_slice(states);
        features[filled..][..states.len()].copy_from_slice(states);

        let row = &row[..columns + states.len()];
        let features = &mut features[..self.readout.len()];
        let modes = features[filled + states.len()..].chunks_exact_mut(self.order.max(1));
        for (mode, (features, argument)) in modes.zip(arguments).enumerate() {
            *argument = dot(&self.mixing[mode * row.len()..], row);
            basis::fill(*argument, features);
        }

        let sum = dot(&self.readout, features);
        after.iter().zip(late.iter_mut()).for_each(|(pole, state)| advance(pole, state, sum));
        sum + dot(residues, late.as_flattened())
    }

    /// Fills in the terms' columns and their features, and returns how many there are of each.
    ///
    /// Rows mostly come in order, so each lag first tries the last row's features for the lag before.
    fn read_columns(&self, past: &impl Past, scratch: &mut Scratch) -> (usize, usize) {
        let (mut columns, mut filled, mut is_as_before) = (0, 0, true);
        for (term, layout) in self.terms.iter().zip(&mut scratch.layout) {
            let (lags, count) = (term.lags.len(), self.features_of(term));
            is_as_before &= replace(layout, (lags, count, self.sigma)) == *layout;
            let values = &mut scratch.row[columns..][..lags];
            let features = &mut scratch.features[filled..][..lags * count];
            (columns, filled) = (columns + lags, filled + lags * count);

            term.read(past, values);
            if count == 1 {
                features.iter_mut().zip(values).for_each(|(feature, value)| *feature = *value);
                continue;
            }
            features.copy_within(..lags.saturating_sub(1) * count, count.min(lags * count));
            for (lag, &value) in values.iter().enumerate() {
                if !is_as_before || features[lag * count].to_bits() != value.to_bits() {
                    self.column_features(value, &mut features[lag * count..][..count]);
                }
            }
        }
        scratch.layout[self.terms.len()] = Default::default();
        (columns, filled)
    }
}

fn advance(pole: &Pole, state: &mut [f64; 2], drive: f64) {
    let next = pole.step(c64::new(state[0], state[1]), drive);
    *state = [next.re, next.im];
}
