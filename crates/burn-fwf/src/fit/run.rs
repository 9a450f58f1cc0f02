//! The steps of a fit, from the series to a forecaster.

use super::{Fit, prepared::Prepared, search::Search};
use crate::{Forecaster, FwfError, Series, forecaster::Stack, progress::Reporter};

/// Forecasts under a logarithm run away more easily. So a logarithm is kept only if it brings the
/// held-out error below this share of the error without it.
const CLEARLY_LOWER: f64 = 0.97;

impl Fit<'_> {
    /// Fits recordings of one system, oldest first. Forecasts continue the last.
    pub fn run(&self, series: &[Series]) -> Result<Forecaster, FwfError> {
        let (prepared, stack) = self.choose(series, &self.reporter)?;
        Ok(prepared.forecaster(stack))
    }

    /// Returns the prepared rows, and the stack that forecasts them best.
    pub(super) fn choose<'s>(
        &self,
        series: &'s [Series],
        reporter: &Reporter,
    ) -> Result<(Prepared<'s>, Stack), FwfError> {
        let prepared = Prepared::new(self, series)?;
        let search = Search::new(self, &prepared, reporter)?;
        let stack = search.run()?;
        // The transform was chosen on one-step errors, in which slow compound growth does not show.
        // So a trending series is searched again under a logarithm.
        let may_compound = self.is_automatic() && !self.allows_negative && search.follows_a_trend();
        if may_compound
            && let Some(other) = prepared.under_logarithm()
            && let Ok(rival) = Search::new(self, &other, reporter).and_then(|search| search.run())
            && rival.report.held_out.model < CLEARLY_LOWER * stack.report.held_out.model
        {
            return Ok((other, rival));
        }
        Ok((prepared, stack))
    }
}
