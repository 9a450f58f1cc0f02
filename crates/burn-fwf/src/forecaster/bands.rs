//! Prediction intervals, from the sizes of held-out errors.

use super::{Forecaster, Prediction};
use crate::{FwfError, error::require, series::TARGET};

/// The levels at which quantiles are kept. Others are interpolated.
const LEVELS: [f64; 16] =
    [0.0, 0.1, 0.25, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.925, 0.95, 0.975, 0.99, 0.999, 1.0];

/// The errors of real series come in calm and rough spells, and the model was chosen to make the
/// held-out ones small. So the held-out rows are cut into periods, and the roughest sets the band.
const PERIODS: usize = 3;

type Quantiles = [f64; LEVELS.len()];

/// Quantiles of the absolute standardised error.
#[derive(Clone, Debug)]
pub(crate) struct Bands {
    /// Each serves the leads up to its own. Later leads are pooled, as neighbours differ little there.
    pub by_lead: Vec<(usize, Quantiles)>,
    /// Late in long free runs.
    pub far: Option<Quantiles>,
}

impl Bands {
    /// From two backtests over `held` rows, each as its errors and its number of leads.
    pub fn new(near: (&[f64], usize), far: (&[f64], usize), held: usize) -> Self {
        let pooled = |(errors, leads): (&[f64], usize), first: usize, last: usize| {
            let of_period = |errors: &[f64]| {
                let sizes = errors
                    .chunks(leads)
                    .flat_map(|run| &run[first - 1..last])
                    .map(|error| error.abs());
                quantiles(sizes.filter(|size| !size.is_nan()).collect())
            };
            let periods = errors.chunks((errors.len() / leads).div_ceil(PERIODS).max(1) * leads);
            let widest = periods
                .filter_map(of_period)
                .reduce(|p, q| std::array::from_fn(|i| p[i].max(q[i])))?;
            // Forecasts that overlap share their errors, and few independent ones understate the spread.
            let independent = (held as f64 / last as f64).max(1.0);
            Some(widest.map(|size| size * (1.0 + 1.0 / independent)))
        };
        let (mut by_lead, mut first) = (Vec::new(), 1);
        while first <= near.1 {
            let last = (first + first / 8).min(near.1);
            by_lead.extend(pooled(near, first, last).map(|quantiles| (last, quantiles)));
            first = last + 1;
        }
        Self { by_lead, far: pooled(far, far.1.div_ceil(2), far.1) }
    }
}

/// By the conformal rule, under which a new error is covered at least as often as the level says.
fn quantiles(mut sizes: Vec<f64>) -> Option<Quantiles> {
    sizes.sort_unstable_by(f64::total_cmp);
    let largest = *sizes.last()?;
    Some(LEVELS.map(|level| match ((sizes.len() + 1) as f64 * level).ceil() as usize {
        0 => 0.0,
        rank => sizes.get(rank - 1).copied().unwrap_or(largest),
    }))
}

/// Intervals at one level.
#[derive(Clone, Debug)]
pub struct Band {
    by_lead: Vec<(usize, f64)>,
    far: f64,
}

impl Forecaster {
    /// Intervals that held this share of the held-out targets, such as 0.9.
    pub fn band(&self, level: f64) -> Result<Band, FwfError> {
        require("level", level, level > 0.0 && level < 1.0, "between 0 and 1")?;
        let upper = LEVELS.partition_point(|&kept| kept < level);
        let share = (level - LEVELS[upper - 1]) / (LEVELS[upper] - LEVELS[upper - 1]);
        let half_width = |sizes: &Quantiles| {
            (sizes[upper - 1] * (1.0 - share) + sizes[upper] * share)
                * self.scales[TARGET].deviation
        };
        let Bands { by_lead, far } = &self.bands;
        Ok(Band {
            by_lead: by_lead.iter().map(|(lead, sizes)| (*lead, half_width(sizes))).collect(),
            far: far
                .as_ref()
                .map(half_width)
                .filter(|width| !width.is_nan())
                .unwrap_or(f64::INFINITY),
        })
    }
}

impl Band {
    /// The longest lead that was measured. Beyond it an interval grows as the root of the lead, up to
    /// the error of a long free run, and its level is not assured.
    pub fn calibrated_leads(&self) -> usize {
        self.by_lead.last().map_or(0, |&(lead, _)| lead)
    }

    /// The lower and upper end of a prediction's interval.
    pub fn around(&self, Prediction { value, lead }: Prediction) -> (f64, f64) {
        let measured = self.by_lead.get(self.by_lead.partition_point(|&(last, _)| last < lead));
        let half_width = match (measured, self.by_lead.last()) {
            (Some(&(_, width)), _) => width,
            (None, Some(&(last, width))) => {
                (width * (lead as f64 / last as f64).sqrt()).min(self.far.max(width))
            }
            (None, None) => self.far,
        };
        (value - half_width, value + half_width)
    }
}
