//! The sums behind a least-squares fit, and their solution.
//!
//! The feature matrix `Φ` of a long series would not fit in memory, but least squares needs only
//! `ΦᵀΦ` and `Φᵀd`. [`Moments`] accumulates those a batch at a time.
//!
//! - This file adds batches of features, and solves by the pseudo-inverse.
//! - `sums.rs` merges, discounts and serialises the sums, and solves ridge regressions.
//! - `on_device.rs` forms the sums on a GPU or a server.
//! - `lagged.rs` and `spectra.rs` form them faster when the features are lags of a few signals.
//! - `basis.rs` records which filter's features the sums came from.

mod basis;
mod lagged;
mod on_device;
mod spectra;
mod sums;

use burn::tensor::{Bool, DType, Tensor, TensorData};
use faer::{
    Col, Mat, MatRef,
    dyn_stack::{MemBuffer, MemStack},
    linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch},
};

pub(crate) use self::lagged::{LaggedSignal, features_by_value};
use crate::{
    FwfError,
    device::{DeviceKind, is_host, read},
    error::require,
    linalg::ONE_THREAD,
};

/// The most features that the closed form takes. Its memory grows as the square of their number,
/// and its time as the cube.
const MAX_FEATURES: usize = 8192;

/// The sums behind a least-squares fit of targets `d` on features `Φ`, kept in f64.
///
/// The sums grow a batch at a time, so the features of all rows never exist at once. On a GPU, or
/// on a server with f64, the features stay on the device and only each batch's sums come back.
#[derive(Clone, Debug)]
pub struct Moments {
    rows: usize,
    /// The lower triangle of `ΦᵀΦ`.
    gram: Mat<f64>,
    /// `Φᵀd`.
    cross: Col<f64>,
    /// The parameters outside the readout of the filter that formed the features. It is `None` if
    /// the features came from elsewhere.
    basis: Option<Vec<f64>>,
}

impl Moments {
    /// Makes empty sums for this many features, up to 8192.
    pub fn new(features: usize) -> Result<Self, FwfError> {
        let rule = format_args!(
            "from 1 to {MAX_FEATURES} in number (lags times order) for the closed form"
        );
        require("features", features as f64, (1..=MAX_FEATURES).contains(&features), rule)?;
        Ok(Self {
            rows: 0,
            gram: Mat::zeros(features, features),
            cross: Col::zeros(features),
            basis: None,
        })
    }

    /// Adds `[rows, features]` and their targets. On an error the sums are unchanged.
    pub fn add(&mut self, features: Tensor<2>, targets: Tensor<1>) -> Result<(), FwfError> {
        let [rows, columns] = features.dims();
        if columns != self.cross.nrows() {
            return Err(FwfError::Columns { expected: self.cross.nrows(), found: columns });
        }
        check_targets(&features, &targets)?;
        let device = features.device().without_autodiff();
        let (kind, has_f64) = (DeviceKind::of(&device), device.supports_dtype(DType::F64));
        let mut operands = [features, targets.unsqueeze_dim(1)]
            .map(|tensor| tensor.without_autodiff().to_device(&device));
        if matches!(kind, DeviceKind::Host | DeviceKind::Unknown) {
            let dtype = if has_f64 { DType::F64 } else { DType::F32 };
            operands = operands.map(|tensor| tensor.cast(dtype));
        }
        let [features, targets] = operands;
        // A GPU forms the sums itself, and so does a server with f64. Without f64 that takes
        // products of integer matrices, which a server may not support.
        if kind != DeviceKind::Host && (kind != DeviceKind::Unknown || has_f64) {
            let sums = on_device::products(features, targets, self.rows)?;
            self.gram += sums.submatrix(0, 0, columns, columns);
            self.cross += sums.col(columns).subrows(0, columns);
            self.rows += rows;
            return Ok(());
        }
        // Reading a tensor in the order of its memory takes no copy, and filters form their
        // features a column at a time.
        let values = read(features.transpose())?;
        let features = MatRef::from_column_major_slice(&values, rows, columns);
        expect_finite(features, self.rows, "features")?;
        let targets = finite_values(targets, self.rows, "target")?;
        self.add_matrix(features, &targets);
        Ok(())
    }

    /// Adds features that are laid out as `[features, rows]`, leaving out the `skipped` rows. The
    /// targets of those rows must be zero. A value that is not finite may spoil the sums without
    /// giving an error.
    pub(crate) fn add_columns(
        &mut self,
        mut features: Tensor<2>,
        targets: &[f64],
        skipped: &[usize],
    ) -> Result<(), FwfError> {
        let (device, rows) = (features.device(), targets.len());
        if is_host(&device) {
            let mut values = read(features)?;
            for column in values.chunks_exact_mut(rows) {
                skipped.iter().for_each(|&row| column[row] = 0.0);
            }
            self.add_matrix(
                MatRef::from_column_major_slice(&values, rows, self.cross.nrows()),
                targets,
            );
            return Ok(());
        }
        if !skipped.is_empty() {
            let mut flags = vec![false; rows];
            skipped.iter().for_each(|&row| flags[row] = true);
            let mask = Tensor::<2, Bool>::from_data(TensorData::new(flags, [1, rows]), &device);
            let shape = features.shape();
            features = features.mask_fill(mask.expand(shape), 0.0);
        }
        let targets = Tensor::from_data(targets, (&device, features.dtype()));
        self.add(features.transpose(), targets)
    }

