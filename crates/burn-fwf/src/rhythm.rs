//! What repeats in a series: seasons from its autocorrelation, and cycles of the calendar.

use rayon::prelude::*;

use crate::{
    data::Data,
    linalg::{dot, mean},
    model::{Calendar, Cycle},
    series::TARGET,
};

const SAMPLE_ROWS: usize = 20_000;
const LONGEST_SEASON: usize = 2100;
const DAYS_IN_YEAR: f64 = 365.25;

#[derive(Debug, Default)]
pub(crate) struct Rhythm {
    /// At most two periods, in rows; the second is a multiple of the first.
    pub seasons: Vec<usize>,
    pub calendar: Vec<Calendar>,
    /// Rows in a day, or 0 with no times.
    pub rows_per_day: f64,
    /// The lags over which the target loses half of its correlation.
    pub time_scale: f64,
    /// Whether a line explains most of the target, so that new rows will leave the fitted range.
    pub trends: bool,
}

impl Rhythm {
    pub fn of(data: &Data) -> Self {
        let levels = data.sample(TARGET, SAMPLE_ROWS);
        let changes: Vec<f64> = levels.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let longest = LONGEST_SEASON.min(levels.len() / 3);
        let detrended = detrended(&levels);
        let trends = variance(&detrended) < 0.3 * variance(&levels);
        let [of_changes, of_levels] =
            [changes, detrended].map(|values| autocorrelation(values, longest));
        let noise = 1.0 / (levels.len() as f64).sqrt();

        let rows_per_day = rows_per_day(data).unwrap_or(0.0);
        // Changes show a sharp season best, and levels a smooth one under noise.
        let seasons = [&of_changes, &of_levels]
            .into_iter()
            .find_map(|correlations| seasons(correlations, noise, rows_per_day))
            .unwrap_or_default();
        let days = data.all().count() as f64 / rows_per_day;
        let time_scale = of_levels.iter().take_while(|&&value| value > 0.5).count().max(1) as f64;
        Self { seasons, calendar: calendar(rows_per_day, days), rows_per_day, time_scale, trends }
    }
}

fn seasons(correlations: &[f64], noise: f64, rows_per_day: f64) -> Option<Vec<usize>> {
    // Differencing noise correlates its neighbours, which makes every estimate less certain.
    let noise = noise * (1.0 + 2.0 * correlations.get(1)?.min(0.0).powi(2)).sqrt();
    let rise = |from: usize, lag: usize| {
        correlations
            .get(from..=lag)
            .map(|run| run[lag - from] - run.iter().copied().fold(1.0, f64::min))
    };
    // A peak is the highest point within half a period and stands well above the dip before it, as
    // does its echo a period later.
    let is_peak = |&lag: &usize| {
        // Among more lags, chance gives higher peaks.
        let least = ((2.5 + 0.5 * (lag as f64).ln()) * noise).max(0.2);
        let (height, near) = (correlations[lag], lag / 2 + 1..(lag + lag / 2).max(lag + 2));
        height > least
            && rise(1, lag).is_some_and(|rise| rise > least)
            && rise(lag, 2 * lag).is_none_or(|rise| rise > least)
            && correlations.iter().take(near.end).skip(near.start).all(|&other| other <= height)
    };
    let peaks: Vec<usize> = (2..correlations.len().saturating_sub(1)).filter(is_peak).collect();
    let highest = peaks.iter().map(|&lag| correlations[lag]).reduce(f64::max)?;
    let found = peaks.into_iter().find(|&lag| correlations[lag] >= 0.7 * highest)?;

    // A broad peak is placed poorly, so a period of the calendar nearby is taken in its place.
    let periods = [1.0, 7.0, DAYS_IN_YEAR].map(|days| days * rows_per_day);
    let close = periods.into_iter().find(|period| (period / found as f64 - 1.0).abs() < 0.08);
    let first = close.map_or(found, |period| period.round() as usize);

    let prominence = |multiple: usize| {
        let at = |multiple: usize| correlations.get(multiple * first).copied();
        Some((multiple, at(multiple)? - at(multiple - 1)?.max(at(multiple + 1)?)))
    };
    let second = (2..=12).filter_map(prominence).find(|(_, rise)| *rise > 0.01 + noise);
    Some([first].into_iter().chain(second.map(|(multiple, _)| multiple * first)).collect())
}

/// At lags up to `longest`, with missing values counted as the mean.
fn autocorrelation(mut values: Vec<f64>, longest: usize) -> Vec<f64> {
    let mean = mean(values.iter().copied());
    values.iter_mut().for_each(|value| *value = if value.is_nan() { 0.0 } else { *value - mean });
    let covariance = |lag: usize| dot(&values, &values[lag..]) / (values.len() - lag) as f64;
    let variance = covariance(0);
    (0..longest).into_par_iter().map(|lag| covariance(lag) / variance).collect()
}

fn detrended(values: &[f64]) -> Vec<f64> {
    let place = |row: usize, value: f64| if value.is_nan() { value } else { row as f64 };
    let rows = || values.iter().enumerate().map(|(row, &value)| (place(row, value), value));
    let (middle, level) = (mean(rows().map(|(row, _)| row)), mean(rows().map(|(_, value)| value)));
    let slope = mean(rows().map(|(row, value)| (row - middle) * (value - level)))
        / mean(rows().map(|(row, _)| (row - middle).powi(2)));
    rows().map(|(row, value)| value - slope * row).collect()
}

fn variance(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    mean(values.iter().map(|value| (value - centre).powi(2)))
}

fn rows_per_day(data: &Data) -> Option<f64> {
    let all_times: Option<Vec<_>> = data.recordings.iter().map(|own| own.times).collect();
    let times = all_times?.into_iter().max_by_key(|times| times.len())?;
    let seconds = times.last()?.duration_since(*times.first()?).as_secs_f64();
    (seconds > 0.0).then(|| (times.len() - 1) as f64 * 86_400.0 / seconds)
}

/// The terms of each cycle that the rows both resolve and cover.
fn calendar(rows_per_day: f64, days: f64) -> Vec<Calendar> {
    let waves = |cycle, length: f64, fewest_cycles: f64, most: u8| {
        let resolved =
            move |&harmonic: &u8| 2.0 * f64::from(harmonic) < rows_per_day * length + 0.5;
        (1..=most).filter(resolved).filter(move |_| days >= fewest_cycles * length).flat_map(
            move |harmonic| [Calendar::Sine(cycle, harmonic), Calendar::Cosine(cycle, harmonic)],
        )
    };
    let weekdays = (0..7).filter(|_| rows_per_day > 0.6 && days >= 28.0).map(Calendar::Weekday);
    waves(Cycle::Day, 1.0, 4.0, 4)
        .chain(weekdays)
        .chain(waves(Cycle::Year, DAYS_IN_YEAR, 1.9, 3))
        .collect()
}
