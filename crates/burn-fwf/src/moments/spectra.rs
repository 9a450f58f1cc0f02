//! Sums of products at many lags at once, through the Fourier transform.
//!
//! Cut the rows into blocks as long as the lags. The sums `Σ_r x[r + l] · y[r]` over one block, for
//! every lag `l`, are the inverse transform of `X · conj(Y)`, where `Y` is the spectrum of that
//! block padded to twice its length, and `X` that of the block and the next. So the cross-spectra
//! of all blocks are added up, and transformed back once. A pair of columns then costs four
//! multiplications a row, however many lags there are.
//!
//! The transforms are so short that they are quickest as products of matrices.

use std::f64::consts::PI;

use faer::{Mat, MatMut, MatRef};

use crate::linalg::{add_product, set_product};

/// How many blocks to add at a time. Their spectra should stay in the cache.
pub(super) const BLOCKS: usize = 48;

/// A thread's cross-spectra have at most this many numbers.
const MOST_NUMBERS: usize = 1 << 22;

/// The cross-spectrum of every pair of columns, summed over the blocks.
pub(super) struct CrossSpectra {
    columns: usize,
    /// The Fourier transform as a matrix, with a row for each position in a block. Each frequency
    /// has a column for its real part, and then one for its imaginary part.
    transform: Mat<f64>,
    /// For each frequency, the products of all parts of `X` with all those of `Y`. Real parts come
    /// first.
    sums: Vec<Mat<f64>>,
    /// The spectra of the current blocks, indexed by the transform's column, then the data's
    /// column, then the block.
    spectra: Vec<f64>,
}

impl CrossSpectra {
    /// Returns `None` unless cross-spectra would take under half the work of the direct sums, which
    /// take `products` multiplications for each row.
    pub fn if_quicker(rows: usize, lags: usize, columns: usize, products: usize) -> Option<Self> {
        let (frequencies, pairs) = (lags + 1, columns * columns);
        let work =
            rows * (2 * frequencies * columns + 4 * pairs) + 2 * frequencies * lags * (pairs + 100);
        let is_quicker = 2 * work < rows * products && rows >= BLOCKS * lags;
        let wave = |place: usize, part: usize| {
            let angle = PI * (place * (part / 2) % (2 * lags)) as f64 / lags as f64;
            if part.is_multiple_of(2) { angle.cos() } else { -angle.sin() }
        };
        (is_quicker && 4 * pairs * frequencies <= MOST_NUMBERS).then(|| Self {
            columns,
            transform: Mat::from_fn(lags, 2 * frequencies, wave),
            sums: vec![Mat::zeros(2 * columns, 2 * columns); frequencies],
            spectra: Vec::new(),
        })
    }

    /// Adds whole blocks of rows. `values` holds one column after another, and each column ends
    /// with an extra block that only supplies lagged values.
    pub fn add(&mut self, values: &[f64]) {
        let (lags, parts) = self.transform.shape();
        let (all_blocks, blocks) = (values.len() / lags, values.len() / lags / self.columns);
        self.spectra.resize(all_blocks * parts, 0.0);
        set_product(
            MatMut::from_column_major_slice_mut(&mut self.spectra, all_blocks, parts),
            MatRef::from_row_major_slice(values, all_blocks, lags),
            self.transform.as_ref(),
        );
        let mut joined = vec![0.0; 2 * all_blocks];
        for (frequency, (sums, spectrum)) in
            self.sums.iter_mut().zip(self.spectra.chunks(2 * all_blocks)).enumerate()
        {
            // A delay of half the transform's length changes the sign of the odd frequencies.
            let sign = if frequency.is_multiple_of(2) { 1.0 } else { -1.0 };
            for (joined, (block, next)) in
                joined.iter_mut().zip(spectrum.iter().zip(&spectrum[1..]))
            {
                *joined = block + sign * next;
            }
            let by_block = |all| {
                MatRef::from_column_major_slice(all, blocks, 2 * self.columns)
                    .subrows(0, blocks - 1)
            };
            add_product(sums.as_mut(), by_block(&joined).transpose(), by_block(spectrum));
        }
    }

    /// Transforms the sums back for one leading column `y`. The result has a row for each lag and a
    /// column for each `x`.
    pub fn correlations(&self, y: usize) -> Mat<f64> {
        let (columns, (lags, parts)) = (self.columns, self.transform.shape());
        let spectra = Mat::from_fn(parts, columns, |part, x| {
            let (frequency, [x_im, y_im]) = (part / 2, [x + columns, y + columns]);
            let sums = &self.sums[frequency];
            // Every frequency but the first and the last also stands for its mirror image.
            let weight = if frequency.is_multiple_of(lags) { 0.5 } else { 1.0 } / lags as f64;
            match part % 2 {
                0 => weight * (sums[(x, y)] + sums[(x_im, y_im)]),
                _ => weight * (sums[(x_im, y)] - sums[(x, y_im)]),
            }
        });
        let mut correlations = Mat::zeros(lags, columns);
        set_product(correlations.as_mut(), self.transform.as_ref(), spectra.as_ref());
        correlations
    }
}
