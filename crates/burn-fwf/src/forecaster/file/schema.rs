//! What a model file holds, in the current format.
//!
//! These types are the format, and nothing else uses them. Changing one changes the files, so it
//! takes a new format number and a migration. Format 1 uses the same types, except for those in
//! `format_1.rs`, and lacks the fields that have a default.
//!
//! Most types mirror a run-time type, where their fields are described. `convert.rs` pairs them up.

use std::ops::Range;

use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

/// A panel's file holds each series' name and model.
pub(super) type Panel = Vec<(String, Model)>;

/// A whole forecaster. `M` is the type of a member, which differs between formats.
#[derive(Serialize, Deserialize)]
pub(super) struct Model<M = Member> {
    pub metadata: String,
    pub inputs: Vec<String>,
    #[serde(default)]
    pub treatment: Treatment,
    /// The scale of the transformed target, and then that of each input.
    pub scales: Vec<Scale>,
    /// The members, each with its weight in the stack.
    pub members: Vec<(f64, M)>,
    /// For each member, quantiles of each of its variables.
    pub spreads: Vec<Vec<Vec<f64>>>,
    pub bands: Bands,
    pub report: Report,
    pub first_row: i64,
    pub origin: Origin,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Treatment {
    pub transform: Transform,
    pub screen: Option<Screen>,
    pub limits: Limits,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) enum Transform {
    #[default]
    Identity,
    Root,
    Log {
        knee: f64,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Screen {
    pub period: usize,
    pub strongest: f64,
    pub longest_rest: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Limits {
    pub floor: Option<f64>,
    pub cap: Option<f64>,
    pub is_assumed: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Anomaly {
    pub recording: usize,
    pub row: usize,
    pub value: f64,
    pub kind: AnomalyKind,
}

#[derive(Serialize, Deserialize)]
pub(super) enum AnomalyKind {
    Outlier,
    LevelShift,
    Undecided,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Scale {
    pub mean: f64,
    pub deviation: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Member {
    pub schedule: Schedule,
    pub stages: Vec<Stage>,
    pub is_naive: bool,
    #[serde(default)]
    pub is_shared: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Schedule {
    ByLead(Vec<usize>),
    ByTimeOfDay,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Stage {
    pub output: Source,
    /// The curved terms come first.
    pub terms: Vec<Term>,
    pub filter: Filter,
    /// The ridge penalty on each weight, each slope and the intercept. `moments` has the same
    /// order.
    pub penalties: Vec<f64>,
    pub moments: Option<Moments>,
    #[serde(default)]
    pub smoothing: Option<Smoothing>,
    #[serde(default)]
    pub domain: Option<Domain>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Smoothing {
    pub level_gain: f64,
    pub trend_gain: f64,
    pub trend_weight: f64,
    pub drift_weight: f64,
    pub period: usize,
    pub season_gain: f64,
    pub season_weight: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Domain {
    pub extents: Vec<[f64; 2]>,
    pub slopes: Vec<f64>,
    pub output: [f64; 2],
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Source {
    /// Only in format 1, where the intercept was a column.
    One,
    Signal(usize),
    Change {
        span: usize,
        scale: f64,
    },
    Calendar(Calendar),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Calendar {
    Sine(Cycle, u8),
    Cosine(Cycle, u8),
    Weekday(i8),
    DayOfMonth(i8),
    MonthEnd,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Cycle {
    Day,
    Year,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Term {
    pub source: Source,
    pub lags: Range<usize>,
    pub curved: bool,
}

/// The tensors of an `Fwf` with one output and a linear path, in row-major order. A tensor that the
/// filter lacks is empty.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Filter {
    pub weights: Vec<f64>,
    pub slopes: Vec<f64>,
    pub intercept: Vec<f64>,
    pub mixing: Vec<f64>,
    pub centres: Vec<f64>,
    pub log_widths: Vec<f64>,
    pub taps: Vec<f64>,
    pub drive_levels: Vec<f64>,
    pub input_log_rates: Vec<f64>,
    pub input_angles: Vec<f64>,
    pub output_log_rates: Vec<f64>,
    pub output_angles: Vec<f64>,
    pub residues: Vec<f64>,
    pub output_level: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Moments {
    pub rows: usize,
    /// The lower triangle of the Gram matrix, column by column.
    pub gram: Vec<f64>,
    pub cross: Vec<f64>,
}

/// Quantiles of the absolute standardised error.
#[derive(Serialize, Deserialize)]
pub(super) struct Bands {
    pub by_lead: Vec<(usize, [f64; 16])>,
    pub far: Option<[f64; 16]>,
    #[serde(default)]
    pub growth: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Origin {
    pub known: Mark,
    pub end: Mark,
    pub window: Vec<Vec<f64>>,
    pub time: DateTime,
    #[serde(default)]
    pub anomalies: Vec<Anomaly>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Mark {
    pub row: i64,
    pub states: Vec<State>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct State {
    pub rings: Vec<f64>,
    pub depth: usize,
    pub head: usize,
    pub waiting: usize,
    pub lead: usize,
    /// The input bank's states, and then the output bank's. The output bank's are not multiplied by
    /// their poles' gains.
    pub memory: Vec<[f64; 2]>,
    #[serde(default)]
    pub smoother: Option<Smoother>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Smoother {
    pub smoothing: Smoothing,
    pub row: usize,
    pub target: f64,
    pub previous: f64,
    pub previous_is_measured: bool,
    pub error: f64,
    pub recent: Mean,
    pub overall: Mean,
    pub figures: Vec<Mean>,
    pub total: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Mean {
    pub value: f64,
    pub count: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub aim: Aim,
    pub horizon: usize,
    pub rows: usize,
    pub missing_values: usize,
    pub windows_left_out: usize,
    pub seasons: Vec<usize>,
    #[serde(default)]
    pub transform: Transform,
    #[serde(default)]
    pub anomalies: Vec<Anomaly>,
    #[serde(default)]
    pub unused_inputs: Vec<String>,
    pub candidates: usize,
    pub diverged: usize,
    pub choices: Vec<Choice>,
    pub held_out: HeldOut,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Aim {
    Prediction,
    Simulation,
}

#[derive(Serialize, Deserialize)]
pub(super) struct HeldOut {
    pub forecasts: usize,
    pub leads: usize,
    pub model: f64,
    pub persistence: f64,
    pub seasonal_naive: Option<f64>,
    pub linear: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Choice {
    pub weight: f64,
    pub starts: usize,
    pub kind: Option<Kind>,
    pub lags: usize,
    pub order: usize,
    pub modes: usize,
    pub poles: usize,
    pub differenced: Option<usize>,
    pub calendar: bool,
    pub strategy: Strategy,
    #[serde(default)]
    pub smoothing: Option<Smoothing>,
    #[serde(default)]
    pub shared: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Kind {
    Linear,
    Additive,
    Mixed,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Strategy {
    Recursive,
    PerHorizon,
    LinearAfterOneStep,
    PerTimeOfDay,
}
