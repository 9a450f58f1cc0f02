//! Every gradient of the series, from one more pass over the rows.
//!
//! A mode adds `e(v) · p(v)` to an output with cotangent `g`, where `e` is the envelope and `p` the
//! polynomial. With `c` the envelope's curvature:
//!
//! ```text
//! d p[k] = Σ_rows g · e · v^k        d v = g · e · (p'(v) - c · v · p(v))
//! ```
//!
//! Sums within a block keep the kernel's precision, and blocks are added in `f64`.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};

use super::{
    SeriesCall,
    block::{ColumnTile, RowBlock, RowSplit},
    coefficients::{Broadcast, LaneMapping, SeriesTables},
};
use crate::{
    Array, View,
    array::Unwritten,
    cpu::{Settings, memory::Strided, threads},
    simd::{Isa, Precision},
};

/// Blocks are larger than in the forward pass, because each one ends in a horizontal sum for every
/// parameter.
const BLOCK_BYTES: usize = 64 << 10;

/// The private sums of all tasks together hold at most about this many numbers.
const MOST_PRIVATE_SUMS: usize = 1 << 22;

/// The gradient of `x`, if it is wanted, and those of the other operands in row-major order.
///
/// # Panics
///
/// If an operand's size does not fit the call.
#[track_caller]
pub fn backward(
    settings: Settings,
    call: &SeriesCall,
    operands: &[View],
    cotangent: &View,
    wants_x: bool,
) -> (Option<Array>, Vec<Vec<f64>>) {
    let (isa, x) = (Isa::detect(settings.simd), &operands[0]);
    let dx = wants_x.then(|| Unwritten::new(settings.allocation, x.shape(), x.dtype()));
    let view = dx.as_ref().map(Strided::of_result);
    let sums = match call.is_wide {
        true => SeriesBackward::<f64>::new(isa, operands, cotangent, view, call).run(),
        false => SeriesBackward::<f32>::new(isa, operands, cotangent, view, call).run(),
    };
    // SAFETY: the tasks cover every row.
    let dx = dx.map(|dx| unsafe { dx.assume_written() });
    (dx, sums.into_iter().filter(|sums| !sums.is_empty()).collect())
}

/// The parameters' gradients, in the order of the operands. An absent one is empty.
type SeriesSums = [Vec<f64>; 6];

struct SeriesBackward<'a, T> {
    isa: Isa,
    series: SeriesTables<T>,
    derivatives: Vec<T>,
    x: Strided<'a>,
    cotangent: Strided<'a>,
    dx: Option<Strided<'a>>,
    split: RowSplit,
}

/// One task's working memory.
struct BackwardBuffers<S: Simd, T: Precision> {
    x: RowBlock<S, T>,
    cotangent: RowBlock<S, T>,
    /// The gradient of each mode's input.
    d_mode_inputs: RowBlock<S, T>,
    /// The current mode's `v` and envelope.
    arguments: Vec<[ColumnTile<S, T>; 2]>,
    /// `g · e · v^k`, for the current mode, output and power.
    terms: Vec<ColumnTile<S, T>>,
}

impl<'a, T: Precision> SeriesBackward<'a, T> {
    fn new(
        isa: Isa,
        operands: &'a [View],
        cotangent: &'a View,
        dx: Option<Strided<'a>>,
        call: &SeriesCall,
    ) -> Self {
        let series = SeriesTables::<T>::of_operands(isa, operands, *call);
        let derivatives = series.derivatives();
        let mut split = RowSplit::new::<T>(call, BLOCK_BYTES);
        let numbers: usize = call.parameter_sizes().iter().sum();
        split.tasks = split.tasks.min((MOST_PRIVATE_SUMS / numbers.max(1)).max(2));
        let (x, cotangent) = (Strided::of(&operands[0]), Strided::of(cotangent));
        Self { isa, series, derivatives, x, cotangent, dx, split }
    }

    fn run(&self) -> SeriesSums {
        let zeros = || self.series.call.parameter_sizes().map(|size| vec![0.0; size]);
        threads::summed(self.split.tasks, zeros, &|task, sums| {
            dispatch!(self.isa.0, simd => self.task(simd, task, sums));
        })
    }

