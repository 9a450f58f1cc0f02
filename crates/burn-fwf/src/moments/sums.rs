//! Arithmetic on the sums: merging, forgetting, ridge solutions and their errors.

use faer::{Col, ColRef, Mat, MatRef};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::Moments;
use crate::{
    FwfError,
    linalg::{Cholesky, add_gram, add_product, dot},
};

impl Moments {
    /// Adds the sums of another recording or shard, as if its rows had been added here.
    pub fn merge(&mut self, other: &Self) -> Result<(), FwfError> {
        other.expect_features(self.cross.nrows())?;
        self.gram += &other.gram;
        self.cross += &other.cross;
        self.rows += other.rows;
        Ok(())
    }

    pub(crate) fn expect_features(&self, expected: usize) -> Result<(), FwfError> {
        let found = self.cross.nrows();
        if found == expected { Ok(()) } else { Err(FwfError::Columns { expected, found }) }
    }

    /// Adds rows of features that lie one after another, and their targets.
    pub(crate) fn add_rows(&mut self, features: &[f64], targets: &[f64]) {
        let rows = MatRef::from_row_major_slice(features, targets.len(), self.cross.nrows());
        add_gram(self.gram.as_mut(), rows, 1.0);
        let targets = ColRef::from_slice(targets);
        add_product(self.cross.as_mat_mut(), rows.transpose(), targets.as_mat());
        self.rows += targets.nrows();
    }

    /// Multiplies the weight of every row so far.
    pub(crate) fn discount(&mut self, factor: f64) {
        self.gram *= factor;
        self.cross *= factor;
    }

    /// The rows' total weight, if the first feature is 1.
    pub(crate) fn weight(&self) -> f64 {
        self.gram[(0, 0)]
    }

    /// The lower triangle of `ΦᵀΦ`.
    pub(crate) fn gram(&self) -> MatRef<'_, f64> {
        self.gram.as_ref()
    }

    /// `Φᵀd`.
    pub(crate) fn cross(&self) -> Vec<f64> {
        self.cross.iter().copied().collect()
    }

    /// The weights that minimise the squared error plus `Σ penalties[i] · weights[i]²`.
    pub(crate) fn ridge(&self, penalties: &[f64]) -> Result<Vec<f64>, FwfError> {
        Cholesky::new(self.gram(), |index| penalties[index])
            .map(|factor| factor.solve(self.cross()))
            .filter(|weights| weights.iter().all(|weight| weight.is_finite()))
            .ok_or(FwfError::Unsolvable)
    }

    /// The plain solution, if a cheap test shows that `rcond` would drop no eigenvalue.
    pub(super) fn solve_if_well_conditioned(&self, rcond: f64) -> Option<Vec<f64>> {
        // No eigenvalue exceeds the trace.
        let cutoff = rcond.max(1e-13) * self.gram.diagonal().column_vector().sum();
        Cholesky::exact(self.gram(), |_| -cutoff)?;
        let solution = Cholesky::exact(self.gram(), |_| 0.0)?.solve(self.cross());
        solution.iter().all(|weight| weight.is_finite()).then_some(solution)
    }

    /// How much of the targets' sum of squares these weights account for.
    pub(crate) fn explained(&self, weights: &[f64]) -> f64 {
        let by_feature = weights.iter().enumerate().map(|(i, weight)| {
            let column = self.gram.col_as_slice(i);
            let below = dot(&column[i + 1..], &weights[i + 1..]);
            weight * (2.0 * (self.cross[i] - below) - column[i] * weight)
        });
        by_feature.sum()
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    rows: usize,
    /// Column by column, from the diagonal down.
    gram: Vec<f64>,
    cross: Vec<f64>,
}

impl Serialize for Moments {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let gram = (0..self.gram.ncols()).flat_map(|i| &self.gram.col_as_slice(i)[i..]);
        Stored { rows: self.rows, gram: gram.copied().collect(), cross: self.cross() }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Moments {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Stored { rows, gram: packed, cross } = Stored::deserialize(deserializer)?;
        let size = cross.len();
        if packed.len() != size * (size + 1) / 2 {
            return Err(D::Error::custom("the sums have inconsistent sizes"));
        }
        let (mut gram, mut rest) = (Mat::zeros(size, size), packed.as_slice());
        for i in 0..size {
            let column;
            (column, rest) = rest.split_at(size - i);
            gram.col_as_slice_mut(i)[i..].copy_from_slice(column);
        }
        Ok(Self { rows, gram, cross: Col::from_iter(cross) })
    }
}
