//! The model as a sum of curves of one variable each.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Forecaster, equation::Sum};
use crate::{
    basis,
    data::Data,
    linalg::dot,
    model::{Member, Network, Source, State},
    series::TARGET,
};

const SAMPLE_ROWS: usize = 20_000;
const QUANTILES: usize = 33;
const CURVE_POINTS: usize = 65;

/// What a model has learned, for a prediction one step ahead.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The largest share first.
    pub modes: Vec<Mode>,
    /// Assignments in Python's notation that, run for each row in turn, give the predictions.
    pub equation: String,
}

/// The curve of one lag, or what a mixed mode adds beyond a line.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Mode {
    /// Its variable in the [equation](Explanation::equation), such as `y[t-1]` or `u3[t]`.
    pub variable: String,
    /// Its variance over the fitted rows, as a share of the sum of all modes' variances.
    pub share: f64,
    /// The variable over its fitted range, and the centred effect in the target's units.
    pub curve: Vec<(f64, f64)>,
}

/// Quantiles, over the fitted rows, of each value of a member's row and then of each mixed mode's
/// argument.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Spread(Vec<Vec<f64>>);

impl Spread {
    pub fn of(member: &Member, data: &Data) -> Self {
        let network = &member.stages[0].network;
        let (width, modes, mut scratch) = (network.width(), network.modes(), member.scratch());
        let rows = data.having([(TARGET, 0..1)]).last(SAMPLE_ROWS);
        let stride = (rows.count() * (width + modes)).div_ceil(1 << 20) | 1;
        let fresh = State::new(member, data.scales.len(), member.warm_up());
        let (mut state, mut next, mut samples) =
            (fresh.clone(), (0, 0), vec![Vec::new(); width + modes]);
        for (recording, row) in rows.iter().step_by(stride) {
            if next.0 != recording || next == (0, 0) {
                (state, next) = (fresh.clone(), (recording, row));
            }
            (next.1..row)
                .for_each(|row| state.pass(member, data.at(recording, row).values(), &mut scratch));
            next = (recording, row + 1);

            let (target, inputs, time) = data.at(recording, row).values();
            state.enter(inputs);
            if state.predict(member, time, &mut scratch).is_finite() && state.lead() == 1 {
                let values = scratch.row[..width].iter().chain(&scratch.arguments[..modes]);
                samples.iter_mut().zip(values).for_each(|(sample, &value)| sample.push(value));
            }
            state.observe(target);
        }
        let quantiles = |mut sample: Vec<f64>| {
            sample.sort_unstable_by(f64::total_cmp);
            let rank = |index: usize| index * sample.len().saturating_sub(1) / (QUANTILES - 1);
            (0..QUANTILES).map(|index| sample.get(rank(index)).copied().unwrap_or(0.0)).collect()
        };
        Self(samples.into_par_iter().map(quantiles).collect())
    }
}

/// `slope · v + Σ weights · φ(v / sigma)`, over several modes of one standardised variable `v`.
struct Part<'a> {
    /// `v`, in terms of what users see.
    variable: Sum,
    quantiles: &'a [f64],
    slope: f64,
    modes: Vec<(f64, Vec<f64>)>,
}

impl Part<'_> {
    fn value(&self, v: f64) -> f64 {
        let mode = |(sigma, weights): &(f64, Vec<f64>)| {
            let mut features = weights.clone();
            basis::fill(v / sigma, &mut features);
            dot(weights, &features)
        };
        self.slope * v + self.modes.iter().map(mode).sum::<f64>()
    }

    /// Over the fitted rows.
    fn mean(&self, of: impl Fn(f64) -> f64) -> f64 {
        let sum: f64 = self.quantiles.windows(2).map(|ends| of(ends[0].midpoint(ends[1]))).sum();
        sum / (QUANTILES - 1) as f64
    }

    fn covariance(&self, left: impl Fn(f64) -> f64, right: impl Fn(f64) -> f64) -> f64 {
        let (left_mean, right_mean) = (self.mean(&left), self.mean(&right));
        self.mean(|v| (left(v) - left_mean) * (right(v) - right_mean))
    }

    fn variance(&self) -> f64 {
        self.covariance(|v| self.value(v), |v| self.value(v))
    }
}

impl Forecaster {
    /// Each mode's curve and share, and the difference equation.
    ///
    /// Members' curves of the same lag are added, and stages by time of day averaged. With memory,
    /// the curves are those ahead of the second bank.
    pub fn explain(&self) -> Explanation {
        let (equation, variables) = self.equation();
        let mut parts: Vec<Part> = Vec::new();
        for (((weight, member), spread), variables) in
            self.members.iter().zip(&self.spreads).zip(&variables)
        {
            let networks = member.one_step_networks();
            let weight = weight / networks.len() as f64;
            for part in networks
                .into_iter()
                .flat_map(|network| parts_of(network, weight, spread, variables))
            {
                match parts.iter_mut().find(|old| old.variable == part.variable) {
                    Some(old) => {
                        old.slope += part.slope;
                        old.modes.extend(part.modes);
                    }
                    None => parts.push(part),
                }
            }
        }

        let total: f64 = parts.iter().map(Part::variance).sum();
        let mode = |part: &Part| {
            let (low, high) = (part.quantiles[0], part.quantiles[QUANTILES - 1]);
            let (name, in_own_units) = part.variable.inverted()?;
            let centre = part.mean(|v| part.value(v));
            let point = |index: usize| {
                let v = low + (high - low) * index as f64 / (CURVE_POINTS - 1) as f64;
                (in_own_units(v), (part.value(v) - centre) * self.scales[TARGET].deviation)
            };
            let (share, curve) = (part.variance() / total, (0..CURVE_POINTS).map(point).collect());
            (share > 0.0).then_some(Mode { variable: name, share, curve })
        };
        let mut modes: Vec<Mode> = parts.iter().filter_map(mode).collect();
        modes.sort_by(|p, q| q.share.total_cmp(&p.share));
        Explanation { modes, equation }
    }
}

/// A part for each value of the row and for each mixed mode, as effects on the standardised target.
fn parts_of<'a>(
    network: &Network,
    weight: f64,
    spread: &'a Spread,
    variables: &[Sum],
) -> Vec<Part<'a>> {
    let weight = match network.output {
        Source::Change { scale, .. } => weight * scale,
        _ => weight,
    };
    let (width, mut readout) = (network.width(), network.readout.iter().map(|own| weight * own));
    let counts =
        network.columns_with_features().map(|(_, _, count)| count).chain(std::iter::repeat(1));
    let mut parts = Vec::new();
    for (index, ((variable, quantiles), count)) in
        variables.iter().zip(&spread.0).zip(counts).enumerate()
    {
        let (slope, sigma, order) = match index < width {
            true => (readout.next().unwrap_or(0.0), network.sigma, count - 1),
            false => (0.0, 1.0, network.order),
        };
        let modes = vec![(sigma, readout.by_ref().take(order).collect())];
        parts.push(Part { variable: variable.clone(), quantiles, slope, modes });
    }
    // A wide mode is mostly a line that the linear path cancels, so that line moves to the path.
    let (columns, mixed) = parts.split_at_mut(width);
    for (part, mixture) in mixed.iter_mut().zip(network.mixing.chunks(width.max(1))) {
        let line = part.covariance(|v| v, |v| part.value(v)) / part.covariance(|v| v, |v| v);
        if line.is_finite() {
            part.slope = -line;
            columns
                .iter_mut()
                .zip(mixture)
                .for_each(|(column, share)| column.slope += line * share);
        }
    }
    parts
}
