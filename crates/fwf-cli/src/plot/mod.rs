//! Draws plots, as PNG or SVG.
//!
//! There are three figures: [`fit`] shows predictions above their residuals, [`forecast`] shows a
//! forecast after the recent past, and [`modes`] shows a model's curves. The `kuva` crate renders
//! them.
//!
//! Each figure is made of one or more pairs of axes, which `subplot` builds. A series may have
//! millions of rows, far more than a picture has pixels, so `downsample` first reduces each line to
//! the points that can be seen.

mod downsample;
mod subplot;

use std::{
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Result, anyhow};
use kuva::{
    prelude::{Figure, LegendShape, PngBackend, ReferenceLine, SvgBackend},
    render::layout::ComputedLayout,
};

use self::subplot::{AxisKind, Subplot, text};
use crate::{
    formatting::{short_number, shortened},
    output::write_file,
    time::{SECOND, TimeStyle},
};

const WIDTH: f64 = 1000.0;
const ACTUAL: &str = "#333333";
const MODEL: &str = "#d9600f";
const BAND: &str = "#fbdcc2";
const RESIDUAL: &str = "#1f6fb4";

/// The file that a plot is written to. Its extension gives its format.
#[derive(Clone, Debug)]
pub struct PlotFile {
    path: PathBuf,
    is_svg: bool,
}

impl FromStr for PlotFile {
    type Err = &'static str;

    fn from_str(path: &str) -> Result<Self, Self::Err> {
        match Path::new(&path.to_lowercase()).extension().and_then(|extension| extension.to_str()) {
            Some(extension @ ("png" | "svg")) => {
                Ok(Self { path: path.into(), is_svg: extension == "svg" })
            }
            _ => Err("a plot's name must end in .png or .svg"),
        }
    }
}

impl PlotFile {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write(&self, figure: Figure) -> Result<()> {
        let scene = figure.render();
        let bytes = match self.is_svg {
            true => SvgBackend::default().render_scene(&scene).into_bytes(),
            false => PngBackend::new().render_scene(&scene).map_err(|error| anyhow!(error))?,
        };
        write_file(&self.path, &bytes)
    }
}

/// The title and axis labels of a plot over time, and the style of its times.
pub struct PlotLabels {
    pub title: String,
    pub target: String,
    pub time: String,
    pub style: TimeStyle,
}

impl PlotLabels {
    fn axis(&self) -> AxisKind {
        match self.style {
            TimeStyle::Row | TimeStyle::Number => AxisKind::Number,
            TimeStyle::TimeOfDay | TimeStyle::Duration => AxisKind::TimeOfDay,
            _ => AxisKind::Date,
        }
    }

    fn x(&self, times: &[f64]) -> Vec<f64> {
        let unit = if self.axis() == AxisKind::Number { 1.0 } else { SECOND };
        times.iter().map(|time| time / unit).collect()
    }

    fn y_label(&self) -> String {
        shortened(&self.target, 40)
    }
}

/// Predictions and the band around them.
pub struct PredictionBand {
    pub times: Vec<f64>,
    pub prediction: Vec<f64>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    pub level: f64,
}

impl PredictionBand {
    fn add_legend(&self, subplot: Subplot, name: &str) -> Subplot {
        subplot
            .add_legend("actual", ACTUAL, LegendShape::Line)
            .add_legend(name, MODEL, LegendShape::Line)
            .add_legend(
                &format!("{}% interval", short_number(100.0 * self.level)),
                BAND,
                LegendShape::Rect,
            )
    }
}

