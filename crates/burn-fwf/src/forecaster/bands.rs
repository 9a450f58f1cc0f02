//! Prediction intervals.

use super::{Forecaster, Prediction, Preprocessing};
use crate::{FwfError, Transform, error::require, series::TARGET};

/// The levels at which quantiles are kept. Others are interpolated.
const BAND_LEVELS: [f64; 16] =
    [0.0, 0.1, 0.25, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.925, 0.95, 0.975, 0.99, 0.999, 1.0];

/// Under a logarithm, a half width of this size puts the upper end at about seven times the
/// prediction. Beyond it the upper end grows only linearly with the width, because no evidence
/// supports an exponential that far.
const WIDEST_EXPONENT: f64 = 2.0;

pub(crate) type Quantiles = [f64; BAND_LEVELS.len()];

/// Quantiles of the absolute standardised error.
#[derive(Clone, Debug)]
pub(crate) struct Bands {
    /// Pairs of a lead and its quantiles, in rising order. Each pair also serves the leads since
    /// the previous pair.
    pub by_lead: Vec<(usize, Quantiles)>,
    /// The quantiles late in long free runs, for a series whose errors level off.
    pub far: Option<Quantiles>,
    /// For a series whose errors keep growing, their size at 2, 4, 8 and more times the last
    /// measured lead. Each is relative to their size at that lead.
    pub growth: Vec<f64>,
}

/// Returns the quantiles of the absolute errors, or `None` if all are missing. Ranks follow the
/// conformal rule, under which a new error is covered at least as often as the level says.
pub(crate) fn quantiles(errors: impl Iterator<Item = f64>) -> Option<Quantiles> {
    let mut sizes: Vec<f64> = errors.filter(|error| !error.is_nan()).map(f64::abs).collect();
    sizes.sort_unstable_by(f64::total_cmp);
    let largest = *sizes.last()?;
    Some(BAND_LEVELS.map(|level| match ((sizes.len() + 1) as f64 * level).ceil() as usize {
        0 => 0.0,
        rank => sizes.get(rank - 1).copied().unwrap_or(largest),
    }))
}

impl Bands {
    /// Replaces bands of no width, which a series that never moved leaves behind. The model of such
    /// a series repeats the last target, so the new bands come from the changes in these
    /// standardised `targets`.
    pub fn widen_if_degenerate(&mut self, targets: impl FnOnce() -> Vec<f64>) {
        let has_no_width = |(_, sizes): &(usize, Quantiles)| sizes[BAND_LEVELS.len() / 2] == 0.0;
        if self.by_lead.iter().all(has_no_width) && self.far.is_none() {
            let sizes = quantiles(targets().windows(2).map(|pair| pair[1] - pair[0]));
            if let Some(sizes) = sizes.filter(|&sizes| !has_no_width(&(1, sizes))) {
                *self = Self { by_lead: vec![(1, sizes)], far: None, growth: Vec::new() };
            }
        }
    }

    pub fn scale(&mut self, factor: f64) {
        let all = self.by_lead.iter_mut().map(|(_, sizes)| sizes).chain(&mut self.far);
        all.flatten().for_each(|size| *size *= factor);
    }
}

/// Intervals at one level.
#[derive(Clone, Debug)]
pub struct Band {
    /// The half width at each measured lead, in the units of the transformed target.
    by_lead: Vec<(usize, f64)>,
    far: f64,
    growth: Vec<f64>,
    preprocessing: Preprocessing,
}

impl Forecaster {
    /// Intervals that should hold this share of the targets, such as 0.9.
    pub fn band(&self, level: f64) -> Result<Band, FwfError> {
        require("level", level, level > 0.0 && level < 1.0, "between 0 and 1")?;
        let upper = BAND_LEVELS.partition_point(|&kept| kept < level);
        let share =
            (level - BAND_LEVELS[upper - 1]) / (BAND_LEVELS[upper] - BAND_LEVELS[upper - 1]);
        let half_width = |sizes: &Quantiles| {
            (sizes[upper - 1] * (1.0 - share) + sizes[upper] * share)
                * self.scales[TARGET].deviation
        };
        let Bands { by_lead, far, growth } = &self.bands;
        Ok(Band {
            by_lead: by_lead.iter().map(|(lead, sizes)| (*lead, half_width(sizes))).collect(),
            far: far
                .as_ref()
                .map(half_width)
                .filter(|width| !width.is_nan())
                .unwrap_or(f64::INFINITY),
            growth: growth.clone(),
            preprocessing: self.preprocessing,
        })
    }
}

impl Band {
    /// The longest lead at which errors were measured. Beyond it an interval is extrapolated, and
    /// its coverage is less certain.
    pub fn calibrated_leads(&self) -> usize {
        self.by_lead.last().map_or(0, |&(lead, _)| lead)
    }

    /// The lower and upper end of a prediction's interval.
    pub fn around(&self, Prediction { value, lead }: Prediction) -> (f64, f64) {
        let Preprocessing { transform, mut limits, .. } = self.preprocessing;
        limits.observe(value);
        let (centre, below) = (transform.apply(value), self.half_width(lead));
        let above = match transform {
            Transform::Log { .. } if below > WIDEST_EXPONENT => {
                WIDEST_EXPONENT + (below - WIDEST_EXPONENT).ln_1p()
            }
            _ => below,
        };
        let [lower, upper] = [-below, above].map(|by| limits.apply(transform.invert(centre + by)));
        // Rounding in the transform and its inverse could leave the prediction just outside the
        // interval.
        (lower.min(value), upper.max(value))
    }

    fn half_width(&self, lead: usize) -> f64 {
        let measured = self.by_lead.get(self.by_lead.partition_point(|&(last, _)| last < lead));
        match (measured, self.by_lead.last()) {
            (Some(&(_, width)), _) => width,
            (None, Some(&(last, width))) => (width
                * self.growth_at((lead as f64 / last as f64).log2()))
            .min(self.far.max(width)),
            (None, None) => self.far,
        }
    }

    /// Returns the factor by which errors have grown after this many doublings of the last measured
    /// lead. Past the end of `growth`, errors grow as the square root of the lead.
    fn growth_at(&self, doublings: f64) -> f64 {
        let whole = (doublings as usize).min(self.growth.len());
        let reached = whole.checked_sub(1).map_or(1.0, |index| self.growth[index]);
        let next = self.growth.get(whole).map_or(std::f64::consts::SQRT_2, |next| next / reached);
        reached * next.powf(doublings - whole as f64)
    }
}
