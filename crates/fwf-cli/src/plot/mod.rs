//! Figures for a report, as PNG or SVG.

mod panel;
mod thin;

use std::{
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Result, anyhow};
use kuva::{
    prelude::{Figure, LegendShape, PngBackend, ReferenceLine, SvgBackend},
    render::layout::ComputedLayout,
};

use self::panel::{Axis, Panel, text};
use crate::{
    output::write_file,
    time::{SECOND, Style},
    words::{figure, shortened},
};

const WIDTH: f64 = 1000.0;
const ACTUAL: &str = "#333333";
const MODEL: &str = "#d9600f";
const BAND: &str = "#fbdcc2";
const RESIDUAL: &str = "#1f6fb4";

/// Where a plot goes. Its extension gives its format.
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

/// What a figure over time is of.
pub struct Subject {
    pub title: String,
    pub target: String,
    pub time: String,
    pub style: Style,
}

impl Subject {
    fn axis(&self) -> Axis {
        match self.style {
            Style::Row | Style::Number => Axis::Number,
            Style::TimeOfDay | Style::Duration => Axis::TimeOfDay,
            _ => Axis::Date,
        }
    }

    fn x(&self, ticks: &[f64]) -> Vec<f64> {
        let unit = if self.axis() == Axis::Number { 1.0 } else { SECOND };
        ticks.iter().map(|tick| tick / unit).collect()
    }

    fn y_label(&self) -> String {
        shortened(&self.target, 40)
    }
}

/// Predictions and the band around them.
pub struct Banded {
    pub ticks: Vec<f64>,
    pub prediction: Vec<f64>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    pub level: f64,
}

impl Banded {
    fn key(&self, panel: Panel, name: &str) -> Panel {
        panel.key("actual", ACTUAL, LegendShape::Line).key(name, MODEL, LegendShape::Line).key(
            &format!("{}% interval", figure(100.0 * self.level)),
            BAND,
            LegendShape::Rect,
        )
    }
}

/// Actual and predicted values, above their difference.
pub fn fit(subject: &Subject, actual: &[f64], fit: &Banded) -> Figure {
    let x = subject.x(&fit.ticks);
    let residuals: Vec<f64> = actual.iter().zip(&fit.prediction).map(|(y, p)| y - p).collect();
    let top = Panel::new()
        .band(&x, &fit.lower, &fit.upper, BAND)
        .line(&x, actual, ACTUAL, 1.2)
        .line(&x, &fit.prediction, MODEL, 1.0);
    let mut top = fit.key(top, "prediction");
    let mut bottom = Panel::new().line(&x, &residuals, RESIDUAL, 1.0);
    for &end in x.first().into_iter().chain(x.last()) {
        top.include(end, f64::NAN);
        bottom.include(end, 0.0);
    }

    let legend = std::mem::take(&mut top.legend);
    let top = top.finish(subject.axis(), "", &subject.y_label());
    let bottom = bottom.finish(subject.axis(), &subject.time, "actual − prediction");
    // Equal margins line the two time axes up.
    let margins = [&top.1, &bottom.1].map(ComputedLayout::from_layout);
    let left = margins[0].margin_left.max(margins[1].margin_left);
    let [top, bottom] = [top, bottom]
        .map(|(plots, layout)| (plots, layout.with_force_margins(left, margins[0].margin_right)));
    let zero = ReferenceLine::horizontal(0.0).with_color(ACTUAL);
    Figure::new(2, 1)
        .with_title(text(&subject.title))
        .with_plots(vec![top.0, bottom.0])
        .with_layouts(vec![top.1, bottom.1.with_reference_line(zero)])
        .with_cell_size(WIDTH, 380.0)
        .with_row_height(1, 240.0)
        .with_shared_legend_entries(legend)
        .with_shared_legend_right_top()
}

/// A forecast and its band, after the last known values.
pub fn forecast(subject: &Subject, past_ticks: &[f64], past: &[f64], forecast: &Banded) -> Figure {
    let past_x = subject.x(past_ticks);
    // Starting from the last known value joins the lines, and gives even one step a band.
    let origin = past_x.last().zip(past.last()).filter(|(_, value)| value.is_finite());
    let joined = |start: Option<&f64>, rest: &[f64]| -> Vec<f64> {
        start.into_iter().chain(rest).copied().collect()
    };
    let x = joined(origin.map(|(x, _)| x), &subject.x(&forecast.ticks));
    let [prediction, lower, upper] = [&forecast.prediction, &forecast.lower, &forecast.upper]
        .map(|values| joined(origin.map(|(_, value)| value), values));
    let panel = Panel::new().band(&x, &lower, &upper, BAND).line(&past_x, past, ACTUAL, 1.4).line(
        &x,
        &prediction,
        MODEL,
        1.8,
    );
    let mut panel = forecast.key(panel, "forecast");

    let legend = std::mem::take(&mut panel.legend);
    let (plots, layout) = panel.finish(subject.axis(), &subject.time, &subject.y_label());
    Figure::new(1, 1)
        .with_title(text(&subject.title))
        .with_plots(vec![plots])
        .with_layouts(vec![layout])
        .with_cell_size(WIDTH, 440.0)
        .with_shared_legend_entries(legend)
        .with_shared_legend_right_top()
}

/// What one mode adds to the prediction, over the range of what it reads.
pub struct Curve {
    pub name: String,
    pub share: f64,
    pub x: Vec<f64>,
    pub y: Vec<f64>,
}

/// Curves side by side, on one vertical scale.
pub fn modes(title: &str, curves: &[Curve]) -> Figure {
    let columns = match curves.len() {
        4 => 2,
        count => count.clamp(1, 3),
    };
    let (plots, layouts) = (curves.iter())
        .map(|curve| {
            let mut panel = Panel::new().line(&curve.x, &curve.y, MODEL, 2.0);
            curves.iter().flat_map(|other| &other.y).for_each(|&y| panel.include(f64::NAN, y));
            let (plots, layout) =
                panel.finish(Axis::Number, &shortened(&curve.name, 36), "contribution");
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
