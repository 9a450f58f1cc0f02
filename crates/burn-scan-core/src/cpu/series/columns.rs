//! A series' features and its derivatives, for each row.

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

/// Blocks are large because each block writes to very many rows of a result, and memory is fast
/// only if each of those writes is long.
const BLOCK_BYTES: usize = 64 << 10;

/// Returns the features. If `derivatives` is set, it instead returns three arrays: the Jacobian
/// with respect to the parameters, the Jacobian with respect to the columns of `x`, and the sums.
/// Each array has a column for each row of `x`.
///
/// # Panics
///
/// If an operand's size does not fit the call, or `x` does not have the call's precision.
#[track_caller]
pub fn columns(
    settings: Settings,
    call: &SeriesCall,
    operands: &[View],
    derivatives: bool,
) -> Vec<Array> {
    let SeriesCall { rows, width, modes, .. } = *call;
    assert!(
        !derivatives || call.outputs * call.order > 0,
        "{call:?} has no curve to differentiate"
    );
    let mode_parameters = modes * if call.is_mixed { width + 1 } else { 2 };
    let sizes: &[usize] = if derivatives {
        &[call.features() + mode_parameters, width, 1]
    } else {
        &[call.features()]
    };
    let result =
        |&size: &usize| Unwritten::new(settings.allocation, &[size, rows], operands[0].dtype());
    let results: Vec<Unwritten> = sizes.iter().map(result).collect();
    let views: Vec<Strided> = results.iter().map(Strided::of_result).collect();
    let isa = Isa::detect(settings.simd);
    match call.is_wide {
        true => ColumnsJob::<f64>::new(isa, operands, call, &views).run(),
        false => ColumnsJob::<f32>::new(isa, operands, call, &views).run(),
    }
    // SAFETY: the tasks cover every row of every result.
    results.into_iter().map(|result| unsafe { result.assume_written() }).collect()
}

struct ColumnsJob<'a, T> {
    isa: Isa,
    series: SeriesTables<T>,
    /// The table from [`SeriesTables::derivatives`]. It is empty unless derivatives are wanted.
    derivatives: Vec<T>,
    /// `unit / √k`, from `k = 1`.
    ratios: Vec<T>,
    x: Strided<'a>,
    /// Views of the results.
    results: &'a [Strided<'a>],
    split: RowSplit,
}

/// One tile of rows, and where they are in the results.
struct TilePosition<'a, S: Simd, T: Precision> {
    x: &'a RowBlock<S, T>,
    tile: usize,
    first_row: usize,
}

