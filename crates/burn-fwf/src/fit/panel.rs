//! Fits many series at once.

use rayon::prelude::*;

use super::{Fit, shared::share_a_filter};
use crate::{Failure, FwfError, Panel, Phase, Series, progress::Reporter};

impl Fit<'_> {
    /// Fits a model to each of many named series, in parallel. They may differ in length and in
    /// dates.
    ///
    /// If the form of the model is left open, one filter is also trained across all of them, and
    /// takes a share of each forecast where it helps. A series that cannot be fitted becomes a
    /// [`Failure`] and does not stop the rest.
    ///
    /// ```
    /// use burn_fwf::{Fit, Series};
    ///
    /// let panel = Fit::new().horizon(2).run_panel(&[
    ///     ("north".into(), Series::new([10.0, 12.0, 11.0, 13.0, 12.0])),
    ///     ("south".into(), Series::new([500.0, 480.0, 510.0, 490.0])),
    ///     ("new".into(), Series::new([7.0])),
    /// ])?;
    /// assert!(panel.models["south"].forecast(&Series::unknown(2))?[1].value > 400.0);
    /// assert_eq!(panel.failures[0].name, "new");
    /// # Ok::<(), burn_fwf::FwfError>(())
    /// ```
    pub fn run_panel(&self, series: &[(String, Series)]) -> Result<Panel, FwfError> {
        self.check(0)?;
        let mut names: Vec<&String> = series.iter().map(|(name, _)| name).collect();
        names.sort_unstable();
        if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(FwfError::RepeatedSeries(pair[0].clone()));
        }

        let indices: Vec<usize> = (0..series.len()).collect();
        let outcomes = self.reporter.each(Phase::Series, &indices, |&index| {
            self.choose(std::slice::from_ref(&series[index].1), &Reporter::default())
        });
        let (mut panel, mut names, mut fitted) = (Panel::default(), Vec::new(), Vec::new());
        for ((name, _), outcome) in series.iter().zip(outcomes) {
            match outcome {
                Ok(chosen) => {
                    names.push(name.clone());
                    fitted.push(chosen);
                }
                Err(error) => panel.failures.push(Failure { name: name.clone(), error }),
            }
        }
        if self.is_automatic() {
            share_a_filter(&mut fitted, self.horizon.unwrap_or(1), &self.reporter);
        }
        let models = fitted.into_par_iter().map(|(prepared, stack)| prepared.forecaster(stack));
        panel.models = names.into_par_iter().zip(models).collect();
        Ok(panel)
    }
}