/// Draws actual and predicted values, with the residuals below them.
pub fn fit(labels: &PlotLabels, actual: &[f64], fit: &PredictionBand) -> Figure {
    let x = labels.x(&fit.times);
    let residuals: Vec<f64> = actual.iter().zip(&fit.prediction).map(|(y, p)| y - p).collect();
    let top = Subplot::new()
        .band(&x, &fit.lower, &fit.upper, BAND)
        .line(&x, actual, ACTUAL, 1.2)
        .line(&x, &fit.prediction, MODEL, 1.0);
    let mut top = fit.add_legend(top, "prediction");
    let mut bottom = Subplot::new().line(&x, &residuals, RESIDUAL, 1.0);
    for &end in x.first().into_iter().chain(x.last()) {
        top.include(end, f64::NAN);
        bottom.include(end, 0.0);
    }

    let legend = std::mem::take(&mut top.legend);
    let top = top.finish(labels.axis(), "", &labels.y_label());
    let bottom = bottom.finish(labels.axis(), &labels.time, "actual − prediction");
    // Equal margins line the two time axes up.
    let margins = [&top.1, &bottom.1].map(ComputedLayout::from_layout);
    let left = margins[0].margin_left.max(margins[1].margin_left);
    let [top, bottom] = [top, bottom]
        .map(|(plots, layout)| (plots, layout.with_force_margins(left, margins[0].margin_right)));
    let zero = ReferenceLine::horizontal(0.0).with_color(ACTUAL);
    Figure::new(2, 1)
        .with_title(text(&labels.title))
        .with_plots(vec![top.0, bottom.0])
        .with_layouts(vec![top.1, bottom.1.with_reference_line(zero)])
        .with_cell_size(WIDTH, 380.0)
        .with_row_height(1, 240.0)
        .with_shared_legend_entries(legend)
        .with_shared_legend_right_top()
}

/// Draws a forecast and its band, after the last known values.
pub fn forecast(
    labels: &PlotLabels,
    past_times: &[f64],
    past: &[f64],
    forecast: &PredictionBand,
) -> Figure {
    let past_x = labels.x(past_times);
    // Starting from the last known value joins the lines, and gives even one step a band.
    let origin = past_x.last().zip(past.last()).filter(|(_, value)| value.is_finite());
    let joined = |start: Option<&f64>, rest: &[f64]| -> Vec<f64> {
        start.into_iter().chain(rest).copied().collect()
    };
    let x = joined(origin.map(|(x, _)| x), &labels.x(&forecast.times));
    let [prediction, lower, upper] = [&forecast.prediction, &forecast.lower, &forecast.upper]
        .map(|values| joined(origin.map(|(_, value)| value), values));
    let subplot = Subplot::new()
        .band(&x, &lower, &upper, BAND)
        .line(&past_x, past, ACTUAL, 1.4)
        .line(&x, &prediction, MODEL, 1.8);
    let mut subplot = forecast.add_legend(subplot, "forecast");

    let legend = std::mem::take(&mut subplot.legend);
    let (plots, layout) = subplot.finish(labels.axis(), &labels.time, &labels.y_label());
    Figure::new(1, 1)
        .with_title(text(&labels.title))
        .with_plots(vec![plots])
        .with_layouts(vec![layout])
        .with_cell_size(WIDTH, 440.0)
        .with_shared_legend_entries(legend)
        .with_shared_legend_right_top()
}

/// What one mode adds to the prediction, over the range of the mode's variable.
pub struct Curve {
    pub name: String,
    pub share: f64,
    pub x: Vec<f64>,
    pub y: Vec<f64>,
}

/// Draws the modes' curves side by side, on one vertical scale.
pub fn modes(title: &str, curves: &[Curve]) -> Figure {
    let columns = match curves.len() {
        4 => 2,
        count => count.clamp(1, 3),
    };
    let (plots, layouts) = (curves.iter())
        .map(|curve| {
            let mut subplot = Subplot::new().line(&curve.x, &curve.y, MODEL, 2.0);
            curves.iter().flat_map(|other| &other.y).for_each(|&y| subplot.include(f64::NAN, y));
            let (plots, layout) =
                subplot.finish(AxisKind::Number, &shortened(&curve.name, 36), "contribution");
            let title = format!("{:.1}% of the variance", 100.0 * curve.share);
            (plots, layout.with_title(title).with_title_size(13).with_ticks(4))
        })
        .unzip();
    Figure::new(curves.len().div_ceil(columns).max(1), columns)
        .with_title(text(title))
        .with_plots(plots)
        .with_layouts(layouts)
        .with_cell_size(WIDTH / columns.max(2) as f64, 270.0)
}
