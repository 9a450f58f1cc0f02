//! Detects sentinel values: numbers such as -999 that a file uses to mean "missing".

use anyhow::{Result, bail};

use crate::{
    formatting::{Exact, count},
    table::Table,
};

/// Refuses a column whose lowest or highest value looks like a sentinel and lies far from the rest.
/// The user must then say whether it is missing or real.
pub fn check<'a>(
    table: &Table,
    column: usize,
    values: impl Iterator<Item = &'a f64> + Clone,
) -> Result<()> {
    let range = |except: f64| {
        let others = values.clone().filter(|&&value| value != except);
        others.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &v| {
            (if v < low { v } else { low }, if v > high { v } else { high })
        })
    };
    let (lowest, highest) = range(f64::NAN);
    for code in [lowest, highest] {
        let times = || values.clone().filter(|&&value| value == code).count();
        let is_round = code <= -100.0 && code % 100.0 == 0.0;
        if !(is_sentinel(code) || is_round && times() > 2)
            || table.parse_options.keep.contains(&code)
        {
            continue;
        }
        let (low, high) = range(code);
        let times = times();
        let (gap, spread) = ((low - code).max(code - high), high - low);
        let is_far = gap > code.abs() / 2.0 && gap > spread * if times > 1 { 1.0 } else { 4.0 };
        // A negative code among values that are never negative need not be far from them, because
        // an update may have too few rows to measure that.
        if code < 0.0 && low >= 0.0 || is_far && (spread > 0.0 || code < 0.0) {
            bail!(
                "{} has {code} in {}, which looks like a code for a missing value; \
                 use --missing={code} if it is one, or --keep={code} if it is real",
                table.describe(column),
                count(times, "row"),
                code = Exact(code)
            );
        }
    }
    Ok(())
}

/// Whether a value is all nines, such as -99.99 and 9999, or is a fill value such as 1e30.
fn is_sentinel(value: f64) -> bool {
    let is_nines = || value.abs().to_string().bytes().all(|byte| matches!(byte, b'9' | b'.'));
    value.is_finite() && (value.abs() >= 1e20 || value.abs() >= 99.0 && is_nines())
}