    #[inline(always)]
    fn task<S: Simd>(&self, simd: S, task: usize, sums: &mut SeriesSums) {
        let SeriesCall { width, modes, outputs, .. } = self.series.call;
        let most_tiles = RowBlock::<S, T>::tiles_of(&(0..self.split.block_rows));
        let mut scratch = BackwardBuffers {
            x: RowBlock::new(simd, width, self.split),
            cotangent: RowBlock::new(simd, outputs, self.split),
            d_mode_inputs: RowBlock::new(simd, modes, self.split),
            arguments: vec![[ColumnTile::zero(simd); 2]; most_tiles],
            terms: vec![ColumnTile::zero(simd); most_tiles],
        };
        for rows in self.split.blocks(task) {
            let tiles = RowBlock::<S, T>::tiles_of(&rows);
            self.read(simd, &rows, &mut scratch);
            for mode in 0..modes {
                self.mode_gradients(simd, mode, tiles, &mut scratch, sums);
                self.weight_gradients(simd, mode, tiles, &mut scratch, sums);
            }
            self.linear_gradients(simd, tiles, &scratch, sums);
            if let Some(dx) = self.dx {
                self.overwrite_x_with_its_gradient(simd, tiles, &mut scratch);
                // SAFETY: the gradient is an output, and no other task has these rows.
                unsafe { scratch.x.write(self.isa, dx, &rows) };
            }
        }
    }

    /// Reads a block of `x` and its cotangents. A row whose cotangents are all zero must contribute
    /// nothing even if it holds NaN, so its `x` is zeroed. The lanes past the last row get zero
    /// cotangents, and so are treated the same way.
    #[inline(always)]
    fn read<S: Simd>(&self, simd: S, rows: &Range<usize>, scratch: &mut BackwardBuffers<S, T>) {
        let (BackwardBuffers { x, cotangent, .. }, call) = (scratch, &self.series.call);
        x.read(self.isa, self.x, rows);
        cotangent.read(self.isa, self.cotangent, rows);
        for output in 0..call.outputs {
            ColumnTile::numbers_mut(cotangent.column_mut(output))[rows.len()..].fill(T::default());
        }
        for tile in 0..RowBlock::<S, T>::tiles_of(rows) {
            let mut size = ColumnTile::zero(simd);
            for output in 0..call.outputs {
                size = size + cotangent.at(output, tile).abs();
            }
            if size.has_zero() {
                for column in 0..call.width {
                    x.column_mut(column)[tile] = x.at(column, tile).zero_where(size, 0.0);
                }
            }
        }
    }

    /// Computes the gradients of a mode's centre, its log width and its input.
    #[inline(always)]
    fn mode_gradients<S: Simd>(
        &self,
        simd: S,
        mode: usize,
        tiles: usize,
        scratch: &mut BackwardBuffers<S, T>,
        [centres, log_widths, ..]: &mut SeriesSums,
    ) {
        let (series, lanes) = (&self.series, Broadcast(simd, mode));
        let size = (series.call.order + 1) * series.stride;
        let (mut d_centre, mut d_width) = (ColumnTile::zero(simd), ColumnTile::zero(simd));
        for tile in 0..tiles {
            let [v, envelope] = scratch.x.argument(simd, series, mode, tile);
            scratch.arguments[tile] = [v, envelope];
            let mut slope = ColumnTile::zero(simd);
            for output in 0..series.call.outputs {
                let derivative =
                    series.polynomial(lanes, &self.derivatives[output * size..][..size], v);
                slope = (envelope * derivative).mul_add(scratch.cotangent.at(output, tile), slope);
            }
            let d_v = slope.zero_where(v.abs(), SeriesTables::<T>::LIMIT);
            let d_value = d_v * lanes.of(&series.scales);
            scratch.d_mode_inputs.column_mut(mode)[tile] = d_value;
            d_centre = d_centre + d_value;
            d_width = d_v.mul_add(v, d_width);
        }
        centres[mode] -= d_centre.sum();
        log_widths[mode] -= d_width.sum();
    }

