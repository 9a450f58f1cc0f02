//! Standardisation.

/// A signal's centre, spread and extent in the fitted rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Scale {
    pub mean: f64,
    pub deviation: f64,
    pub low: f64,
    pub high: f64,
}

impl Scale {
    /// Measures the values that are not missing. A constant signal gets a deviation of 1. Returns
    /// `None` if there are no values, or if their deviation is too small or too large to divide by.
    pub fn of<'a>(parts: impl Iterator<Item = &'a [f64]> + Clone) -> Option<Self> {
        let values = parts.flatten().copied().filter(|value| !value.is_nan());
        let (low, high, count) =
            values.clone().fold((f64::INFINITY, f64::NEG_INFINITY, 0.0), |seen, value| {
                let [low, high] = widened([seen.0, seen.1], value);
                (low, high, seen.2 + 1.0)
            });
        if low == high {
            return Some(Self { mean: low, deviation: 1.0, low, high });
        }
        // Sums are taken in units of the range, where squares neither overflow nor underflow.
        let (middle, unit) = (low / 2.0 + high / 2.0, high / 2.0 - low / 2.0);
        let (sum, squares) = values.fold((0.0, 0.0), |(sum, squares), value| {
            let value = (value - middle) / unit;
            (sum + value, squares + value * value)
        });
        let mean = sum / count;
        let deviation = (squares / count - mean * mean).sqrt() * unit;
        deviation.is_normal().then_some(Self { mean: middle + mean * unit, deviation, low, high })
    }

    pub fn is_constant(&self) -> bool {
        self.low == self.high
    }

    #[inline]
    pub fn standardise(&self, value: f64) -> f64 {
        (value - self.mean) / self.deviation
    }

    pub fn standardised_range(&self) -> [f64; 2] {
        [self.low, self.high].map(|end| self.standardise(end))
    }

    pub fn restore(&self, standardised: f64) -> f64 {
        self.mean + standardised * self.deviation
    }

    pub fn widen(&mut self, value: f64) {
        (self.low, self.high) = (self.low.min(value), self.high.max(value));
    }
}

/// Widens `[low, high]` to hold the value, unless the value is NaN. It uses plain comparisons,
/// because the checks for NaN in `f64::min` would slow a long loop.
#[inline]
pub(crate) fn widened([low, high]: [f64; 2], value: f64) -> [f64; 2] {
    [if value < low { value } else { low }, if value > high { value } else { high }]
}
