//! Finds the patterns in a series before any model is fitted.
//!
//! A fit cannot afford to try every season and every form of trend. So cheap statistics of the
//! latest rows are gathered once, as [`Patterns`], and decide which candidates are worth trying.
//!
//! - `seasons.rs` finds seasonal periods in the autocorrelation.
//! - `calendar.rs` finds the cycles and the calendar terms that the rows' times suggest.
//! - `trend.rs` tests for a drifting level, for exponential growth and for a series that has
//!   stalled.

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

/// The number of harmonics of the yearly cycle. One series has enough rows for three. A panel has
/// enough for six, which can give each month its own level.
const YEARLY_HARMONICS: u8 = 3;
const PANEL_YEARLY_HARMONICS: u8 = 6;

#[derive(Clone, Debug, Default)]
pub(crate) struct Patterns {
    /// At most two periods that the values show, in rows; the second is a multiple of the first.
    pub seasons: Vec<usize>,
    /// The periods that the times suggest, whatever the values show, the shortest first.
    pub cycles: Vec<usize>,
    /// The calendar terms that are worth trying.
    pub calendar: Vec<Calendar>,
    /// Rows in a day, or 0 with no times.
    pub rows_per_day: f64,
    /// The number of lags over which the target's autocorrelation falls to a half.
    pub time_scale: f64,
    /// Whether a line explains most of the target, so that new rows will leave the fitted range.
    pub trends: bool,
    /// Whether the level drifts as that of a random walk does, so that errors keep growing with the
    /// lead.
    pub is_nonstationary: bool,
    /// Whether the target has stopped moving, or never moved.
    pub has_stalled: bool,
    /// The factor by which the target grows with each row, if it grows exponentially at a steady
    /// rate. Otherwise it is 1.
    pub growth: f64,
}

impl Patterns {
    pub fn of(data: &Data) -> Self {
        Self::with_harmonics(data, YEARLY_HARMONICS)
    }

    /// Finds the patterns of a panel, whose scaled series are the recordings of `data`.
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

        // A sharp season shows best in the changes. A smooth season under noise shows best in the
        // levels.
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
