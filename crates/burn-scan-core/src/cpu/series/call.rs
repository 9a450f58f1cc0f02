//! The sizes of a Gaussian series.

/// A Gaussian series. Its operands are `x` and then those [`SeriesOperands`] that are present.
#[derive(Clone, Copy, Debug)]
pub struct SeriesCall {
    /// The number of rows of `x`.
    pub rows: usize,
    /// The number of columns of `x`.
    pub width: usize,
    /// How many curves are summed.
    pub modes: usize,
    /// The number of terms in each curve.
    pub order: usize,
    /// The number of outputs for each row.
    pub outputs: usize,
    /// Whether each mode's input is a mixture of all the columns. Otherwise it is one column.
    pub is_mixed: bool,
    /// Whether each output also has a term for each column.
    pub has_slopes: bool,
    /// Whether each output also has a constant term.
    pub has_intercepts: bool,
    /// Whether the series is computed in f64. Otherwise it is computed in f32.
    pub is_wide: bool,
}

/// The centres, log widths, weights, mixing, slopes and intercepts of a series.
pub type SeriesOperands<T> = [Option<T>; 6];

impl SeriesCall {
    /// The magnitude that a curve's argument is clamped to. At that distance every feature is
    /// negligible, but the envelope has not yet underflowed. Further out, a zero envelope could
    /// multiply an infinite power and give NaN.
    pub const fn reach(is_wide: bool) -> f64 {
        if is_wide { 36.0 } else { 12.0 }
    }

    /// How many numbers each of the [`SeriesOperands`] has, or 0 for an absent one.
    pub fn parameter_sizes(&self) -> [usize; 6] {
        let Self { width, modes, order, outputs, .. } = *self;
        let [mixing, slopes, intercepts] =
            [self.is_mixed, self.has_slopes, self.has_intercepts].map(usize::from);
        [
            modes,
            modes,
            outputs * modes * order,
            mixing * width * modes,
            slopes * outputs * width,
            intercepts * outputs,
        ]
    }

    /// How many terms each output is linear in.
    pub fn features(&self) -> usize {
        self.modes * self.order
            + usize::from(self.has_slopes) * self.width
            + usize::from(self.has_intercepts)
    }

    /// Arranges the operands that follow `x` as [`SeriesOperands`], with `None` for those that the
    /// call lacks.
    pub fn parameters<T>(&self, present: impl IntoIterator<Item = T>) -> SeriesOperands<T> {
        let mut present = present.into_iter();
        self.parameter_sizes().map(|size| if size > 0 { present.next() } else { None })
    }
}
