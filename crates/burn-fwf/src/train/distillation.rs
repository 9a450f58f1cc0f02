//! Making one filter behave like a committee of starts.
//!
//! Starts agree where rows are dense. Where rows are sparse each start bends in its own way, and
//! their average predicts far better than any one of them. But the average has more modes than the
//! filter that was asked for. So the committee labels synthetic rows, and one start trains on these
//! together with the real rows. The synthetic rows are drawn between neighbouring real ones, mostly
//! where those are sparse.

use burn_scan::gaussian_series;
use faer::{Mat, MatRef};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Random};
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::Problem;
use crate::{
    FwfError,
    device::read,
    filter::Parameters,
    linalg::{add_product, mean},
    rows::Rows,
};

/// Synthetic rows are drawn around at most this many real rows, which are called anchors.
const MOST_ANCHORS: usize = 4000;

/// The number of synthetic rows for each parameter. It is enough to determine the filter, but not
/// so many as to outweigh a large table.
const ROWS_PER_PARAMETER: usize = 20;

/// Each new row lies on the line from an anchor to one of this many nearest others.
const NEIGHBOURS: usize = 5;

/// The standard deviation of a new row's position on that line, where the anchor is at 0 and the
/// neighbour at 1.
const REACH: f64 = 0.8;

/// Distances are worked out for this many anchors at a time.
const BLOCK: usize = 128;

/// Draws and labels synthetic rows for a filter with this many parameters. Returns standardised
/// columns: first the target, and then each lag.
pub(super) fn labelled_rows(
    problem: &Problem,
    committee: &[&Parameters],
    parameters: usize,
    seed: u64,
) -> Result<Vec<Vec<f64>>, FwfError> {
    let (anchors, lags): (Rows, _) =
        (problem.data.all().thinned(MOST_ANCHORS, 8), problem.regressors.columns());
    let columns = problem.regressors.read(problem.data, &anchors);
    let drawn = between_neighbours(
        MatRef::from_column_major_slice(&columns, anchors.count(), lags),
        ROWS_PER_PARAMETER * parameters,
        seed,
    );
    let count = drawn[0].len();
    if count == 0 || committee.is_empty() {
        return Ok(vec![Vec::new(); 1 + lags]);
    }

    let x = problem.tensor(drawn.concat(), [lags, count]).transpose();
    let predict = |member: &&Parameters| {
        read(gaussian_series(x.clone(), member.layers((&problem.device, problem.dtype)).series))
    };
    let predictions = committee.iter().map(predict).collect::<Result<Vec<_>, _>>()?;
    let labels = (0..count)
        .map(|row| trimmed_mean(predictions.iter().map(|of_member| of_member[row]).collect()));
    Ok([labels.collect()].into_iter().chain(drawn).collect())
}

/// Draws about `count` new rows, and returns them column by column. Each anchor gets a number of
/// them in proportion to its distance from its nearest neighbour.
fn between_neighbours(anchors: MatRef<f64>, count: usize, seed: u64) -> Vec<Vec<f64>> {
    let (neighbours, mut random) = (nearest(anchors), Random::seed_from_u64(seed));
    let gap = |near: &Vec<(f64, usize)>| near.first().map_or(0.0, |&(distance, _)| distance);
    let (total_gap, mut due) = (neighbours.iter().map(gap).sum::<f64>(), 0.0);
    let mut columns = vec![Vec::new(); anchors.ncols()];
    for (anchor, near) in neighbours.iter().enumerate().filter(|(_, near)| gap(near) > 0.0) {
        due += count as f64 * gap(near) / total_gap;
        while due >= 1.0 {
            let (_, neighbour) = near[random.random_range(0..near.len())];
            let place = REACH * random.sample::<f64, _>(StandardNormal);
            for (column, values) in columns.iter_mut().zip(anchors.col_iter()) {
                column.push(values[anchor] + place * (values[neighbour] - values[anchor]));
            }
            due -= 1.0;
        }
    }
    columns
}

/// Finds each row's nearest neighbours, as `(distance, index)` pairs with the nearest first.
fn nearest(rows: MatRef<f64>) -> Vec<Vec<(f64, usize)>> {
    let (count, squares) =
        (rows.nrows(), Vec::from_iter(rows.row_iter().map(|row| row.squared_norm_l2())));
    let of_block = |first: usize| {
        let mut products = Mat::zeros(count, BLOCK.min(count - first));
        let block = rows.subrows(first, products.ncols()).transpose();
        add_product(products.as_mut(), rows, block);
        let of_row = |(row, products): (usize, faer::ColRef<f64>)| {
            let others = (0..count).filter(|&other| other != row);
            let mut others: Vec<_> = others
                .map(|other| (squares[row] + squares[other] - 2.0 * products[other], other))
                .collect();
            let by_distance = |p: &(f64, usize), q: &(f64, usize)| p.0.total_cmp(&q.0);
            if others.len() > NEIGHBOURS {
                others.select_nth_unstable_by(NEIGHBOURS, by_distance);
                others.truncate(NEIGHBOURS);
            }
            others.sort_by(by_distance);
            others.iter().map(|&(square, other)| (square.max(0.0).sqrt(), other)).collect()
        };
        (first..).zip(products.col_iter()).map(of_row).collect::<Vec<_>>()
    };
    (0..count.div_ceil(BLOCK))
        .into_par_iter()
        .flat_map_iter(|block| of_block(block * BLOCK))
        .collect()
}

/// Returns the mean without the highest and the lowest eighth of the values, so that one wild start
/// cannot move it.
fn trimmed_mean(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    let cut = values.len().div_ceil(8).min((values.len() - 1) / 2);
    mean(values[cut..values.len() - cut].iter().copied())
}