impl<'a, T: Precision> ColumnsJob<'a, T> {
    fn new(isa: Isa, operands: &'a [View], call: &SeriesCall, results: &'a [Strided<'a>]) -> Self {
        let series = SeriesTables::<T>::of_operands(isa, operands, *call);
        let derivatives = if results.len() > 1 { series.derivatives() } else { Vec::new() };
        let ratios =
            (1..=call.order).map(|k| T::of(SeriesTables::<T>::UNIT / (k as f64).sqrt())).collect();
        let (x, split) = (Strided::of(&operands[0]), RowSplit::new::<T>(call, BLOCK_BYTES));
        Self { isa, series, derivatives, ratios, x, results, split }
    }

    fn run(&self) {
        threads::for_each(
            self.split.tasks,
            &|task| dispatch!(self.isa.0, simd => self.task(simd, task)),
        );
    }

    #[inline(always)]
    fn task<S: Simd>(&self, simd: S, task: usize) {
        let call = &self.series.call;
        let mut x = RowBlock::new(simd, call.width, self.split);
        let mut arguments = vec![[ColumnTile::zero(simd); 2]; call.modes];
        let mut slopes =
            vec![ColumnTile::zero(simd); if self.derivatives.is_empty() { 0 } else { call.modes }];
        for rows in self.split.blocks(task) {
            x.read(self.isa, self.x, &rows);
            for (tile, first_row) in rows.step_by(ColumnTile::<S, T>::LANES).enumerate() {
                for (mode, argument) in arguments.iter_mut().enumerate() {
                    *argument = x.argument(simd, &self.series, mode, tile);
                }
                let place = TilePosition { x: &x, tile, first_row };
                self.features(simd, &place, &arguments);
                if !self.derivatives.is_empty() {
                    self.mode_derivatives(simd, &place, &arguments, &mut slopes);
                    self.column_derivatives(simd, &place, &slopes);
                    self.store(2, 0, &place, x.sum(simd, &self.series, 0, tile, &arguments));
                }
            }
        }
    }

    #[inline(always)]
    fn features<S: Simd>(
        &self,
        simd: S,
        place: &TilePosition<S, T>,
        arguments: &[[ColumnTile<S, T>; 2]],
    ) {
        let (call, mut next) = (&self.series.call, 0);
        for &[v, mut feature] in arguments {
            for &ratio in &self.ratios {
                self.store(0, next, place, feature);
                (feature, next) = (feature * (v * ColumnTile::splat(simd, ratio)), next + 1);
            }
        }
        for column in 0..if call.has_slopes { call.width } else { 0 } {
            self.store(0, next + column, place, place.x.at(column, place.tile));
        }
        if call.has_intercepts {
            self.store(0, call.features() - 1, place, ColumnTile::splat(simd, T::of(1.0)));
        }
    }

    /// Stores the derivatives with respect to the modes' parameters. It also leaves in `slopes`
    /// each curve's derivative with respect to its mode's input.
    #[inline(always)]
    fn mode_derivatives<S: Simd>(
        &self,
        simd: S,
        place: &TilePosition<S, T>,
        arguments: &[[ColumnTile<S, T>; 2]],
        slopes: &mut [ColumnTile<S, T>],
    ) {
        let (series, SeriesCall { width, modes, is_mixed, .. }) = (&self.series, self.series.call);
        let first = series.call.features();
        for (mode, (&[v, envelope], slope)) in arguments.iter().zip(slopes).enumerate() {
            let lanes = Broadcast(simd, mode);
            let d_v = envelope * series.polynomial(lanes, &self.derivatives, v);
            *slope = d_v * lanes.of(&series.scales);
            if is_mixed {
                for column in 0..width {
                    self.store(
                        0,
                        first + column * modes + mode,
                        place,
                        *slope * place.x.at(column, place.tile),
                    );
                }
                self.store(0, first + width * modes + mode, place, -*slope);
            } else {
                self.store(0, first + mode, place, -*slope);
                self.store(0, first + modes + mode, place, -(d_v * v));
            }
        }
    }

    #[inline(always)]
    fn column_derivatives<S: Simd>(
        &self,
        simd: S,
        place: &TilePosition<S, T>,
        slopes: &[ColumnTile<S, T>],
    ) {
        let series = &self.series;
        for column in 0..series.call.width {
            let mut sum = ColumnTile::splat(
                simd,
                series.slopes_of(0).get(column).copied().unwrap_or_default(),
            );
            if series.call.is_mixed {
                for (&slope, &weight) in slopes.iter().zip(&series.mixing[column * series.stride..])
                {
                    sum = slope.mul_add(ColumnTile::splat(simd, weight), sum);
                }
            } else if let Some(&slope) = slopes.get(column) {
                sum = sum + slope;
            }
            self.store(1, column, place, sum);
        }
    }

    #[inline(always)]
    fn store<S: Simd>(
        &self,
        result: usize,
        index: usize,
        place: &TilePosition<S, T>,
        tile: ColumnTile<S, T>,
    ) {
        // SAFETY: the results are outputs, and no other task has these rows.
        unsafe {
            self.results[result].write_run(index, place.first_row, ColumnTile::numbers(&[tile]))
        };
    }
}
