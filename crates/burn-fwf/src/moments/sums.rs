//! Arithmetic on the sums: merging, forgetting, ridge solutions and their errors.

use burn::tensor::DType;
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
        if let Some(basis) = &other.basis {
            self.expect_basis(basis, DType::F64)?;
            self.basis.get_or_insert_with(|| basis.clone());
        }
        self.gram += &other.gram;
        self.cross += &other.cross;
        self.rows += other.rows;
        Ok(())
    }

    pub(crate) fn expect_features(&self, expected: usize) -> Result<(), FwfError> {
        let found = self.cross.nrows();
        if found == expected { Ok(()) } else { Err(FwfError::Columns { expected, found }) }
    }

    /// Does what [`add_columns`](Self::add_columns) does, for features that are laid out as
    /// `[rows, features]`.
    pub(crate) fn add_rows(&mut self, mut features: Vec<f64>, targets: &[f64], skipped: &[usize]) {
        let size = self.cross.nrows();
        skipped.iter().for_each(|row| features[row * size..][..size].fill(0.0));
        self.add_matrix(MatRef::from_row_major_slice(&features, targets.len(), size), targets);
    }

    pub(super) fn add_matrix(&mut self, features: MatRef<f64>, targets: &[f64]) {
        add_gram(self.gram.as_mut(), features, 1.0);
        add_product(
            self.cross.as_mat_mut(),
            features.transpose(),
            ColRef::from_slice(targets).as_mat(),
        );
        self.rows += targets.len();
    }

    /// Multiplies the weight of every row so far.
    pub(crate) fn discount(&mut self, factor: f64) {
        self.gram *= factor;
        self.cross *= factor;
    }

    /// Returns the total weight of the rows. The last feature must be the constant 1.
    pub(crate) fn weight(&self) -> f64 {
        let last = self.cross.nrows() - 1;
        self.gram[(last, last)]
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

    /// Solves by Cholesky factorisation, if a cheap test shows that `rcond` would drop no
    /// eigenvalue.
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

impl Moments {
    /// The Gram matrix column by column, from the diagonal down.
    pub(crate) fn packed_gram(&self) -> Vec<f64> {
        (0..self.gram.ncols()).flat_map(|i| &self.gram.col_as_slice(i)[i..]).copied().collect()
    }

    /// Rebuilds the sums from a [`packed_gram`](Self::packed_gram). Returns `None` if the sizes
    /// disagree.
    pub(crate) fn from_packed(rows: usize, mut packed: &[f64], cross: Vec<f64>) -> Option<Self> {
        let size = cross.len();
        if packed.len() != size * (size + 1) / 2 {
            return None;
        }
        let mut gram = Mat::zeros(size, size);
        for i in 0..size {
            gram.col_as_slice_mut(i)[i..].copy_from_slice(packed.split_off(..size - i)?);
        }
        Some(Self { rows, gram, cross: Col::from_iter(cross), basis: None })
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    rows: usize,
    gram: Vec<f64>,
    cross: Vec<f64>,
    basis: Option<Vec<f64>>,
}

impl Serialize for Moments {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (gram, basis) = (self.packed_gram(), self.basis.clone());
        Stored { rows: self.rows, gram, cross: self.cross(), basis }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Moments {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Stored { rows, gram, cross, basis } = Stored::deserialize(deserializer)?;
        let sums = Self::from_packed(rows, &gram, cross);
        Ok(Self {
            basis,
            ..sums.ok_or_else(|| D::Error::custom("the sums have inconsistent sizes"))?
        })
    }
}
