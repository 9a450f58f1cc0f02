//! What repeats in a series, and how its level moves.

mod calendar;
mod seasons;
mod trend;

pub(crate) use self::trend::FlatRuns;
use self::{
    seasons::Autocorrelation,
    trend::{detrended, variance},
};
use crate::{
    data::{Calendar, Data},
    series::TARGET,
};

const SAMPLE_ROWS: usize = 20_000;

/// One series has rows for this many waves in a year, and a panel for a shape with any monthly steps.
const YEARLY_HARMONICS: u8 = 3;
const PANEL_YEARLY_HARMONICS: u8 = 6;

#[derive(Clone, Debug, Default)]
pub(crate) struct Patterns {
    /// At most two periods that the values show, in rows; the second is a multiple of the first.
    pub seasons: Vec<usize>,
    /// The periods that the times suggest, whatever the values show, the shortest first.
    pub cycles: Vec<usize>,
    pub calendar: Vec<Calendar>,
    /// Rows in a day, or 0 with no times.
    pub rows_per_day: f64,
    /// The lags over which the target loses half of its correlation.
    pub time_scale: f64,
    /// Whether a line explains most of the target, so that new rows will leave the fitted range.
    pub trends: bool,
    /// Whether errors keep growing with the lead, as those of a random walk do.
    pub is_nonstationary: bool,
    /// Whether the target has stopped moving, or never moved.
    pub has_stalled: bool,
    /// The factor for each row of steady exponential growth, or 1.
    pub growth: f64,
}

impl Patterns {
    pub fn of(data: &Data) -> Self {
        Self::with_harmonics(data, YEARLY_HARMONICS)
    }

    /// For recordings that are the scaled series of a panel.
    pub fn of_panel(data: &Data) -> Self {
        Self::with_harmonics(data, PANEL_YEARLY_HARMONICS)
    }

    fn with_harmonics(data: &Data, yearly_harmonics: u8) -> Self {
        let levels = data.sample(TARGET, SAMPLE_ROWS);
        let changes: Vec<f64> = levels.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let detrended = detrended(&levels);
        let trends = variance(&detrended) < 0.3 * variance(&levels);
        let [of_changes, of_levels] = [changes, detrended].map(Autocorrelation::of);

        let times = calendar::times(data);
        let cycles = times.map(calendar::cycles).unwrap_or_default();
        let rows_per_day = times.and_then(calendar::rows_per_day).unwrap_or(0.0);
        let days = data.all().count() as f64 / rows_per_day;
        let mut calendar = calendar::terms(rows_per_day, days, yearly_harmonics);
        let sampled = data.sampled_rows(TARGET, SAMPLE_ROWS);
        if let Some(times) = data.recordings[sampled.recording].times
            && rows_per_day > 0.6
        {
            calendar.extend(calendar::days_of_month(&levels, &times[sampled.rows]));
        }

        // Changes show a sharp season best, and levels a smooth one under noise.
        let seasons = of_changes.seasons(&cycles).or_else(|| of_levels.seasons(&cycles));
        let correlated = of_levels.by_lag.iter().take_while(|&&value| value > 0.5);
        Self {
            seasons: seasons.unwrap_or_default(),
            cycles,
            calendar,
            rows_per_day,
            time_scale: correlated.count().max(1) as f64,
            trends,
            is_nonstationary: trend::is_nonstationary(&levels),
            has_stalled: data.scales[TARGET].is_constant()
                || FlatRuns::of(&levels).have_stalled() && !data.has_inputs(),
            growth: trend::growth(&levels),
        }
    }
}