    /// How many rows have been added.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// `V = ΦᵀΦ / rows`, row by row.
    pub fn autocorrelation(&self) -> Vec<f64> {
        let size = self.gram.nrows();
        let entry = |i: usize, j: usize| self.gram[(i.max(j), i.min(j))] / self.rows as f64;
        (0..size * size).map(|index| entry(index / size, index % size)).collect()
    }

    /// `P = Φᵀd / rows`.
    pub fn cross_correlation(&self) -> Vec<f64> {
        self.cross.iter().map(|sum| sum / self.rows as f64).collect()
    }

    /// `pinv(V) · P`, dropping eigenvalues of `V` at or below `rcond` times the largest.
    pub fn solve(&self, rcond: f64) -> Result<Vec<f64>, FwfError> {
        check_rcond(rcond)?;
        if self.rows == 0 {
            return Err(FwfError::NoRows);
        }
        if let Some(solution) = self.solve_if_well_conditioned(rcond) {
            return Ok(solution);
        }
        let (values, vectors) = eigen(self.gram.as_ref())?;
        let cutoff = rcond * values.iter().copied().fold(0.0, f64::max);
        let mut solution = Col::zeros(values.nrows());
        for (vector, &value) in
            vectors.col_iter().zip(values.iter()).filter(|&(_, &value)| value > cutoff)
        {
            let projection: f64 = vector.iter().zip(self.cross.iter()).map(|(p, q)| p * q).sum();
            solution += vector * (projection / value);
        }
        if !(solution.is_all_finite() && values.is_all_finite()) {
            return Err(FwfError::Unsolvable);
        }
        Ok(solution.iter().copied().collect())
    }
}

/// The eigenvalues and eigenvectors of a symmetric matrix, from its lower triangle.
fn eigen(matrix: MatRef<f64>) -> Result<(Col<f64>, Mat<f64>), FwfError> {
    let size = matrix.nrows();
    let (mut values, mut vectors) = (Col::zeros(size), Mat::zeros(size, size));
    let room = self_adjoint_evd_scratch::<f64>(
        size,
        ComputeEigenvectors::Yes,
        ONE_THREAD,
        Default::default(),
    );
    let (diagonal, mut scratch) = (values.as_mut().as_diagonal_mut(), MemBuffer::new(room));
    self_adjoint_evd(
        matrix,
        diagonal,
        Some(vectors.as_mut()),
        ONE_THREAD,
        MemStack::new(&mut scratch),
        Default::default(),
    )
    .map_err(|_| FwfError::Unsolvable)?;
    Ok((values, vectors))
}

pub(crate) fn check_rcond(rcond: f64) -> Result<(), FwfError> {
    require("rcond", rcond, (0.0..1.0).contains(&rcond), "at least 0 and below 1")
}

pub(crate) fn check_targets(rows: &Tensor<2>, targets: &Tensor<1>) -> Result<(), FwfError> {
    let ([rows, _], [targets]) = (rows.dims(), targets.dims());
    if rows == targets { Ok(()) } else { Err(FwfError::Targets { rows, targets }) }
}

/// Checks that a batch is finite. `first_row` is the index of its first row, for the error. Off the
/// host, the batch is read back only if the check fails.
pub(crate) fn check_finite(
    batch: Tensor<2>,
    first_row: usize,
    place: &'static str,
) -> Result<(), FwfError> {
    match is_host(&batch.device()) {
        true => finite_values(batch, first_row, place).map(drop),
        false => on_device::peaks(batch, first_row, place).map(drop),
    }
}

/// Reads a batch back, and fails unless every value is finite. `first_row` is the index of its
/// first row, for the error.
pub(crate) fn finite_values(
    batch: Tensor<2>,
    first_row: usize,
    place: &'static str,
) -> Result<Vec<f64>, FwfError> {
    let [rows, columns] = batch.dims();
    let values = read(batch)?;
    expect_finite(MatRef::from_row_major_slice(&values, rows, columns), first_row, place)?;
    Ok(values)
}

fn expect_finite(
    batch: MatRef<f64>,
    first_row: usize,
    place: &'static str,
) -> Result<(), FwfError> {
    if batch.is_all_finite() {
        return Ok(());
    }
    let mut values = batch
        .row_iter()
        .enumerate()
        .flat_map(|(row, entries)| entries.iter().map(move |&value| (row, value)));
    let (row, value) = values.find(|(_, value)| !value.is_finite()).expect("one is not finite");
    Err(FwfError::NotFinite { row: first_row + row, place, value })
}