    /// Adds to the gradients of a mode's weights, two powers at a time.
    #[inline(always)]
    fn weight_gradients<S: Simd>(
        &self,
        simd: S,
        mode: usize,
        tiles: usize,
        BackwardBuffers { cotangent, arguments, terms, .. }: &mut BackwardBuffers<S, T>,
        [_, _, weights, ..]: &mut SeriesSums,
    ) {
        let SeriesCall { modes, order, outputs, .. } = self.series.call;
        let (arguments, terms) = (&arguments[..tiles], &mut terms[..tiles]);
        for output in 0..outputs {
            for (tile, term) in terms.iter_mut().enumerate() {
                *term = cotangent.at(output, tile) * arguments[tile][1];
            }
            let weights = &mut weights[(output * modes + mode) * order..][..order];
            for (pair, normalisers) in weights.chunks_mut(2).zip(self.series.normalisers.chunks(2))
            {
                let (mut even, mut odd) = (ColumnTile::zero(simd), ColumnTile::zero(simd));
                for (term, &[v, _]) in terms.iter_mut().zip(arguments) {
                    let next = *term * v;
                    (even, odd, *term) = (even + *term, odd + next, next * v);
                }
                pair[0] += even.sum() * normalisers[0];
                if let Some(weight) = pair.get_mut(1) {
                    *weight += odd.sum() * normalisers[1];
                }
            }
        }
    }

    /// Adds to the gradients of the mixing, the slopes and the intercepts.
    #[inline(always)]
    fn linear_gradients<S: Simd>(
        &self,
        simd: S,
        tiles: usize,
        BackwardBuffers { x, cotangent, d_mode_inputs, .. }: &BackwardBuffers<S, T>,
        [.., mixing, slopes, intercepts]: &mut SeriesSums,
    ) {
        let SeriesCall { width, modes, .. } = self.series.call;
        for (column, sums) in mixing.chunks_exact_mut(modes.max(1)).enumerate() {
            for (mode, sum) in sums.iter_mut().enumerate() {
                *sum += dot(simd, &x.column(column)[..tiles], d_mode_inputs.column(mode));
            }
        }
        for (output, sums) in slopes.chunks_exact_mut(width.max(1)).enumerate() {
            for (column, sum) in sums.iter_mut().enumerate() {
                *sum += dot(simd, &cotangent.column(output)[..tiles], x.column(column));
            }
        }
        for (output, intercept) in intercepts.iter_mut().enumerate() {
            let mut sum = ColumnTile::zero(simd);
            for &tile in &cotangent.column(output)[..tiles] {
                sum = sum + tile;
            }
            *intercept += sum.sum();
        }
    }

    #[inline(always)]
    fn overwrite_x_with_its_gradient<S: Simd>(
        &self,
        simd: S,
        tiles: usize,
        BackwardBuffers { x, cotangent, d_mode_inputs, .. }: &mut BackwardBuffers<S, T>,
    ) {
        let (series, call) = (&self.series, &self.series.call);
        let linear_outputs = if call.has_slopes { call.outputs } else { 0 };
        for tile in 0..tiles {
            for column in 0..call.width {
                let mut sum = ColumnTile::zero(simd);
                if call.is_mixed {
                    let weights = &series.mixing[column * series.stride..][..call.modes];
                    for (mode, &weight) in weights.iter().enumerate() {
                        sum = d_mode_inputs
                            .at(mode, tile)
                            .mul_add(ColumnTile::splat(simd, weight), sum);
                    }
                } else if column < call.modes {
                    sum = d_mode_inputs.at(column, tile);
                }
                for output in 0..linear_outputs {
                    let slope = Broadcast(simd, column).of(series.slopes_of(output));
                    sum = cotangent.at(output, tile).mul_add(slope, sum);
                }
                x.column_mut(column)[tile] = sum;
            }
        }
    }
}

/// The dot product of two slices, over the length of the shorter one.
#[inline(always)]
fn dot<S: Simd, T: Precision>(
    simd: S,
    left: &[ColumnTile<S, T>],
    right: &[ColumnTile<S, T>],
) -> f64 {
    let mut sum = ColumnTile::zero(simd);
    for (&left, &right) in left.iter().zip(right) {
        sum = left.mul_add(right, sum);
    }
    sum.sum()
}
