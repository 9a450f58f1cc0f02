//! Reduces long series to the points that a picture can show.

/// The most buckets that a series is cut into, which is about one for each pixel across.
const BUCKETS: usize = 1600;

/// Cuts `len` rows into buckets, and has `reduce` turn each bucket's `known` rows into points. A
/// bucket with no known row is a gap, and the result has one list of points for each run between
/// gaps.
fn runs<T>(
    len: usize,
    known: impl Fn(usize) -> bool,
    reduce: impl Fn(&[usize]) -> Vec<T>,
) -> Vec<Vec<T>> {
    let size = len.div_ceil(BUCKETS).max(1);
    let mut runs = vec![Vec::new()];
    for start in (0..len).step_by(size) {
        let rows: Vec<usize> = (start..len.min(start + size)).filter(|&row| known(row)).collect();
        match runs.last_mut() {
            Some(run) if !rows.is_empty() => run.extend(reduce(&rows)),
            _ => runs.push(Vec::new()),
        }
    }
    runs.retain(|run| !run.is_empty());
    runs
}

/// Splits a line at its gaps and downsamples it. Each bucket keeps its lowest and highest point, so
/// that no spike is lost.
pub fn line(x: &[f64], y: &[f64]) -> Vec<Vec<(f64, f64)>> {
    let extremes = |rows: &[usize]| {
        let by_value = |a: &&usize, b: &&usize| y[**a].total_cmp(&y[**b]);
        let extremes = rows.iter().min_by(by_value).into_iter().chain(rows.iter().max_by(by_value));
        let mut rows: Vec<usize> = extremes.copied().collect();
        rows.sort_unstable();
        rows.dedup();
        rows.into_iter().map(|row| (x[row], y[row])).collect()
    };
    runs(y.len(), |row| y[row].is_finite(), extremes)
}

/// Splits a band at its gaps and downsamples it, to points of `[x, lower, upper]`.
pub fn band(x: &[f64], lower: &[f64], upper: &[f64]) -> Vec<Vec<[f64; 3]>> {
    let envelope = |rows: &[usize]| {
        let low = rows.iter().map(|&row| lower[row]).fold(f64::INFINITY, f64::min);
        let high = rows.iter().map(|&row| upper[row]).fold(f64::NEG_INFINITY, f64::max);
        vec![[x[rows[rows.len() / 2]], low, high]]
    };
    runs(lower.len(), |row| lower[row].is_finite() && upper[row].is_finite(), envelope)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_keeps_its_spike_and_its_gap() {
        let x: Vec<f64> = (0..1_000_000).map(f64::from).collect();
        let mut y = vec![0.0; x.len()];
        y[123_457] = 9.0;
        y[500_000..600_000].fill(f64::NAN);
        let pieces = line(&x, &y);
        assert_eq!(pieces.len(), 2);
        assert!(pieces[0].contains(&(123_457.0, 9.0)));
        assert!(pieces.concat().len() <= 2 * BUCKETS);
    }

    #[test]
    fn a_short_line_is_whole() {
        let pieces = line(&[1.0, 2.0, 3.0, 4.0], &[5.0, 6.0, f64::NAN, 8.0]);
        assert_eq!(pieces, [vec![(1.0, 5.0), (2.0, 6.0)], vec![(4.0, 8.0)]]);
    }
}
