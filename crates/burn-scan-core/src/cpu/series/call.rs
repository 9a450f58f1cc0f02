//! The sizes of a Gaussian series.

/// A Gaussian series. Its operands are `x` and then those [`SeriesOperands`] that are present.
#[derive(Clone, Copy, Debug)]
pub struct SeriesCall {
    /// Rows of `x`.
    pub rows: usize,
    /// Columns of `x`.
    pub width: usize,
    /// How many curves are summed.
    pub modes: usize,
    /// Terms in each curve.
    pub order: usize,
    /// Sums for each row.
    pub outputs: usize,
    /// Whether each mode sees a mixture of the columns, and not one of them.
    pub is_mixed: bool,
    /// Whether each output also has a term for each column.
    pub has_slopes: bool,
    /// Whether each output also has a constant term.
    pub has_intercepts: bool,
    /// Whether it is worked out in f64, and not in f32.
    pub is_wide: bool,
}

/// The centres, log widths, weights, mixing, slopes and intercepts of a series.
pub type SeriesOperands<T> = [Option<T>; 6];

impl SeriesCall {
    /// The magnitude that arguments are clamped to. Out there every feature is negligible, and the
    /// envelope has not yet underflowed. Further out it would meet an overflowing power as 0 · inf.
    pub const fn reach(is_wide: bool) -> f64 {
        if is_wide { 36.0 } else { 12.0 }
    }

    /// The numbers in each of [`SeriesOperands`], or 0 for an absent one.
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

    /// Puts the operands that follow `x` in their places.
    pub fn parameters<T>(&self, present: impl IntoIterator<Item = T>) -> SeriesOperands<T> {
        let mut present = present.into_iter();
        self.parameter_sizes().map(|size| if size > 0 { present.next() } else { None })
    }
}
