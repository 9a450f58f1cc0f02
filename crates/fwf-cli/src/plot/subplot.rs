//! One pair of axes and what is drawn on them.

use kuva::prelude::{
    BandPlot, DateTimeAxis, DateUnit, Layout, LegendEntry, LegendShape, LinePlot, Plot,
    ScatterPlot, TickFormat,
};

use super::downsample;
use crate::formatting::{Exact, printable, rounded, shortened};

const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;

/// Spacings of date ticks: the unit, its seconds, the multiples to try, and the format.
const DATE_TICKS: [(DateUnit, f64, &[usize], &str); 6] = [
    (DateUnit::Second, 1.0, &[1, 2, 5, 15, 30], "%H:%M:%S"),
    (DateUnit::Minute, 60.0, &[1, 2, 5, 15, 30], "%H:%M"),
    (DateUnit::Hour, HOUR, &[1, 3, 6, 12], "%-d %b %H:%M"),
    (DateUnit::Day, DAY, &[1, 2, 7, 14], "%-d %b %Y"),
    (DateUnit::Month, 30.4 * DAY, &[1, 2, 3, 6], "%b %Y"),
    (DateUnit::Year, 365.0 * DAY, &[1, 2, 5, 10, 20, 50, 100, 200, 500, 1000], "%Y"),
];
const MAX_DATE_TICKS: f64 = 9.0;

/// What the horizontal axis measures.
#[derive(Clone, Copy, PartialEq)]
pub enum AxisKind {
    Number,
    /// Seconds since 1970.
    Date,
    /// Seconds since some midnight.
    TimeOfDay,
}

pub struct Subplot {
    plots: Vec<Plot>,
    pub legend: Vec<LegendEntry>,
    x: Extent,
    y: Extent,
}

impl Subplot {
    pub fn new() -> Self {
        Self { plots: Vec::new(), legend: Vec::new(), x: Extent::EMPTY, y: Extent::EMPTY }
    }

    pub fn line(mut self, x: &[f64], y: &[f64], colour: &str, width: f64) -> Self {
        for piece in downsample::line(x, y) {
            piece.iter().for_each(|&(x, y)| self.include(x, y));
            self.plots.push(match piece.len() {
                1 => ScatterPlot::new()
                    .with_data(piece)
                    .with_color(colour)
                    .with_size(1.5 * width)
                    .into(),
                _ => LinePlot::new()
                    .with_data(piece)
                    .with_color(colour)
                    .with_stroke_width(width)
                    .into(),
            });
        }
        self
    }

    pub fn band(mut self, x: &[f64], lower: &[f64], upper: &[f64], colour: &str) -> Self {
        for piece in downsample::band(x, lower, upper) {
            for &[x, low, high] in &piece {
                self.include(x, low);
                self.include(x, high);
            }
            let [x, lower, upper] = [0, 1, 2].map(|at| piece.iter().map(move |point| point[at]));
            self.plots
                .push(BandPlot::new(x, lower, upper).with_color(colour).with_opacity(1.0).into());
        }
        self
    }

    pub fn add_legend(mut self, label: &str, colour: &str, shape: LegendShape) -> Self {
        self.legend.push(LegendEntry {
            label: text(label),
            color: colour.into(),
            shape,
            dasharray: None,
        });
        self
    }

    /// Extends the axes to include a point. A NaN coordinate leaves its axis as it is.
    pub fn include(&mut self, x: f64, y: f64) {
        self.x.include(x);
        self.y.include(y);
    }

    pub fn finish(self, axis: AxisKind, x_label: &str, y_label: &str) -> (Vec<Plot>, Layout) {
        let (x, y) = (self.x.padded(0.005), self.y.padded(0.05));
        let layout = Layout::new(x, y)
            .with_x_axis_min(x.0)
            .with_x_axis_max(x.1)
            .with_y_axis_min(y.0)
            .with_y_axis_max(y.1)
            .with_ticks(6)
            .with_y_label(text(y_label))
            .with_tick_format(TickFormat::Custom(std::sync::Arc::new(tick_label)));
        let layout = if x_label.is_empty() { layout } else { layout.with_x_label(text(x_label)) };
        let layout = match date_ticks(x.1 - x.0, axis) {
            Some(ticks) => layout.with_x_datetime(ticks),
            None => layout,
        };
        (self.plots, layout)
    }
}

fn tick_label(value: f64) -> String {
    Exact(rounded(value, 12) + 0.0).to_string()
}

fn date_ticks(seconds: f64, axis: AxisKind) -> Option<DateTimeAxis> {
    let spacings = DATE_TICKS.iter().flat_map(|(unit, length, steps, format)| {
        steps.iter().map(move |&step| (unit, length * step as f64, step, *format))
    });
    let mut spacings = spacings.filter(|_| axis != AxisKind::Number);
    let (unit, length, step, format) =
        spacings.find(|spacing| seconds / spacing.1 <= MAX_DATE_TICKS)?;
    let format = if axis == AxisKind::TimeOfDay && length >= HOUR { "%H:%M" } else { format };
    Some(DateTimeAxis { unit: unit.clone(), step, format: format.into() })
}

/// Prepares a label to be drawn as written. Dollar signs are escaped, because `kuva` reads text
/// between two of them as mathematics.
pub fn text(label: &str) -> String {
    shortened(&printable(label), 90).replace('$', "\\$")
}

#[derive(Clone, Copy)]
struct Extent(f64, f64);

impl Extent {
    const EMPTY: Self = Self(f64::INFINITY, f64::NEG_INFINITY);

    /// Extends the range to include a value. The value is clamped so that `kuva`'s arithmetic
    /// cannot overflow, even if a simulation has diverged.
    fn include(&mut self, value: f64) {
        let value = value.clamp(-1e300, 1e300);
        *self = Self(self.0.min(value), self.1.max(value));
    }

    fn padded(self, share: f64) -> (f64, f64) {
        let Self(low, high) = if self.0 <= self.1 { self } else { Self(0.0, 0.0) };
        let least = if low == high { 1.0f64.max(low.abs() * 1e-9) } else { low.abs() * 1e-11 };
        let margin = (share * (high - low)).max(least);
        (low - margin, high + margin)
    }
}
